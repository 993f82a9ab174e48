//! A model on a GPU: the backend that callers run jobs on.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use super::context::DeviceContext;
use super::stream::Stream;
use crate::backend::vulkan::api::timestamps::Timestamps;
use crate::backend::vulkan::lower::Target;
use crate::backend::vulkan::weights::upload::DeviceWeights;
use crate::backend::vulkan::{DeviceKind, Tier};
use crate::backend::{Backend, CACHE_TOLERANCE, FLOAT_TOLERANCE, INTEGER_TOLERANCE, Progress};
use crate::graph::{Capacity, Graph, Job, Op, Weights};
use crate::pool::Pool;
use crate::weights::Element;

/// One stream's graph runs while the other's is built and copied, or beside it on a second queue.
const STREAMS: usize = 2;
/// A decoder's step is a chain of small dispatches, so on a large GPU two batches run side by side. Each reads all the
/// weights, which is repaid only by this many sequences.
const MIN_STREAM_SLOTS: usize = 16;
/// Fewer rows leave even a small GPU idle; more gain nothing on a large one.
const GRAPH_ROWS: (usize, usize) = (512, 8192);
/// Before a decoder, one graph is best for all the windows that fill a stream's slots.
const MAX_CACHED_ROWS: usize = 3 * GRAPH_ROWS.1;
/// A graph is kept to a few submissions, so that results keep coming on a slow device.
const SUBMISSIONS_PER_GRAPH: f64 = 4.0;
/// What an integrated GPU can count on, since its buffers overflow into the host's memory.
const MIN_SHARED_BYTES: u64 = 1 << 30;
/// A fence, two copies and a submission. This is an estimate.
const ROUND_TRIP: Duration = Duration::from_micros(100);
/// Operands and results are each rounded to f16's eleven bits.
const HALF_TOLERANCE: f32 = 4e-3;

pub(crate) struct VulkanBackend {
    idle: Mutex<Vec<Stream>>,
    pub weights: DeviceWeights,
    context: Arc<DeviceContext>,
    pool: Arc<Pool>,
    pub forced_tile: Option<usize>,
    pub largest_tile: usize,
    /// Streams take the device's queues in turn.
    streams_made: AtomicUsize,
}

impl VulkanBackend {
    pub fn new(context: &Arc<DeviceContext>, weights: &Arc<Weights>, pool: &Arc<Pool>) -> Result<Self> {
        let weights = DeviceWeights::upload(&context.pipelines.weight_layout, weights, pool)?;
        Ok(Self {
            idle: Mutex::default(),
            weights,
            context: context.clone(),
            pool: pool.clone(),
            forced_tile: None,
            largest_tile: 0,
            streams_made: 0.into(),
        })
    }

    fn run_on(&self, stream: &mut Stream, job: &Job, progress: &dyn Fn(Progress)) -> Result<Vec<Vec<f32>>> {
        assert!(job.graph.names(&self.weights.source), "the graph names weights that this device lacks");
        progress(Progress::Allocating);
        let target = Target {
            info: &self.context.device.info,
            kernels: &self.context.pipelines.kernels,
            weights: &self.weights,
            budget: self.context.budget.work(),
            forced_tile: self.forced_tile,
            largest_tile: self.largest_tile,
        };
        stream.run(job, &target, &self.pool, progress)
    }

    /// A failure frees the idle streams' memory too, for the smaller job that may follow.
    fn with_stream<T>(&self, action: impl FnOnce(&mut Stream) -> Result<T>) -> Result<T> {
        let idle = self.idle.lock().unwrap().pop();
        let mut stream =
            idle.map_or_else(|| Stream::new(&self.context, self.streams_made.fetch_add(1, Relaxed)), Ok)?;
        let outcome = action(&mut stream);
        let mut idle = self.idle.lock().unwrap();
        if outcome.is_ok() {
            idle.push(stream)
        } else {
            idle.clear()
        }
        outcome
    }
}

impl Backend for VulkanBackend {
    fn run(&self, job: &Job, progress: &dyn Fn(Progress)) -> Result<Vec<Vec<f32>>> {
        self.with_stream(|stream| self.run_on(stream, job, progress))
    }

    fn profile(&self, job: &Job) -> Result<(Vec<Vec<f32>>, Vec<Duration>)> {
        self.with_stream(|stream| {
            stream.timestamps = Some(Timestamps::new(&self.context.device, job.steps.len())?);
            let results = self.run_on(stream, job, &|_| {})?;
            Ok((results, stream.timestamps.take().expect("set above").read()?))
        })
    }

    fn streams(&self) -> usize {
        if self.context.device.settings.serial { 1 } else { STREAMS }
    }

    fn cache_streams(&self) -> usize {
        if self.weights.slots >= self.streams() * MIN_STREAM_SLOTS { self.streams() } else { 1 }
    }

    fn capacity(&self) -> Capacity {
        let denses = self.weights.source.denses().iter();
        let work_per_row: f64 = denses.map(|dense| 2.0 * dense.inputs as f64 * dense.outputs as f64).sum();
        let rows = (SUBMISSIONS_PER_GRAPH * self.context.budget.work() / work_per_row) as usize;
        // An arena holds about three of its largest value, and half of the free memory is left to other programs.
        let info = &self.context.device.info;
        let free = info.memory_bytes.saturating_sub(self.weights.bytes as u64);
        let free = if info.kind == DeviceKind::Integrated { free.max(MIN_SHARED_BYTES) } else { free };
        let arena = (free / (2 * STREAMS as u64)).min(info.limits.allocation_bytes as u64) as usize;
        let max_rows = if self.weights.source.caches().is_empty() { GRAPH_ROWS.1 } else { MAX_CACHED_ROWS };
        let slots = self.weights.slots / self.cache_streams();
        Capacity { rows: rows.clamp(GRAPH_ROWS.0, max_rows), value_bytes: arena / 3, slots }
    }

    fn round_trip(&self) -> Duration {
        ROUND_TRIP
    }

    fn tolerance(&self, graph: &Graph, step: usize) -> f32 {
        match (self.weights.tier, graph.nodes[step].op) {
            (_, Op::CachedAttention { .. } | Op::CachedScores { .. }) => CACHE_TOLERANCE,
            (Tier::Dot, Op::Linear { dense, .. } | Op::Head { dense, .. })
                if graph.weights().dense(dense).element == Element::Q8 =>
            {
                INTEGER_TOLERANCE
            }
            (Tier::Portable | Tier::Dot, _) => FLOAT_TOLERANCE,
            // The softmax multiplies the error of a score by the score.
            (Tier::Coopmat, Op::Attention { .. }) => 5.0 * HALF_TOLERANCE,
            (Tier::Coopmat, _) => HALF_TOLERANCE,
        }
    }

    fn first_damaged_weight(&self) -> Result<Option<String>> {
        self.weights.first_damaged()
    }
}
