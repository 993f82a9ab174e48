//! What the engine tells its observer.

use std::fmt;
use std::sync::Mutex;
use std::time::Duration;

use crate::Message;
use crate::backend::{Backend, Progress};
use crate::graph::{Job, Runner};

/// A line for a log, with no prefix of its severity. Events come from any thread.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A step in bringing up a device or the model.
    Loading(String),
    /// A stage that an input or a graph has reached. These recur.
    #[non_exhaustive]
    Stage {
        /// The same each time, such as `audio ready`.
        name: &'static str,
        /// Such as `[sensevoice] audio ready: 78560 samples`.
        line: String,
    },
    /// Something that matters only to a diagnosis, such as a GPU submission.
    Detail(Message),
    /// Something that the user may not expect.
    Note(Message),
    /// Something went wrong, and the work goes on.
    Warning(Message),
}

pub(crate) struct Reporter {
    observer: Box<dyn Fn(Event) + Send + Sync>,
    family: &'static str,
    /// The stages that inputs reach while the model still loads. They wait, so that a log reads in one order.
    held: Mutex<Option<Vec<Event>>>,
}

impl Reporter {
    pub(crate) fn new(family: &'static str, observer: Box<dyn Fn(Event) + Send + Sync>) -> Self {
        Self { observer, family, held: Mutex::new(Some(Vec::new())) }
    }

    pub(crate) fn send(&self, event: Event) {
        (self.observer)(event);
    }

    pub(crate) fn warn(&self, text: impl Into<Message>) {
        self.send(Event::Warning(text.into()));
    }

    pub(super) fn model_step(&self, step: impl fmt::Display) {
        self.send(Event::Loading(format!("[{}] {step}", self.family)));
    }

    pub(crate) fn stage(&self, name: &'static str) {
        self.send_stage(name, format!("[{}] {name}", self.family));
    }

    pub(crate) fn stage_with(&self, name: &'static str, figure: fmt::Arguments) {
        self.send_stage(name, format!("[{}] {name}: {figure}", self.family));
    }

    pub(super) fn release_stages(&self) {
        let mut held = self.held.lock().unwrap();
        held.take().into_iter().flatten().for_each(|event| self.send(event));
    }

    fn send_stage(&self, name: &'static str, line: String) {
        let event = Event::Stage { name, line };
        if let Some(held) = &mut *self.held.lock().unwrap() {
            return held.push(event);
        }
        self.send(event);
    }
}

/// Runs jobs on a backend, and reports each stage.
pub(super) struct ReportingRunner<'a> {
    pub backend: &'a dyn Backend,
    pub reporter: &'a Reporter,
    /// Which of those that share the caches this is.
    pub stream: usize,
}

impl Runner for ReportingRunner<'_> {
    fn run(&self, job: &Job) -> anyhow::Result<Vec<Vec<f32>>> {
        let reporter = self.reporter;
        reporter.stage("graph built");
        let results = self.backend.run(job, &|progress| match progress {
            Progress::Allocating => reporter.stage("allocating graph"),
            Progress::Allocated => reporter.stage("graph allocated"),
            Progress::Computing => reporter.stage("compute starting"),
            Progress::Waiting => {}
            Progress::Submitting { first_step, last_step } => {
                let step = |index: usize| {
                    let node = &job.graph.nodes[index];
                    format!("{index} ({} in {})", node.op.name(), node.layer)
                };
                reporter.send(Event::Detail(
                    format!("submitting steps {} to {}", step(first_step), step(last_step)).into(),
                ));
            }
        })?;
        reporter.stage_with("compute complete", format_args!("status=0"));
        Ok(results)
    }

    fn run_step(&self, job: &Job, chore: &dyn Fn()) -> anyhow::Result<Vec<Vec<f32>>> {
        let results = self.backend.run(job, &|progress| {
            if progress == Progress::Waiting {
                chore();
            }
        });
        results.inspect(|_| chore())
    }

    fn slots(&self) -> usize {
        self.backend.capacity().slots
    }

    fn first_slot(&self) -> usize {
        self.stream * self.slots()
    }

    fn round_trip(&self) -> Duration {
        self.backend.round_trip()
    }
}
