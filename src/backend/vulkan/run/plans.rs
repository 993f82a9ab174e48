//! The jobs that a stream has lowered lately. A decoder runs one shape hundreds of times, and lowering and recording
//! it each time would take longer than the device does.

use std::ops::Range;

use crate::backend::vulkan::api::commands::Recording;
use crate::backend::vulkan::api::descriptors::Sets;
use crate::backend::vulkan::lower::Plan;
use crate::graph::{Graph, Job, Value};

const MAX_PLANS: usize = 16;

/// All that a plan and its commands depend on.
pub(super) struct Key {
    graph: Graph,
    steps: Range<usize>,
    feeds: Vec<Value>,
    results: Vec<Value>,
    forced_tile: Option<usize>,
    budget: f64,
}

impl Key {
    pub fn new(job: &Job, forced_tile: Option<usize>, budget: f64) -> Self {
        let feeds = job.feeds.iter().map(|(value, _)| *value).collect();
        Self {
            graph: job.graph.clone(),
            steps: job.steps.clone(),
            feeds,
            results: job.results.clone(),
            forced_tile,
            budget,
        }
    }
}

pub(super) struct Lowered {
    pub key: Key,
    pub plan: Plan,
    /// The set of each dispatch, as long as the stream has the buffers that they were written for.
    pub set_of_dispatch: Option<Vec<usize>>,
    /// Whether each of `handles.recordings` holds this plan's commands.
    pub is_recorded: [bool; 2],
    pub handles: Handles,
}

/// Objects that pass from an evicted plan to the next.
#[derive(Default)]
pub(super) struct Handles {
    pub sets: Option<Sets>,
    /// Of the whole job, and of a later round of its loop.
    pub recordings: [Option<Recording>; 2],
}

/// Least recently used first.
#[derive(Default)]
pub(super) struct Plans(Vec<Lowered>);

impl Plans {
    /// Dispatches are sized by the budget, so a plan serves only while that has not changed much.
    pub fn take(&mut self, job: &Job, forced_tile: Option<usize>, budget: f64) -> Option<Lowered> {
        let place = self.0.iter().rposition(|Lowered { key, .. }| {
            (&key.steps, &key.results, key.forced_tile) == (&job.steps, &job.results, forced_tile)
                && (0.5..=2.0).contains(&(key.budget / budget))
                && key.feeds.iter().eq(job.feeds.iter().map(|(value, _)| value))
                && key.graph == *job.graph
        });
        place.map(|place| self.0.remove(place))
    }

    /// Makes space for one more.
    pub fn evict(&mut self) -> Handles {
        if self.0.len() < MAX_PLANS { Handles::default() } else { self.0.remove(0).handles }
    }

    pub fn put(&mut self, lowered: Lowered) -> &mut Lowered {
        self.0.push(lowered);
        self.0.last_mut().expect("just pushed")
    }

    /// After the stream has replaced a buffer.
    pub fn unbind(&mut self) {
        for lowered in &mut self.0 {
            (lowered.set_of_dispatch, lowered.is_recorded) = (None, [false; 2]);
        }
    }
}
