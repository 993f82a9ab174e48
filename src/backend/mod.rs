//! Backends run graphs and know no model.

pub(crate) mod cpu;
pub(crate) mod reference;
pub(crate) mod verify;
pub(crate) mod vulkan;

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;

use crate::graph::{Graph, Value};

/// Sums of f32 in another order, and approximations of exp and erf, stay well within this.
const FLOAT_TOLERANCE: f32 = 2e-4;

/// Some consecutive nodes of a graph to run, what they start from, and what to bring back.
pub(crate) struct Job<'a> {
    pub graph: &'a Graph,
    pub steps: Range<usize>,
    /// Each value's rows, in pieces that are laid end to end.
    pub feeds: Vec<(Value, Vec<&'a [f32]>)>,
    pub results: Vec<Value>,
}

impl<'a> Job<'a> {
    pub(crate) fn whole(graph: &'a Graph, inputs: Vec<Vec<&'a [f32]>>) -> Self {
        assert_eq!(inputs.len(), graph.inputs.len());
        let feeds = graph.inputs.iter().copied().zip(inputs).collect();
        Self { graph, steps: 0..graph.nodes.len(), feeds, results: graph.outputs.clone() }
    }

    /// One node, run just as it is within the whole graph.
    pub(crate) fn step(graph: &'a Graph, step: usize, value: impl Fn(Value) -> &'a [f32]) -> Self {
        let node = &graph.nodes[step];
        let feeds = node.inputs().map(|input| (input, vec![value(input)])).collect();
        Self { graph, steps: step..step + 1, feeds, results: vec![node.output] }
    }
}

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
}

pub(crate) trait Backend: Send + Sync {
    /// Several threads may call this at once.
    fn run(&self, job: &Job, progress: &dyn Fn(Progress)) -> Result<Vec<Vec<f32>>>;

    /// Runs the job and gives the time of each of its steps.
    fn profile(&self, job: &Job) -> Result<Vec<Duration>>;

    /// How many callers of `run` keep the backend busy.
    fn lanes(&self) -> usize;

    /// The largest graph worth packing now, by its operations and by the rows of its encoder.
    fn capacity(&self) -> Capacity;

    /// The relative error beyond which a step is wrong, given the precision that this backend runs it in.
    fn tolerance(&self, _graph: &Graph, _step: usize) -> f32 {
        FLOAT_TOLERANCE
    }

    /// The name of the first weight whose copy in the backend differs from the file.
    fn first_damaged_weight(&self) -> Result<Option<String>>;
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Capacity {
    pub rows: usize,
    /// The largest size of one value, in bytes.
    pub value_bytes: usize,
}
