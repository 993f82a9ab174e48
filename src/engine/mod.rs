//! Keeps a model on its devices and runs segments through it, for any number of callers.
//!
//! `loader` turns the config into `worker`s. Callers put segments in the `scheduler`'s one `queue`, and each of a
//! worker's `lane`s packs whatever waits there into a graph.

mod choice;
mod config;
mod devices;
mod error;
mod event;
mod lane;
mod loader;
mod queue;
mod scheduler;
#[cfg(test)]
mod tests;
mod worker;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::thread::{self, JoinHandle};

use crossbeam::channel::{Receiver, Sender, bounded};

pub(crate) use choice::{candidates, open_driver};
pub use config::{Backend, Config, Kernels};
pub use devices::{Device, cpu_kernels, devices};
pub use error::{Error, ErrorKind};
pub(crate) use error::{OfKind, guarded};
pub use event::Event;
pub(crate) use event::Reporter;
use loader::Loader;
pub(crate) use scheduler::{Prepared, Scheduler, Ticket};

use crate::backend::cpu::Pool;
use crate::model::{Model, ModelOptions};
use crate::segment::{FsmnVad, Vad};
use crate::weights::NotFinite;

pub(crate) struct Engine {
    pub model: Arc<Model>,
    pub vad: Vad,
    pub pool: Arc<Pool>,
    pub reporter: Arc<Reporter>,
    pub scheduler: Arc<Scheduler>,
    pub serial: bool,
    /// How many inputs are being read now.
    pub open_inputs: AtomicUsize,
    _loading: Joined,
}

/// Waits for a thread when dropped. A process that exits while one is inside a driver can crash there.
struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}

impl Engine {
    /// Returns once the files are read. Meanwhile and afterwards, another thread gets the devices ready.
    pub(crate) fn start(
        path: &Path,
        config: &Config,
        observer: Box<dyn Fn(Event) + Send + Sync>,
    ) -> Result<Self, Error> {
        let pool = Arc::new(Pool::new(config.thread_count()));
        let reporter = Arc::new(Reporter::new(Model::family_of(path), observer));
        // Declared before the channels so that an early return closes them first, which ends the thread.
        let loading;
        let (send_opened, devices_opened) = bounded(1);
        let (send_scheduler, scheduler) = bounded(1);
        let loader = Loader { config: config.clone(), pool: pool.clone(), reporter: reporter.clone() };
        let name = path.display().to_string();
        let thread = thread::Builder::new().name("loader".into());
        let thread = thread.spawn(move || bring_up(&loader, &name, &send_opened, &scheduler));
        loading = Joined(Some(thread.of_kind(ErrorKind::Backend)?));
        if config.serial {
            devices_opened.recv().ok();
        }

        let vad = match &config.vad_model {
            Some(path) => Vad::Fsmn(Arc::new(FsmnVad::open(path, &pool).of_kind(ErrorKind::Model)?)),
            None => Vad::Energy,
        };
        let model = Arc::new(Model::open(path, ModelOptions { quantize: config.quantize }).of_kind(ErrorKind::Model)?);
        let scheduler = Scheduler::new(model.clone(), reporter.clone());
        send_scheduler.send(scheduler.clone()).of_kind(ErrorKind::Backend)?;
        if config.serial {
            scheduler.ready()?;
        }
        Ok(Self {
            model,
            vad,
            pool,
            reporter,
            scheduler,
            serial: config.serial,
            open_inputs: 0.into(),
            _loading: loading,
        })
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.scheduler.ready().ok();
        self.scheduler.stop();
    }
}

fn bring_up(loader: &Loader, model_name: &str, opened: &Sender<()>, scheduler: &Receiver<Arc<Scheduler>>) {
    let gpus = guarded(|| loader.open_gpus().inspect(|_| loader.reporter.model_step("loading model metadata")));
    opened.send(()).ok();
    let Ok(scheduler) = scheduler.recv() else { return };
    let loaded = guarded(|| {
        let gpus = gpus?;
        if gpus.is_empty() {
            scheduler.expect_cpu(loader.pool.threads());
        }
        let crew = loader.load(gpus, scheduler.model.weights())?;
        loader.reporter.model_step(format_args!("model ready: {} tensors", scheduler.model.tensor_count()));
        loader.reporter.release_stages();
        Ok(crew)
    });
    match loaded {
        Ok((workers, standby)) => scheduler.begin(workers, standby),
        Err(cause) => scheduler.abandon(match cause.downcast_ref::<NotFinite>() {
            Some(damage) => Error::new(ErrorKind::Model, format!("{model_name}: {damage}")),
            None => Error::new(ErrorKind::Backend, cause),
        }),
    }
}
