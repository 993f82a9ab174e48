//! The CPU backend: packed weights, integer matmuls for Q8, and kernels chosen for the CPU at run time.

mod attention;
mod attention_q8;
mod block;
mod conv2d;
mod depthwise;
mod distances;
mod gemm;
mod head;
mod isa;
mod kv_cache;
mod layout;
mod linear;
mod math;
mod matrix_unit;
mod packing;
mod pooling;
mod recurrent;
mod rowwise;
mod run;
mod scores;
mod target;
mod tile;

use std::sync::Arc;

use anyhow::{Context, Result};

use super::Backend;
use crate::graph::Weights;
use crate::pool::Pool;
use isa::{Isa, Visitor, visit_supported};
use matrix_unit::MatrixUnit;

/// Spare tasks even out threads that run at different speeds.
const TASKS_PER_THREAD: usize = 4;

/// What every kernel needs.
#[derive(Clone, Copy)]
struct Kernels<'a, I> {
    isa: I,
    pool: &'a Pool,
    matrix_unit: Option<&'a dyn MatrixUnit>,
}

/// The names of the kernel sets that this CPU can run, fastest first.
pub(crate) fn kernel_sets() -> Vec<&'static str> {
    struct Names(Vec<&'static str>);
    impl Visitor for Names {
        fn visit<I: Isa>(&mut self, isa: I) {
            self.0.push(isa.name());
        }
    }
    let mut names = Names(Vec::new());
    visit_supported(&mut names);
    names.0
}

/// Packs the weights for one of the `kernel_sets`.
pub(crate) fn load(weights: &Arc<Weights>, kernel_set: &str, pool: &Arc<Pool>) -> Result<Arc<dyn Backend>> {
    struct Loader<'a> {
        weights: &'a Arc<Weights>,
        kernel_set: &'a str,
        pool: &'a Arc<Pool>,
        loaded: Option<Result<Arc<dyn Backend>>>,
    }
    impl Visitor for Loader<'_> {
        fn visit<I: Isa>(&mut self, isa: I) {
            if isa.name() == self.kernel_set {
                self.loaded = Some(run::Cpu::new(isa, self.weights, self.pool).map(|cpu| Arc::new(cpu) as _));
            }
        }
    }
    let mut loader = Loader { weights, kernel_set, pool, loaded: None };
    visit_supported(&mut loader);
    loader.loaded.with_context(|| format!("this CPU has no {kernel_set} kernels, only {}", kernel_sets().join(", ")))?
}
