//! Keeps the queue and the workers that serve it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};

use anyhow::Context;
use crossbeam::channel::{Receiver, bounded};

use super::lane::Lane;
use super::queue::{Queue, Task};
use super::worker::{Spare, Worker};
use super::{Error, ErrorKind, Reporter};
use crate::backend::{Backend, Capacity};
use crate::model::{Input, Model, Query, Scores, Size};

/// The waiting rows that keep a GPU fed: one large graph, which is 8 minutes of speech or 18 MB of features.
const GPU_BACKLOG: usize = 8192;
/// The same for a CPU thread: one segment of 30 s.
const THREAD_BACKLOG: usize = 512;

/// Gives one segment's scores. It is answered exactly once.
pub(crate) type Ticket = Receiver<Result<Scores, Error>>;

/// A segment as the model takes it. Its work is called off when it is dropped.
pub(crate) struct Prepared {
    pub input: Arc<Input>,
    pub size: Size,
}

pub(crate) struct Scheduler {
    pub(super) model: Arc<Model>,
    pub(super) reporter: Arc<Reporter>,
    pub(super) queue: Queue,
    backlog: AtomicUsize,
    crew: Mutex<Crew>,
    loaded: OnceLock<()>,
}

#[derive(Default)]
struct Crew {
    workers: Vec<Arc<Worker>>,
    /// The CPU, if it may take over from the last GPU.
    standby: Option<Arc<Spare>>,
    lanes: Vec<JoinHandle<()>>,
}

impl Scheduler {
    /// Tasks are accepted from now on, and wait for [`Self::begin`].
    pub(super) fn new(model: Arc<Model>, reporter: Arc<Reporter>) -> Arc<Self> {
        let (queue, crew, loaded) = Default::default();
        Arc::new(Self { model, reporter, queue, backlog: GPU_BACKLOG.into(), crew, loaded })
    }

    pub(super) fn expect_cpu(&self, threads: usize) {
        self.backlog.store(threads * THREAD_BACKLOG, Relaxed);
    }

    /// Ends the loading, and puts the workers to work.
    pub(super) fn begin(self: &Arc<Self>, workers: Vec<Worker>, standby: Option<Arc<Spare>>) {
        let mut crew = self.crew.lock().unwrap();
        crew.standby = standby;
        if let Err(cause) = workers.into_iter().try_for_each(|worker| self.enlist(&mut crew, worker)) {
            return self.abandon(Error::new(ErrorKind::Backend, cause));
        }
        self.loaded.set(()).ok();
    }

    /// Ends the loading, and fails every task with this error.
    pub(super) fn abandon(&self, error: Error) {
        self.queue.close(error);
        self.loaded.set(()).ok();
    }

    fn enlist(self: &Arc<Self>, crew: &mut Crew, worker: Worker) -> anyhow::Result<()> {
        let worker = Arc::new(worker);
        crew.workers.push(worker.clone());
        if worker.is_gpu {
            self.backlog.store(crew.workers.len() * GPU_BACKLOG, Relaxed);
        } else {
            self.expect_cpu(worker.lanes);
        }
        for _ in 0..worker.lanes {
            let lane = Lane { scheduler: self.clone(), worker: worker.clone() };
            let thread = thread::Builder::new().name("lane".into()).spawn(move || lane.serve());
            crew.lanes.push(thread.context("cannot start a thread; try fewer --threads")?);
        }
        Ok(())
    }

    /// Hands a failed worker's share to the other GPUs, or else to the CPU. Says whether there was either.
    pub(super) fn dismiss(self: &Arc<Self>, worker: &Arc<Worker>, cause: &anyhow::Error) -> anyhow::Result<bool> {
        let mut crew = self.crew.lock().unwrap();
        let successor = if crew.workers.len() > 1 {
            None
        } else if let Some(standby) = crew.standby.take() {
            Some(standby)
        } else {
            return Ok(false);
        };
        let heir = successor.as_ref().map_or("the other devices", |spare| &spare.label);
        self.reporter.warn(format!("{} failed ({cause:#}); its work goes to {heir}", worker.label));
        let successor = successor.map(|spare| spare.backend()).transpose()?;
        crew.workers.retain(|other| !Arc::ptr_eq(other, worker));
        successor.map_or(Ok(()), |backend| self.enlist(&mut crew, Worker::cpu(backend)))?;
        Ok(true)
    }

    /// Waits for the loading to end. An error means that nothing can be run, now or later.
    pub(crate) fn ready(&self) -> Result<(), Error> {
        self.loaded.wait();
        self.queue.closed().map_or(Ok(()), Err)
    }

    /// Queues the segments all at once, so that they can share a graph. Callers heed [`Self::has_room`].
    pub(crate) fn submit<'a>(&self, segments: impl IntoIterator<Item = &'a Prepared>, query: Query) -> Vec<Ticket> {
        let (tasks, tickets) = segments.into_iter().map(|segment| task(segment, query)).unzip();
        self.queue.push_back(tasks);
        tickets
    }

    pub(crate) fn resubmit(&self, segment: &Prepared, query: Query) -> Ticket {
        let (task, ticket) = task(segment, query);
        self.queue.push_front(vec![task]);
        ticket
    }

    /// Whether a caller that has yet to hand on `own_rows` should bring more. One with none always may.
    pub(crate) fn has_room(&self, own_rows: usize) -> bool {
        let backlog = self.backlog.load(Relaxed);
        own_rows == 0 || (self.queue.rows() < backlog && own_rows < 3 * backlog)
    }

    /// How many GPUs are at work.
    pub(crate) fn gpus(&self) -> usize {
        self.crew.lock().unwrap().workers.iter().filter(|worker| worker.is_gpu).count()
    }

    /// Into how many parts a lane of this worker divides the waiting work. A GPU is fastest on one graph, so there is
    /// one for each idle GPU; the CPU is fastest on one for each idle lane.
    pub(super) fn shares(&self, worker: &Worker) -> usize {
        let idle = match worker.is_gpu {
            true => self.crew.lock().unwrap().workers.iter().filter(|gpu| gpu.busy_lanes.load(Relaxed) == 0).count(),
            false => worker.lanes.saturating_sub(worker.busy_lanes.load(Relaxed)),
        };
        idle.max(1)
    }

    /// One of the backends at work, to run a graph on directly.
    pub(crate) fn first_backend(&self) -> Option<(Arc<dyn Backend>, Capacity)> {
        let worker = self.crew.lock().unwrap().workers.first()?.clone();
        let backend = worker.slot.read().unwrap().backend.clone()?;
        let capacity = worker.capacity(&*backend);
        Some((backend, capacity))
    }

    /// Returns once no graph is running.
    pub(super) fn stop(&self) {
        self.queue.close(Error::new(ErrorKind::Cancelled, "the model was unloaded"));
        // A lane that is handing over to the CPU adds more lanes.
        for lane in std::iter::from_fn(|| self.crew.lock().unwrap().lanes.pop()) {
            lane.join().ok();
        }
    }
}

fn task(segment: &Prepared, query: Query) -> (Task, Ticket) {
    let (reply, ticket) = bounded(1);
    (Task { input: Arc::downgrade(&segment.input), query, size: segment.size, alone: false, reply }, ticket)
}
