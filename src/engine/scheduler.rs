//! Keeps each network's queue, and the workers that serve them.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};

use super::event::Reporter;
use super::queue::{Caller, Queue, Task, Ticket};
use super::worker::{Fallback, Worker};
use crate::backend::Backend;
use crate::error::{Error, ErrorKind};
use crate::error::{mention, message};
use crate::graph::{Capacity, Weights};
use crate::model::{Network, NetworkId, Request};

/// The waiting rows that keep a GPU fed: one large graph, which is 8 minutes of speech or 18 MB of features.
const GPU_BACKLOG: usize = 8192;
/// The same for a CPU thread: one segment of 30 s.
const THREAD_BACKLOG: usize = 512;

/// What each of a worker's threads does until its queue closes. It gets an index into the networks and their backends,
/// and its own among that network's executors.
pub(super) type Executor = fn(&Arc<Scheduler>, &Arc<Worker>, usize, usize);

pub(crate) struct Scheduler {
    executor: Executor,
    pub(super) networks: Vec<Scheduled>,
    pub(super) reporter: Arc<Reporter>,
    backlog: AtomicUsize,
    /// Unset while the devices are being opened.
    uses_gpu: OnceLock<bool>,
    workers: Mutex<Workers>,
    loaded: OnceLock<()>,
}

pub(super) struct Scheduled {
    pub network: Arc<dyn Network>,
    pub queue: Queue,
    /// The rows that fill its caches on all the workers. Zero if it has none.
    cached_rows: AtomicUsize,
}

#[derive(Default)]
struct Workers {
    active: Vec<Arc<Worker>>,
    /// The CPU, if it may take over from the last GPU.
    standby: Option<Arc<Fallback>>,
    executors: Vec<JoinHandle<()>>,
}

impl Scheduler {
    /// Requests are accepted from now on, and wait for [`Self::begin`].
    pub(super) fn new(networks: Vec<Arc<dyn Network>>, reporter: Arc<Reporter>, executor: Executor) -> Arc<Self> {
        let schedule = |network| Scheduled { network, queue: Queue::default(), cached_rows: 0.into() };
        let (networks, (uses_gpu, workers, loaded)) =
            (networks.into_iter().map(schedule).collect(), Default::default());
        Arc::new(Self { executor, networks, reporter, backlog: GPU_BACKLOG.into(), uses_gpu, workers, loaded })
    }

    pub(super) fn weights(&self) -> Vec<Arc<Weights>> {
        self.networks.iter().map(|scheduled| scheduled.network.weights().clone()).collect()
    }

    fn index(&self, network: NetworkId) -> usize {
        self.networks
            .iter()
            .position(|own| own.network.id() == network)
            .expect("the engine was loaded with the network")
    }

    pub(super) fn expect_cpu(&self, threads: usize) {
        self.backlog.store(threads * THREAD_BACKLOG, Relaxed);
        self.uses_gpu.set(false).ok();
    }

    pub(super) fn expect_gpu(&self) {
        self.uses_gpu.set(true).ok();
    }

    /// Whether the work starts on a GPU, once that is known.
    pub(crate) fn uses_gpu(&self) -> Option<bool> {
        self.uses_gpu.get().copied()
    }

    /// Ends the loading, and puts the workers to work.
    pub(super) fn begin(self: &Arc<Self>, active: Vec<Worker>, standby: Option<Arc<Fallback>>) {
        let mut workers = self.workers.lock().unwrap();
        workers.standby = standby;
        if let Err(cause) = active.into_iter().try_for_each(|worker| self.enlist(&mut workers, worker)) {
            return self.abandon(Error::caused_by(ErrorKind::Backend, cause));
        }
        self.loaded.set(()).ok();
    }

    /// Ends the loading, and fails every request with this error from now on.
    pub(super) fn abandon(&self, error: Error) {
        self.networks.iter().for_each(|scheduled| scheduled.queue.close(error.clone()));
        self.loaded.set(()).ok();
    }

    fn enlist(self: &Arc<Self>, workers: &mut Workers, worker: Worker) -> anyhow::Result<()> {
        let backends = worker.device.read().unwrap().backends.clone();
        let worker = Arc::new(worker);
        workers.active.push(worker.clone());
        if worker.is_gpu {
            self.backlog.store(workers.active.len() * GPU_BACKLOG, Relaxed);
        } else {
            self.expect_cpu(worker.streams);
        }
        for (index, (scheduled, backend)) in self.networks.iter().zip(backends).enumerate() {
            let slots = backend.cache_streams() * backend.capacity().slots;
            let slot_rows = scheduled.network.weights().caches().iter().map(|cache| cache.slot_rows).max();
            scheduled.cached_rows.store(workers.active.len() * slots * slot_rows.unwrap_or(0), Relaxed);
            for stream in 0..if slot_rows.is_some() { backend.cache_streams() } else { worker.streams } {
                let (scheduler, worker) = (self.clone(), worker.clone());
                let serve = move || (scheduler.executor)(&scheduler, &worker, index, stream);
                let thread = thread::Builder::new().name("executor".into()).spawn(serve);
                let failure =
                    |cause| message![format!("cannot start a thread ({cause}); try fewer "), mention("threads")];
                workers.executors.push(thread.map_err(failure)?);
            }
        }
        Ok(())
    }

