//! A graph with its inputs, and what a model sees of the device that runs it.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;

use super::{Graph, Value};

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

    /// The steps to run again, if the graph's [`Loop`](super::Loop) goes on after a round with these results.
    fn next_round(&self, results: &[Vec<f32>]) -> Option<Range<usize>> {
        let repeat = self.graph.repeat.filter(|_| self.steps.len() == self.graph.nodes.len())?;
        let mut rows = results[0].chunks(self.graph.columns(self.results[0]));
        rows.any(|row| row[repeat.column] > 0.0).then_some(repeat.first_step..self.steps.end)
    }

    /// Has `round` run the job's steps and give its results, and then the steps of a loop for as long as that goes on.
    pub(crate) fn in_rounds(
        &self,
        mut round: impl FnMut(Range<usize>) -> Result<Vec<Vec<f32>>>,
    ) -> Result<Vec<Vec<f32>>> {
        let mut results = round(self.steps.clone())?;
        let mut next = self.next_round(&results);
        while let Some(steps) = next {
            let mut later = round(steps)?;
            next = self.next_round(&later);
            results[0].append(&mut later[0]);
        }
        Ok(results)
    }
}

/// How much work is worth batching on a device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Capacity {
    /// Rows of an encoder's graph.
    pub rows: usize,
    /// The largest size of one value, in bytes.
    pub value_bytes: usize,
    /// The sequences that a stream has space for in the key-value caches.
    pub slots: usize,
}

/// Runs a model's jobs on some device. The caches keep their content for as long as the model holds this.
pub(crate) trait Runner {
    /// The rows of each of the job's results.
    fn run(&self, job: &Job) -> Result<Vec<Vec<f32>>>;

    /// As `run`, for a decoder's steps, which are too many to log. `chore` is called at least once, and if it can be,
    /// while the host would only wait.
    fn run_step(&self, job: &Job, chore: &dyn Fn()) -> Result<Vec<Vec<f32>>> {
        chore();
        self.run(job)
    }

    /// See [`Capacity::slots`].
    fn slots(&self) -> usize;

    /// Its slots start here. The rest belong to other streams.
    fn first_slot(&self) -> usize {
        0
    }

    /// Roughly how long the device idles between two jobs.
    fn round_trip(&self) -> Duration {
        Duration::ZERO
    }
}
