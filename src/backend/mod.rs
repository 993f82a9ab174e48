//! Backends run graphs and know no model.

pub(crate) mod cpu;
pub(crate) mod reference;
pub(crate) mod speed;
pub(crate) mod verify;
pub(crate) mod vulkan;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::graph::{Capacity, Graph, Job, Runner};

/// Sums of f32 in another order, and approximations of exp and erf, stay well within this.
const FLOAT_TOLERANCE: f32 = 2e-4;
/// A cached key is rounded to 2⁻¹⁶ of its peak, and the softmax multiplies that by the score.
const CACHE_TOLERANCE: f32 = 2e-3;
/// Eight bits cost about 1% of a row, and a few times that where one activation dwarfs its block.
const INTEGER_TOLERANCE: f32 = 5e-2;

/// What a backend reports as it runs a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    Allocating,
    Allocated,
    Computing,
    /// Dispatches of these steps are about to go to the device.
    Submitting {
        first_step: usize,
        last_step: usize,
    },
    /// The device has all the work, and the thread has none.
    Waiting,
}

/// One model's weights and caches on one device.
pub(crate) trait Backend: Send + Sync {
    /// Several threads may call this at once, if they use different slots of the caches. See [`Fault::of`] for its errors.
    fn run(&self, job: &Job, progress: &dyn Fn(Progress)) -> Result<Vec<Vec<f32>>>;

    /// Runs the job, and gives the time of each of its steps with its results. A loop is timed in its first round.
    fn profile(&self, job: &Job) -> Result<(Vec<Vec<f32>>, Vec<Duration>)>;

    /// How many callers of `run` keep the backend busy.
    fn streams(&self) -> usize;

    /// How many of those share the caches, each with [`Capacity::slots`] of its own.
    fn cache_streams(&self) -> usize {
        1
    }

    /// The largest batch worth making now.
    fn capacity(&self) -> Capacity;

    /// See [`Runner::round_trip`].
    fn round_trip(&self) -> Duration {
        Duration::ZERO
    }

    /// The relative error beyond which a step is wrong, given the precision that this backend runs it in.
    fn tolerance(&self, graph: &Graph, step: usize) -> f32;

    /// The name of the first weight whose copy in the backend differs from the file.
    fn first_damaged_weight(&self) -> Result<Option<String>>;
}

impl Runner for Arc<dyn Backend> {
    fn run(&self, job: &Job) -> Result<Vec<Vec<f32>>> {
        Backend::run(&**self, job, &|_| {})
    }

    fn slots(&self) -> usize {
        self.capacity().slots
    }

    fn round_trip(&self) -> Duration {
        Backend::round_trip(&**self)
    }
}

/// A failure of a device that the caller can recover from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("the device was lost or stopped answering")]
    Lost,
    #[error("the device is out of memory")]
    OutOfMemory,
}

impl Fault {
    /// The fault that caused an error, if one did.
    pub(crate) fn of(error: &anyhow::Error) -> Option<Self> {
        error.downcast_ref().copied()
    }
}
