//! One thread of a worker: takes batches from the queue, runs them, and recovers from what goes wrong.
//!
//! Every task that a lane takes is either answered or put back, never both.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, anyhow};

use super::error::Panicked;
use super::queue::Task;
use super::worker::{Slot, Worker};
use super::{Error, ErrorKind, Event, OfKind, Scheduler, guarded};
use crate::backend::vulkan::Fault;
use crate::backend::{Backend, Progress};
use crate::model::{Input, Query, Scores};

const GPU_ADVICE: &str = "run `sensevox check` to test the device, or use --backend cpu";

pub(super) struct Lane {
    pub scheduler: Arc<Scheduler>,
    pub worker: Arc<Worker>,
}

/// A task whose caller still wants it.
struct Claimed {
    task: Task,
    input: Arc<Input>,
}

impl Lane {
    pub fn serve(&self) {
        let (queue, worker) = (&self.scheduler.queue, &self.worker);
        while queue.wait() {
            let slot = worker.slot.read().unwrap();
            let Some(backend) = slot.backend.as_deref() else { return };
            let tasks = queue.take(worker.capacity(backend), self.scheduler.shares(worker)).into_iter();
            let batch: Vec<_> = tasks.filter_map(|task| Some(Claimed { input: task.input.upgrade()?, task })).collect();
            if batch.is_empty() {
                continue;
            }
            worker.busy_lanes.fetch_add(1, Relaxed);
            let outcome = self.compute(backend, &batch);
            worker.busy_lanes.fetch_sub(1, Relaxed);
            let generation = slot.generation;
            drop(slot);
            match outcome {
                Ok(scores) => self.answer(batch, scores),
                Err(cause) => self.recover(batch, cause, generation),
            }
        }
    }

    fn compute(&self, backend: &dyn Backend, batch: &[Claimed]) -> Result<Vec<Scores>> {
        guarded(|| {
            let reporter = &self.scheduler.reporter;
            let items: Vec<(&Input, Query)> = batch.iter().map(|item| (&*item.input, item.task.query)).collect();
            reporter.stage_with("building graph", format_args!("{} frames", rows(batch)));
            let built = self.scheduler.model.batch(&items);
            reporter.stage("graph built");
            let results = backend.run(&built.job(), &|progress| match progress {
                Progress::Allocating => reporter.stage("allocating graph"),
                Progress::Allocated => reporter.stage("graph allocated"),
                Progress::Computing => reporter.stage("compute starting"),
                Progress::Submitting { first_step, last_step } => {
                    let step = |index: usize| {
                        let node = &built.graph.nodes[index];
                        format!("{index} ({} in {})", node.op.name(), node.layer)
                    };
                    reporter.send(Event::Detail(format!(
                        "submitting steps {} to {}",
                        step(first_step),
                        step(last_step)
                    )));
                }
            })?;
            reporter.stage_with("compute complete", format_args!("status=0"));
            Ok(built.split(results))
        })
    }

    fn answer(&self, batch: Vec<Claimed>, scores: Vec<Scores>) {
        for (item, scores) in batch.into_iter().zip(scores) {
            let scores = if scores.is_finite() { Ok(scores) } else { self.redo_wider(&item) };
            item.task.answer(scores.of_kind(ErrorKind::Backend));
        }
    }

    fn redo_wider(&self, item: &Claimed) -> Result<Scores> {
        let reporter = &self.scheduler.reporter;
        let mut culprit = &self.worker.label;
        for spare in &self.worker.wider {
            reporter.warn(format!("a result from {culprit} is not finite; redoing the segment on {}", spare.label));
            match spare.backend().and_then(|backend| self.compute(&*backend, std::slice::from_ref(item))) {
                Ok(mut scores) if scores[0].is_finite() => return Ok(scores.remove(0)),
                Ok(_) => culprit = &spare.label,
                Err(cause) => reporter.warn(format!("{cause:#}")),
            }
        }
        let advice = if self.worker.is_gpu { GPU_ADVICE } else { "run `sensevox check` to test the model" };
        Err(anyhow!("the result from {culprit} holds a NaN or an infinity; {advice}"))
    }

