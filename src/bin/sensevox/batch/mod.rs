//! Works on many inputs at once, and takes what they yield in the order of the inputs.

pub mod invocation;
pub mod job;
pub mod languages;
pub mod plan;
pub mod progress;
pub mod resume;

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use crossbeam::channel::{Receiver, Sender, TryRecvError, bounded, select_biased};
use sensevox::Transcriber;

use crate::interrupt::Interrupt;

/// How far the workers may run ahead of a slow input: this many inputs, with this many messages each.
const AHEAD: usize = 256;
/// How often a worker that waits for a job looks for an interruption.
const INTERRUPT_POLL: Duration = Duration::from_millis(100);

/// Where one job's messages go.
pub struct Outbox<'a, M> {
    messages: Sender<M>,
    stop: &'a Receiver<()>,
}

impl<M> Outbox<'_, M> {
    /// Waits while too much is ahead of its turn. Once the run has stopped, the message is dropped.
    pub fn send(&self, message: M) {
        self.messages.send(message).ok();
    }

    /// Breaks once the run has stopped.
    pub fn flow(&self) -> ControlFlow<()> {
        match self.stop.try_recv() {
            Err(TryRecvError::Disconnected) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        }
    }
}

/// Calls `work` for each job on up to `max_workers` threads, and `take` for each message on this one. An error from
/// `take`, or from loading the model, stops the run; nothing is taken before the model is ready. After an
/// interruption, no further job is begun.
pub fn run<J: Send, M: Send>(
    transcriber: &Transcriber,
    jobs: Receiver<J>,
    max_workers: usize,
    interrupt: &Interrupt,
    work: impl Fn(J, &Outbox<M>) + Sync,
    mut take: impl FnMut(M) -> Result<()>,
) -> Result<()> {
    let (running, stop) = bounded::<()>(0);
    let next_job = Mutex::new(jobs);
    let serve = |turns: Sender<Receiver<M>>| {
        loop {
            // Held until the job has its place in line.
            let jobs = next_job.lock().unwrap();
            if interrupt.is_set() {
                return;
            }
            let job = select_biased! {
                recv(stop) -> _ => None,
                recv(jobs) -> job => job.ok(),
                default(INTERRUPT_POLL) => continue,
            };
            let Some(job) = job else { return };
            let (messages, inbox) = bounded(AHEAD);
            if turns.send(inbox).is_err() {
                return;
            }
            drop(jobs);
            work(job, &Outbox { messages, stop: &stop });
        }
    };
    thread::scope(|scope| {
        let _running = running;
        let (turns, line) = bounded(AHEAD);
        let mut workers = 0;
        let mut add_workers = || {
            while workers < transcriber.concurrency().min(max_workers) {
                let turns = turns.clone();
                let worker = thread::Builder::new().name("input".into()).spawn_scoped(scope, || serve(turns));
                worker.context("cannot start a thread; try fewer --threads")?;
                workers += 1;
            }
            anyhow::Ok(())
        };
        // The first workers decode while the model loads. How many more are worth having depends on the backend.
        add_workers()?;
        transcriber.ready()?;
        add_workers()?;
        drop(turns);
        line.into_iter().flatten().try_for_each(&mut take)
    })
}
