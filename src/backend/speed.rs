//! Times a backend on the matmuls that take most of any model's time.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::verify::noise;
use super::{Backend, cpu};
use crate::graph::{Activation, Builder, DenseId, Job, Norm, Weights};
use crate::pool::Pool;
use crate::weights::{Element, Tensor};

const WIDTH: usize = 512;
/// How many times wider the hidden layer is.
const EXPANSION: usize = 4;
const LAYERS: usize = 2;
/// The rows grow from what a phone's GPU does at once, until the time can be trusted or they fill the largest card.
const ROWS: [usize; 4] = [128, 512, 2048, 8192];
const ENOUGH_TIME: Duration = Duration::from_millis(2);
/// The best counts. A GPU's clock is still rising in the first, so each round times every candidate.
const ROUNDS: usize = 3;

/// Feed-forward layers with Q8 weights.
pub(crate) struct Workload {
    pub weights: Arc<Weights>,
    width: usize,
    norm: Norm,
    up: DenseId,
    down: DenseId,
}

impl Workload {
    pub(crate) fn new() -> Self {
        Self::of_width(WIDTH)
    }

    pub(crate) fn of_width(width: usize) -> Self {
        let (mut weights, hidden) = (Weights::default(), EXPANSION * width);
        let values: Vec<_> = noise(1).take(width * hidden).map(|value| value / 32.0).collect();
        let [up, down] = [[hidden, width], [width, hidden]].map(|shape| {
            weights.add_dense("workload", vec![Tensor::from_values(Element::Q8, &shape, &values)], vec![0.0; shape[0]])
        });
        let norm = Norm { table: weights.add_table("workload", noise(2).take(2 * width).collect()), epsilon: 1e-5 };
        Self { weights: Arc::new(weights), width, norm, up, down }
    }

    /// The GFLOP/s of each backend on the same rows. They hold `self.weights`.
    pub(crate) fn gflops(&self, backends: &[&dyn Backend]) -> Result<Vec<u32>> {
        let mut rows = ROWS[0];
        for more in ROWS {
            rows = more;
            // The first run of a pipeline can be slow for reasons that do not recur.
            if self.time(backends[0], rows)? >= ENOUGH_TIME && self.time(backends[0], rows)? >= ENOUGH_TIME {
                break;
            }
        }
        let mut best = vec![Duration::MAX; backends.len()];
        for _ in 0..ROUNDS {
            for (best, backend) in best.iter_mut().zip(backends) {
                *best = self.time(*backend, rows)?.min(*best);
            }
        }
        let flops = (2 * LAYERS) as f64 * self.matmul_flops(rows);
        Ok(best.iter().map(|time| (flops / time.as_secs_f64() / 1e9).ceil() as u32).collect())
    }

    pub(crate) fn cpu_gflops(&self, kernel_set: &str, pool: &Arc<Pool>) -> Result<u32> {
        Ok(self.gflops(&[&*cpu::load(&self.weights, kernel_set, pool)?])?[0])
    }

    /// Of each of its matmuls.
    pub(crate) fn matmul_flops(&self, rows: usize) -> f64 {
        (2 * EXPANSION * self.width.pow(2)) as f64 * rows as f64
    }

    fn time(&self, backend: &dyn Backend, rows: usize) -> Result<Duration> {
        self.with_job(rows, |job| Ok(backend.profile(job)?.1.iter().sum()))
    }

    pub(crate) fn with_job<T>(&self, rows: usize, action: impl FnOnce(&Job) -> T) -> T {
        let mut builder = Builder::new(&self.weights);
        let input = builder.input([rows], self.width);
        (0..LAYERS).fold(input, |x, _| {
            let hidden = builder.norm_linear(x, self.norm, self.up, Activation::Relu);
            builder.add_linear(x, hidden, self.down)
        });
        let (graph, values) = (builder.finish(&[]), Vec::from_iter(noise(3).take(ROWS[0] * self.width)));
        let pieces = (0..rows).step_by(ROWS[0]).map(|first| &values[..ROWS[0].min(rows - first) * self.width]);
        action(&Job::whole(&graph, vec![pieces.collect()]))
    }
}