    fn recover(&self, mut batch: Vec<Claimed>, cause: anyhow::Error, generation: u32) {
        let fault = cause.downcast_ref::<Fault>();
        if cause.is::<Panicked>() {
            return self.fail(batch, &cause);
        }
        if batch.len() > 1 && !matches!(fault, Some(Fault::Lost)) {
            if matches!(fault, Some(Fault::OutOfMemory)) {
                let limit = rows(&batch) / 2;
                if self.worker.row_limit.fetch_min(limit, Relaxed) > limit {
                    let label = &self.worker.label;
                    self.scheduler.reporter.warn(format!("{label} is short of memory; graphs now hold {limit} frames"));
                }
            } else {
                batch.iter_mut().for_each(|item| item.task.alone = true);
            }
            return self.put_back(batch);
        }
        if !self.worker.is_gpu {
            return self.fail(batch, &cause);
        }
        let slot = &mut *self.worker.slot.write().unwrap();
        let Some(backend) = slot.backend.as_deref().filter(|_| slot.generation == generation) else {
            return self.put_back(batch);
        };
        // The memory that was lacking may have been another lane's, and now no other lane runs.
        let outcome =
            if matches!(fault, Some(Fault::OutOfMemory)) { self.compute(backend, &batch) } else { Err(cause) };
        match outcome {
            Ok(scores) => self.answer(batch, scores),
            Err(cause) if matches!(cause.downcast_ref(), Some(Fault::Lost)) => {
                self.put_back(batch);
                if let Err(cause) = self.rebuild(slot, cause) {
                    self.retire(&cause);
                }
            }
            Err(cause) => match self.scheduler.dismiss(&self.worker, &cause) {
                Ok(true) => {
                    slot.backend = None;
                    self.put_back(batch);
                }
                // The last device stays, for other segments may well run.
                Ok(false) => self.fail(batch, &cause),
                Err(cause) => self.fail(batch, &cause),
            },
        }
    }

    fn rebuild(&self, slot: &mut Slot, cause: anyhow::Error) -> Result<()> {
        // The new device needs the old one's memory.
        slot.backend = None;
        slot.generation += 1;
        let Some(rebuild) = slot.rebuild.take() else { return Err(cause) };
        let label = &self.worker.label;
        self.scheduler.reporter.warn(format!("{label} failed ({cause:#}); rebuilding it, with smaller submissions"));
        slot.backend = Some(guarded(rebuild).context("it was lost and cannot be rebuilt")?);
        Ok(())
    }

    fn retire(&self, cause: &anyhow::Error) {
        match self.scheduler.dismiss(&self.worker, cause) {
            Ok(true) => {}
            Ok(false) => self.scheduler.queue.close(self.error(cause)),
            Err(cause) => self.scheduler.queue.close(self.error(&cause)),
        }
    }

    fn put_back(&self, batch: Vec<Claimed>) {
        self.scheduler.queue.push_front(batch.into_iter().map(|item| item.task).collect());
    }

    fn fail(&self, batch: Vec<Claimed>, cause: &anyhow::Error) {
        batch.into_iter().for_each(|item| item.task.answer(Err(self.error(cause))));
    }

    fn error(&self, cause: &anyhow::Error) -> Error {
        let advice = match cause.downcast_ref() {
            Some(Fault::OutOfMemory) => "; shorten the segments with --vad-maxseg, or use --backend cpu".to_owned(),
            _ if self.worker.is_gpu && !cause.is::<Panicked>() => format!("; {GPU_ADVICE}"),
            _ => String::new(),
        };
        Error::new(ErrorKind::Backend, format!("computing on {} failed: {cause:#}{advice}", self.worker.label))
    }
}

fn rows(batch: &[Claimed]) -> usize {
    batch.iter().map(|item| item.task.size.rows).sum()
}
