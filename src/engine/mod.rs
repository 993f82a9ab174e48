//! Keeps networks on their devices and runs requests through them, for any number of callers.
//!
//! `loader` turns the config into a `worker` for each device. Callers put requests in the `scheduler`'s `queue` for
//! their network, and each worker's `executor`s batch whatever waits there. A network that must not wait for
//! them runs on the `host` instead.

mod choice;
mod devices;
mod event;
mod executor;
mod host;
mod loader;
mod queue;
mod recovery;
mod scheduler;
#[cfg(test)]
mod tests;
mod worker;

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use crossbeam::channel::{Receiver, Sender, bounded};

pub(crate) use choice::{candidates, open_driver};
pub use devices::{Device, cpu_kernels, devices};
pub use event::Event;
pub(crate) use event::Reporter;
pub(crate) use host::Host;
use loader::Loader;
pub(crate) use queue::{Caller, Ticket};
pub(crate) use scheduler::Scheduler;

use crate::Config;
use crate::error::{Error, ErrorKind, OfKind, guarded};
use crate::model::Network;
use crate::pool::Pool;
use crate::weights::NotFinite;

pub(crate) struct Engine {
    pub pool: Arc<Pool>,
    pub reporter: Arc<Reporter>,
    pub scheduler: Arc<Scheduler>,
    pub serial: bool,
    _loading: Joined,
}

/// An engine whose devices are opening, while its caller reads the models' files.
pub(crate) struct StartingEngine {
    pub host: Host,
    reporter: Arc<Reporter>,
    serial: bool,
    /// Before `loading`, so that a drop closes it first, which ends the thread.
    send_load: Sender<Load>,
    loading: Joined,
}

/// What the loading thread is to put on the devices.
struct Load {
    scheduler: Arc<Scheduler>,
    name: String,
    tensor_count: usize,
}

/// Waits for a thread when dropped. A process that exits while one is inside a driver can crash there.
struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}

impl StartingEngine {
    pub(crate) fn new(config: &Config, reporter: Reporter, pool: Arc<Pool>) -> Result<Self, Error> {
        let (host, reporter) = (Host::new(pool), Arc::new(reporter));
        let (send_opened, devices_opened) = bounded(1);
        let (send_load, load) = bounded(1);
        let loader = Loader { config: config.clone(), host: host.clone(), reporter: reporter.clone() };
        let thread = thread::Builder::new().name("loader".into()).spawn(move || bring_up(&loader, &send_opened, &load));
        let loading = Joined(Some(thread.of_kind(ErrorKind::Backend)?));
        if config.serial {
            devices_opened.recv().ok();
        }
        Ok(Self { host, reporter, serial: config.serial, send_load, loading })
    }

    /// Returns while the weights are still on their way. The name and the count are for the log.
    pub(crate) fn load(
        self,
        networks: Vec<Arc<dyn Network>>,
        name: String,
        tensor_count: usize,
    ) -> Result<Engine, Error> {
        let Self { host, reporter, serial, send_load, loading } = self;
        let scheduler = Scheduler::new(networks, reporter.clone(), executor::serve);
        let load = Load { scheduler: scheduler.clone(), name, tensor_count };
        send_load.send(load).map_err(|cause| Error::new(ErrorKind::Backend, cause.to_string()))?;
        if serial {
            scheduler.ready()?;
        }
        Ok(Engine { pool: host.pool, reporter, scheduler, serial, _loading: loading })
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.scheduler.ready().ok();
        self.scheduler.stop();
    }
}

fn bring_up(loader: &Loader, opened: &Sender<()>, load: &Receiver<Load>) {
    let gpus = guarded(|| loader.open_gpus().inspect(|_| loader.reporter.model_step("loading model metadata")));
    opened.send(()).ok();
    let Ok(Load { scheduler, name, tensor_count }) = load.recv() else { return };
    let loaded = guarded(|| {
        let gpus = gpus?;
        if gpus.is_empty() {
            scheduler.expect_cpu(loader.host.pool.threads());
        } else {
            scheduler.expect_gpu();
        }
        let workers = loader.load(gpus, &scheduler.weights())?;
        loader.reporter.model_step(format_args!("model ready: {tensor_count} tensors"));
        loader.reporter.release_stages();
        Ok(workers)
    });
    match loaded {
        Ok((workers, standby)) => scheduler.begin(workers, standby),
        Err(cause) => scheduler.abandon(match cause.downcast_ref::<NotFinite>() {
            Some(damage) => Error::new(ErrorKind::Model, format!("{name}: {damage}")),
            None => Error::caused_by(ErrorKind::Backend, cause),
        }),
    }
}
