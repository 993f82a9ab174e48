//! A device as the scheduler sees it, with the means to replace it. Tests put their own backends in here.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, RwLock};

use anyhow::Result;

use crate::backend::Backend;
use crate::error::guarded;
use crate::error::message;
use crate::graph::Capacity;

/// One for each network, all on one device.
pub(super) type Backends = Vec<Arc<dyn Backend>>;
pub(super) type Open = Box<dyn Fn() -> Result<Backends> + Send + Sync>;

pub(super) struct Worker {
    /// For warnings: `Vulkan0` or `the CPU`.
    pub label: String,
    pub is_gpu: bool,
    pub streams: usize,
    /// Executors read while they run a batch, so a writer has the device to itself.
    pub device: RwLock<DeviceState>,
    /// Where to redo a request whose result is not finite, in order.
    pub fallbacks: Vec<Arc<Fallback>>,
    /// Lowered each time that memory runs out.
    pub row_limit: AtomicUsize,
    pub busy_executors: AtomicUsize,
}

pub(super) struct DeviceState {
    /// Empty once the worker has failed for good.
    pub backends: Backends,
    /// Rebuilds a lost device. It is used at most once.
    pub rebuild: Option<Open>,
    /// Tells an executor whether the backend that failed it has been replaced since.
    pub generation: u32,
}

impl Worker {
    pub fn gpu(label: String, backends: Backends, rebuild: Open, fallbacks: Vec<Arc<Fallback>>) -> Self {
        Self { label, is_gpu: true, fallbacks, ..Self::new(backends, Some(rebuild)) }
    }

    pub fn cpu(backends: Backends) -> Self {
        Self::new(backends, None)
    }

    fn new(backends: Backends, rebuild: Option<Open>) -> Self {
        Self {
            label: "the CPU".into(),
            is_gpu: false,
            streams: backends[0].streams(),
            device: RwLock::new(DeviceState { backends, rebuild, generation: 0 }),
            fallbacks: Vec::new(),
            row_limit: usize::MAX.into(),
            busy_executors: 0.into(),
        }
    }

    pub fn capacity(&self, backend: &dyn Backend) -> Capacity {
        let capacity = backend.capacity();
        Capacity { rows: capacity.rows.min(self.row_limit.load(Relaxed)).max(1), ..capacity }
    }
}

/// A device that is loaded only when it is first needed.
pub(super) struct Fallback {
    pub label: String,
    /// Held while a request is redone here, since several workers may share it and its caches.
    pub turn: Mutex<()>,
    open: Open,
    opened: OnceLock<Result<Backends>>,
}

impl Fallback {
    pub fn new(label: impl Into<String>, open: Open) -> Arc<Self> {
        Arc::new(Self { label: label.into(), turn: Mutex::default(), open, opened: OnceLock::new() })
    }

    pub fn backends(&self) -> Result<Backends> {
        let opened = self.opened.get_or_init(|| guarded(&self.open));
        opened.as_ref().cloned().map_err(|error| message![&*self.label, " cannot take over: ", error].into())
    }
}
