//! The requests that wait for one network, from all inputs and callers, and how they are packed into batches.
//!
//! Callers take turns, a request each in every round, so that a short input never waits for the whole of a long one.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Condvar, Mutex, Weak};

use crossbeam::channel::{Receiver, Sender, bounded};

use crate::error::Error;
use crate::graph::Capacity;
use crate::model::{Request, Response};

/// Whose turn a request takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Caller(u64);

impl Caller {
    pub(crate) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// A task's rank in the queue. The default comes before all rounds.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    round: u64,
    /// A caller that had nothing waiting goes first in its round.
    follows_own: bool,
}

pub(super) struct Task {
    pub request: Arc<Request>,
    /// Set after its batch failed, so that only the request at fault fails again.
    pub alone: bool,
    caller: Caller,
    turn: Turn,
    /// Gone once the ticket is.
    progress: Weak<AtomicU32>,
    reply: Sender<Result<Response, Error>>,
}

/// A caller's claim on one response. Dropping it calls the work off.
pub(crate) struct Ticket {
    /// It is answered exactly once.
    pub response: Receiver<Result<Response, Error>>,
    /// The bits of a float.
    progress: Arc<AtomicU32>,
}

impl Ticket {
    /// The share of the work that the network has reported done, from 0 to 1.
    pub(crate) fn progress(&self) -> f32 {
        f32::from_bits(self.progress.load(Relaxed))
    }
}

impl Task {
    pub fn new(caller: Caller, request: Arc<Request>) -> (Self, Ticket) {
        let ((reply, response), progress) = (bounded(1), Arc::default());
        (
            Self { request, alone: false, caller, turn: Turn::default(), progress: Arc::downgrade(&progress), reply },
            Ticket { response, progress },
        )
    }

    pub fn is_wanted(&self) -> bool {
        self.progress.strong_count() > 0
    }

    pub fn report(&self, share: f32) {
        if let Some(progress) = self.progress.upgrade() {
            progress.store(share.to_bits(), Relaxed);
        }
    }

    pub fn answer(self, outcome: Result<Response, Error>) {
        self.reply.send(outcome).ok();
    }
}

#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// In the order of their turns.
    tasks: VecDeque<Task>,
    rows: usize,
    /// The latest round that has begun.
    round: u64,
    /// The answer to every task, once nothing is left to run them.
    closed: Option<Error>,
}

impl Queue {
    pub fn push(&self, tasks: Vec<Task>) {
        self.add(tasks, |state, tasks| {
            for mut task in tasks {
                let own = state.tasks.iter().rfind(|other| other.caller == task.caller).map(|last| last.turn.round);
                task.turn = Turn { round: own.unwrap_or(0).max(state.round) + 1, follows_own: own.is_some() };
                state.tasks.insert(state.tasks.partition_point(|other| other.turn <= task.turn), task);
            }
        });
    }

    /// For tasks that have had their turn, and that later results wait for.
    pub fn push_front(&self, tasks: Vec<Task>) {
        self.add(tasks, |state, tasks| {
            tasks.into_iter().rev().for_each(|task| state.tasks.push_front(Task { turn: Turn::default(), ..task }));
        });
    }

    fn add(&self, tasks: Vec<Task>, place: impl FnOnce(&mut State, Vec<Task>)) {
        if tasks.is_empty() {
            return;
        }
        let mut state = self.state.lock().unwrap();
        if let Some(error) = &state.closed {
            return tasks.into_iter().for_each(|task| task.answer(Err(error.clone())));
        }
        state.rows += tasks.iter().map(|task| task.request.size.rows).sum::<usize>();
        place(&mut state, tasks);
        self.changed.notify_all();
    }

    /// Whether the next task must not share a batch.
    pub fn next_is_alone(&self) -> bool {
        self.state.lock().unwrap().tasks.front().is_some_and(|task| task.alone)
    }

    pub fn rows(&self) -> usize {
        self.state.lock().unwrap().rows
    }

    /// Waits for a task, which another executor may yet take first. False once the queue is closed.
    pub fn wait(&self) -> bool {
        let state = self.state.lock().unwrap();
        let state = self.changed.wait_while(state, |state| state.tasks.is_empty() && state.closed.is_none());
        state.unwrap().closed.is_none()
    }

    /// Takes one of at least `shares` even parts of what waits now. A request beyond the capacity comes alone.
    pub fn take(&self, capacity: Capacity, shares: usize, max: usize) -> Vec<Task> {
        let mut state = self.state.lock().unwrap();
        let share = state.rows.div_ceil(state.rows.div_ceil(capacity.rows).max(shares));
        let mut batch = Vec::<Task>::new();
        let (mut rows, mut value_bytes) = (0, 0);
        while let Some(next) = state.tasks.front().filter(|_| batch.len() < max) {
            let fits = rows + next.request.size.rows <= capacity.rows
                && value_bytes + next.request.size.value_bytes <= capacity.value_bytes
                && rows + next.request.size.rows / 2 < share;
            if batch.first().is_some_and(|first| first.alone || next.alone || !fits) {
                break;
            }
            rows += next.request.size.rows;
            value_bytes += next.request.size.value_bytes;
            batch.extend(state.tasks.pop_front());
        }
        state.rows -= rows;
        state.round = batch.last().map_or(0, |task| task.turn.round).max(state.round);
        batch
    }

    pub fn close(&self, error: Error) {
        let mut state = self.state.lock().unwrap();
        state.tasks.drain(..).for_each(|task| task.answer(Err(error.clone())));
        state.rows = 0;
        state.closed.get_or_insert(error);
        self.changed.notify_all();
    }

    pub fn closed(&self) -> Option<Error> {
        self.state.lock().unwrap().closed.clone()
    }
}
