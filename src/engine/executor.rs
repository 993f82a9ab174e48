//! One thread of a worker: lets a network take batches from its queue and run them on the worker's device.
//!
//! Every task that it takes is either answered or put back, never both.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::event::ReportingRunner;
use super::queue::Task;
use super::recovery::Recovery;
use super::scheduler::Scheduler;
use super::worker::Worker;
use crate::backend::Backend;
use crate::error::guarded;
use crate::model::{Request, Requests, Response};

pub(super) fn serve(scheduler: &Arc<Scheduler>, worker: &Arc<Worker>, network: usize, stream: usize) {
    let (scheduled, recovery) = (&scheduler.networks[network], Recovery { scheduler, worker, network });
    while scheduled.queue.wait() {
        let device = worker.device.read().unwrap();
        let Some(backend) = device.backends.get(network).map(|backend| &**backend) else { return };
        // A rebuilt device may have smaller caches.
        if !scheduled.network.weights().caches().is_empty() && stream >= backend.cache_streams() {
            return;
        }
        let mut batch = Batch { recovery, backend, open: Vec::new(), is_busy: false };
        let runner = ReportingRunner { backend, reporter: &scheduler.reporter, stream };
        let outcome = guarded(|| scheduled.network.run(&runner, &mut batch));
        worker.busy_executors.fetch_sub(batch.is_busy.into(), Relaxed);
        let (open, generation) = (batch.open, device.generation);
        drop(device);
        if let Err(cause) = outcome {
            recovery.after_failure(open, cause, generation);
        }
    }
}

/// The tasks that a network has taken and not yet answered.
struct Batch<'a> {
    recovery: Recovery<'a>,
    backend: &'a dyn Backend,
    open: Vec<Task>,
    is_busy: bool,
}

impl Batch<'_> {
    fn place(&self, request: &Arc<Request>) -> usize {
        self.open.iter().position(|task| Arc::ptr_eq(&task.request, request)).expect("the request is open")
    }
}

impl Requests for Batch<'_> {
    fn take(&mut self, max: usize) -> Vec<Arc<Request>> {
        let Recovery { scheduler, worker, network } = self.recovery;
        let queue = &scheduler.networks[network].queue;
        if self.open.first().is_some_and(|first| first.alone || queue.next_is_alone()) || queue.rows() == 0 {
            return Vec::new();
        }
        let mut tasks = queue.take(worker.capacity(self.backend), scheduler.shares(worker), max);
        tasks.retain(Task::is_wanted);
        let requests: Vec<_> = tasks.iter().map(|task| task.request.clone()).collect();
        if !requests.is_empty() {
            worker.busy_executors.fetch_add((!self.is_busy).into(), Relaxed);
            self.is_busy = true;
            self.recovery.report_batch(&tasks);
        }
        self.open.append(&mut tasks);
        requests
    }

    fn answer(&mut self, request: &Arc<Request>, response: Option<Response>) {
        // The caller may bring its next request at once, and must then find this executor idle.
        if self.open.len() == 1 {
            self.recovery.worker.busy_executors.fetch_sub(std::mem::take(&mut self.is_busy).into(), Relaxed);
        }
        self.recovery.answer(self.open.remove(self.place(request)), response);
    }

    fn report(&mut self, request: &Arc<Request>, share: f32) {
        self.open[self.place(request)].report(share);
    }

    fn is_wanted(&mut self, request: &Arc<Request>) -> bool {
        let place = self.place(request);
        let is_wanted = self.open[place].is_wanted();
        if !is_wanted {
            self.open.remove(place);
        }
        is_wanted
    }
}
