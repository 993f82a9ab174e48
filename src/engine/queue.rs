//! The requests that wait for one network, from all inputs and callers, and how they are packed into batches.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, Weak};

use crossbeam::channel::{Receiver, Sender, bounded};

use crate::error::Error;
use crate::graph::Capacity;
use crate::model::{Request, Response};

pub(super) struct Task {
    pub request: Arc<Request>,
    /// Set after its batch failed, so that only the request at fault fails again.
    pub alone: bool,
    interest: Weak<()>,
    reply: Sender<Result<Response, Error>>,
}

/// A caller's claim on one response. Dropping it calls the work off.
pub(crate) struct Ticket {
    /// It is answered exactly once.
    pub response: Receiver<Result<Response, Error>>,
    _interest: Arc<()>,
}

impl Task {
    pub fn new(request: Arc<Request>) -> (Self, Ticket) {
        let ((reply, response), interest) = (bounded(1), Arc::new(()));
        (
            Self { request, alone: false, interest: Arc::downgrade(&interest), reply },
            Ticket { response, _interest: interest },
        )
    }

    pub fn is_wanted(&self) -> bool {
        self.interest.strong_count() > 0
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
    tasks: VecDeque<Task>,
    rows: usize,
    /// The answer to every task, once nothing is left to run them.
    closed: Option<Error>,
}

impl Queue {
    pub fn push_back(&self, tasks: Vec<Task>) {
        self.add(tasks, |queue, tasks| queue.extend(tasks));
    }

    /// For tasks that have had their turn, and that later results wait for.
    pub fn push_front(&self, tasks: Vec<Task>) {
        self.add(tasks, |queue, tasks| tasks.into_iter().rev().for_each(|task| queue.push_front(task)));
    }

    fn add(&self, tasks: Vec<Task>, place: impl FnOnce(&mut VecDeque<Task>, Vec<Task>)) {
        let mut state = self.state.lock().unwrap();
        if let Some(error) = &state.closed {
            return tasks.into_iter().for_each(|task| task.answer(Err(error.clone())));
        }
        state.rows += tasks.iter().map(|task| task.request.size.rows).sum::<usize>();
        place(&mut state.tasks, tasks);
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
