//! A model on a GPU: the backend that callers run jobs on.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use super::lane::Lane;
use super::lower::{Target, lower};
use super::stopwatch::Stopwatch;
use super::store::Store;
use super::{Gpu, Tier};
use crate::backend::cpu::Pool;
use crate::backend::{Backend, Capacity, FLOAT_TOLERANCE, Job, Progress};
use crate::graph::{Graph, Op, Weights};

/// One lane's graph runs while the other's is built and copied.
const LANES: usize = 2;
/// Fewer rows leave even a small GPU idle; more gain nothing on a large one.
const GRAPH_ROWS: (usize, usize) = (512, 8192);
/// A graph is kept to a few submissions, so that results keep coming on a slow device.
const SUBMISSIONS_PER_GRAPH: f64 = 4.0;
/// Operands and results are each rounded to f16's eleven bits.
const HALF_TOLERANCE: f32 = 4e-3;

pub(super) struct Resident {
    idle: Mutex<Vec<Lane>>,
    pub store: Store,
    pub gpu: Arc<Gpu>,
    pub pool: Arc<Pool>,
    pub forced_tile: Option<usize>,
}

impl Resident {
    pub fn new(gpu: &Arc<Gpu>, weights: &Arc<Weights>, pool: &Arc<Pool>) -> Result<Self> {
        let store = Store::upload(&gpu.pipelines.weight_layout, weights, pool)?;
        Ok(Self { idle: Mutex::default(), store, gpu: gpu.clone(), pool: pool.clone(), forced_tile: None })
    }

    fn run_on(&self, lane: &mut Lane, job: &Job, progress: &dyn Fn(Progress)) -> Result<Vec<Vec<f32>>> {
        assert!(job.graph.names(&self.store.weights), "the graph names weights that this device lacks");
        progress(Progress::Allocating);
        let target = Target {
            info: self.gpu.info(),
            kernels: &self.gpu.pipelines.kernels,
            store: &self.store,
            budget: self.gpu.pace.budget(),
            forced_tile: self.forced_tile,
        };
        lane.run(self, job, &lower(job, &target)?, progress)
    }

    /// A failure frees the idle lanes' memory too, for the smaller job that may follow.
    fn with_lane<T>(&self, action: impl FnOnce(&mut Lane) -> Result<T>) -> Result<T> {
        let idle = self.idle.lock().unwrap().pop();
        let mut lane = idle.map_or_else(|| Lane::new(&self.gpu.device), Ok)?;
        let outcome = action(&mut lane);
        let mut idle = self.idle.lock().unwrap();
        if outcome.is_ok() {
            idle.push(lane)
        } else {
            idle.clear()
        }
        outcome
    }
}

impl Backend for Resident {
    fn run(&self, job: &Job, progress: &dyn Fn(Progress)) -> Result<Vec<Vec<f32>>> {
        self.with_lane(|lane| self.run_on(lane, job, progress))
    }

    fn profile(&self, job: &Job) -> Result<Vec<Duration>> {
        self.with_lane(|lane| {
            lane.stopwatch = Some(Stopwatch::new(&self.gpu.device, job.steps.len())?);
            self.run_on(lane, job, &|_| {})?;
            lane.stopwatch.take().expect("set above").read()
        })
    }

    fn lanes(&self) -> usize {
        if self.gpu.device.settings.serial { 1 } else { LANES }
    }

    fn capacity(&self) -> Capacity {
        let denses = self.store.weights.denses().iter();
        let work_per_row: f64 = denses.map(|dense| 2.0 * dense.inputs as f64 * dense.outputs as f64).sum();
        let rows = (SUBMISSIONS_PER_GRAPH * self.gpu.pace.budget() / work_per_row) as usize;
        // An arena holds about three of its largest value, and half of the free memory is left to other programs.
        let info = self.gpu.info();
        let free = info.memory_bytes.saturating_sub(self.store.bytes as u64);
        let arena = (free / (2 * LANES as u64)).min(info.limits.allocation_bytes as u64) as usize;
        Capacity { rows: rows.clamp(GRAPH_ROWS.0, GRAPH_ROWS.1), value_bytes: arena / 3 }
    }

    fn tolerance(&self, graph: &Graph, step: usize) -> f32 {
        match (self.gpu.tier(), graph.nodes[step].op) {
            (Tier::Portable, _) => FLOAT_TOLERANCE,
            // The softmax multiplies the error of a score by the score.
            (Tier::Coopmat, Op::Attention { .. }) => 5.0 * HALF_TOLERANCE,
            (Tier::Coopmat, _) => HALF_TOLERANCE,
        }
    }

    fn first_damaged_weight(&self) -> Result<Option<String>> {
        self.store.first_damaged()
    }
}
