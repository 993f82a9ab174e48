//! What an executor does when a result is not finite, memory runs out or the device is lost.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};

use super::event::ReportingRunner;
use super::queue::Task;
use super::scheduler::Scheduler;
use super::worker::{DeviceState, Worker};
use crate::backend::{Backend, Fault};
use crate::error::{Error, ErrorKind, OfKind, Panicked, guarded};
use crate::error::{Message, mention, message};
use crate::model::{Response, run_directly};

#[derive(Clone, Copy)]
pub(super) struct Recovery<'a> {
    pub scheduler: &'a Arc<Scheduler>,
    pub worker: &'a Arc<Worker>,
    /// An index into the scheduler's networks and the worker's backends.
    pub network: usize,
}

impl Recovery<'_> {
    pub fn report_batch(&self, batch: &[Task]) {
        self.scheduler.reporter.stage_with("building graph", format_args!("{} frames", rows(batch)));
    }

    /// Without a response, the task is first redone on the worker's fallbacks, which compute in f32.
    pub fn answer(&self, task: Task, response: Option<Response>) {
        let outcome = response.map_or_else(|| self.redo_on_fallbacks(&task), Ok);
        task.answer(outcome.of_kind(ErrorKind::Backend));
    }

    fn redo_on_fallbacks(&self, task: &Task) -> Result<Response> {
        let reporter = &self.scheduler.reporter;
        let mut culprit = &self.worker.label;
        for fallback in &self.worker.fallbacks {
            reporter.warn(format!("a result from {culprit} is not finite; redoing the segment on {}", fallback.label));
            let _turn = fallback.turn.lock().unwrap();
            let redo = |backends: Vec<Arc<dyn Backend>>| self.run(&*backends[self.network], std::slice::from_ref(task));
            match fallback.backends().and_then(redo).map(|mut responses| responses.remove(0)) {
                Ok(Some(response)) => return Ok(response),
                Ok(None) => culprit = &fallback.label,
                Err(cause) => reporter.warn(&cause),
            }
        }
        let advice = if self.worker.is_gpu { gpu_advice() } else { "run `sensevox check` to test the model".into() };
        Err(message![format!("the result from {culprit} holds a NaN or an infinity; "), advice].into())
    }

    fn run(&self, backend: &dyn Backend, batch: &[Task]) -> Result<Vec<Option<Response>>> {
        self.report_batch(batch);
        let requests: Vec<_> = batch.iter().map(|task| task.request.clone()).collect();
        let runner = ReportingRunner { backend, reporter: &self.scheduler.reporter, stream: 0 };
        guarded(|| run_directly(&*self.scheduler.networks[self.network].network, &runner, &requests))
    }

    /// `generation` is that of the device which failed.
    pub fn after_failure(&self, mut batch: Vec<Task>, cause: anyhow::Error, generation: u32) {
        let fault = Fault::of(&cause);
        if cause.is::<Panicked>() {
            return self.fail(batch, cause);
        }
        if batch.len() > 1 && fault != Some(Fault::Lost) {
            let limit = rows(&batch) / 2;
            let has_caches = !self.scheduler.networks[self.network].network.weights().caches().is_empty();
            if fault == Some(Fault::OutOfMemory) && self.worker.row_limit.fetch_min(limit, Relaxed) > limit {
                let label = &self.worker.label;
                self.scheduler.reporter.warn(format!("{label} is short of memory; graphs now hold {limit} frames"));
            } else if fault.is_none() || has_caches {
                // A decoder gathers its sequences a few at a time, so a limit on rows need not shrink its batch.
                batch.iter_mut().for_each(|task| task.alone = true);
            }
            return self.put_back(batch);
        }
        if !self.worker.is_gpu {
            return self.fail(batch, cause);
        }
        let device = &mut *self.worker.device.write().unwrap();
        let Some(backend) = device.backends.get(self.network).filter(|_| device.generation == generation) else {
            return self.put_back(batch);
        };
        // The memory that was lacking may have been another executor's, and now no other one runs.
        match if fault == Some(Fault::OutOfMemory) { self.run(&**backend, &batch) } else { Err(cause) } {
            Ok(responses) => batch.into_iter().zip(responses).for_each(|(task, response)| self.answer(task, response)),
            Err(cause) if Fault::of(&cause) == Some(Fault::Lost) => {
                self.put_back(batch);
                if let Err(cause) = self.rebuild(device, cause) {
                    self.retire(cause);
                }
            }
            Err(cause) => match self.scheduler.dismiss(self.worker, &cause) {
                Ok(true) => {
                    device.backends.clear();
                    self.put_back(batch);
                }
                // The last device stays, for other requests may well run.
                Ok(false) => self.fail(batch, cause),
                Err(cause) => self.fail(batch, cause),
            },
        }
    }

    fn rebuild(&self, device: &mut DeviceState, cause: anyhow::Error) -> Result<()> {
        // The new device needs the old one's memory.
        device.backends.clear();
        device.generation += 1;
        let Some(rebuild) = device.rebuild.take() else { return Err(cause) };
        let label = &self.worker.label;
        self.scheduler.reporter.warn(message![
            &**label,
            " failed (",
            &cause,
            "); rebuilding it, with smaller submissions"
        ]);
        device.backends = guarded(rebuild).context("it was lost and cannot be rebuilt")?;
        Ok(())
    }

    fn retire(&self, cause: anyhow::Error) {
        match self.scheduler.dismiss(self.worker, &cause) {
            Ok(true) => {}
            Ok(false) => self.scheduler.abandon(self.error(cause)),
            Err(cause) => self.scheduler.abandon(self.error(cause)),
        }
    }

    fn put_back(&self, batch: Vec<Task>) {
        self.scheduler.networks[self.network].queue.push_front(batch);
    }

    fn fail(&self, batch: Vec<Task>, cause: anyhow::Error) {
        let error = self.error(cause);
        batch.into_iter().for_each(|task| task.answer(Err(error.clone())));
    }

    fn error(&self, cause: anyhow::Error) -> Error {
        let advice = match Fault::of(&cause) {
            Some(Fault::OutOfMemory) => Some(message![
                "shorten the segments with ",
                mention("max_segment_ms"),
                ", or use ",
                mention("backend").set_to("cpu")
            ]),
            _ => (self.worker.is_gpu && !cause.is::<Panicked>()).then(gpu_advice),
        };
        let cause = cause.context(format!("computing on {} failed", self.worker.label));
        advice.into_iter().fold(Error::caused_by(ErrorKind::Backend, cause), Error::with_advice)
    }
}

fn gpu_advice() -> Message {
    message!["run `sensevox check` to test the device, or use ", mention("backend").set_to("cpu")]
}

fn rows(batch: &[Task]) -> usize {
    batch.iter().map(|task| task.request.size.rows).sum()
}