    /// Hands a failed worker's share to the other GPUs, or else to the CPU. Says whether there was either.
    pub(super) fn dismiss(self: &Arc<Self>, worker: &Arc<Worker>, cause: &anyhow::Error) -> anyhow::Result<bool> {
        let mut workers = self.workers.lock().unwrap();
        let successor = if workers.active.len() > 1 {
            None
        } else if let Some(standby) = workers.standby.take() {
            Some(standby)
        } else {
            return Ok(false);
        };
        let heir = successor.as_ref().map_or("the other devices", |fallback| &fallback.label);
        self.reporter.warn(message![&*worker.label, " failed (", cause, "); its work goes to ", heir]);
        let successor = successor.map(|fallback| fallback.backends()).transpose()?;
        workers.active.retain(|other| !Arc::ptr_eq(other, worker));
        successor.map_or(Ok(()), |backends| self.enlist(&mut workers, Worker::cpu(backends)))?;
        Ok(true)
    }

    /// Waits for the loading to end. An error means that nothing can be run, now or later.
    pub(crate) fn ready(&self) -> Result<(), Error> {
        self.loaded.wait();
        self.networks[0].queue.closed().map_or(Ok(()), Err)
    }

    /// Queues the requests all at once, so that they can share a graph. Callers heed [`Self::has_capacity`].
    pub(crate) fn submit(
        &self,
        network: NetworkId,
        caller: Caller,
        requests: impl IntoIterator<Item = Arc<Request>>,
    ) -> Vec<Ticket> {
        let (tasks, tickets) = requests.into_iter().map(|request| Task::new(caller, request)).unzip();
        self.networks[self.index(network)].queue.push(tasks);
        tickets
    }

    /// Queues a further pass ahead of the rest, because later results wait for it.
    pub(crate) fn resubmit(&self, network: NetworkId, request: Arc<Request>) -> Ticket {
        let (task, ticket) = Task::new(Caller::new(), request);
        self.networks[self.index(network)].queue.push_front(vec![task]);
        ticket
    }

    /// Whether a caller should bring more, that has yet to hand on `own_rows` and to submit `held_rows` of those. One with
    /// none always may.
    pub(crate) fn has_capacity(&self, network: NetworkId, own_rows: usize, held_rows: usize) -> bool {
        let Scheduled { queue, cached_rows, .. } = &self.networks[self.index(network)];
        let backlog = self.backlog.load(Relaxed).max(cached_rows.load(Relaxed) * 2 / 3);
        own_rows == 0 || (queue.rows() + held_rows < backlog && own_rows < 3 * backlog)
    }

    /// How many GPUs are at work.
    pub(crate) fn gpus(&self) -> usize {
        self.workers.lock().unwrap().active.iter().filter(|worker| worker.is_gpu).count()
    }

    /// Into how many parts an executor of this worker divides the waiting work. A GPU is fastest on one graph, so there
    /// is one for each idle GPU; the CPU is fastest on one for each idle thread.
    pub(super) fn shares(&self, worker: &Worker) -> usize {
        let busy = |worker: &Worker| worker.busy_executors.load(Relaxed);
        let idle = match worker.is_gpu {
            true => self.workers.lock().unwrap().active.iter().filter(|gpu| busy(gpu) == 0).count(),
            false => worker.streams.saturating_sub(busy(worker)),
        };
        idle.max(1)
    }

    /// Lends a network's backend on one device, while no executor uses that device. `None` if it has failed.
    pub(crate) fn with_backend<T>(
        &self,
        network: NetworkId,
        action: impl FnOnce(&dyn Backend, Capacity) -> T,
    ) -> Option<T> {
        let worker = self.workers.lock().unwrap().active.first()?.clone();
        let device = &mut *worker.device.write().unwrap();
        let backend = &**device.backends.get(self.index(network))?;
        Some(action(backend, worker.capacity(backend)))
    }

    /// Returns once no graph is running.
    pub(super) fn stop(&self) {
        self.abandon(Error::new(ErrorKind::Cancelled, "the model was unloaded"));
        // An executor that is handing over to the CPU adds more executors.
        for executor in std::iter::from_fn(|| self.workers.lock().unwrap().executors.pop()) {
            executor.join().ok();
        }
    }
}
