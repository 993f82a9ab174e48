//! A backend as the scheduler sees it, with the means to replace it. Tests put their own backends in here.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, RwLock};

use anyhow::{Result, anyhow};

use super::guarded;
use crate::backend::{Backend, Capacity};

pub(super) type Open = Box<dyn Fn() -> Result<Arc<dyn Backend>> + Send + Sync>;

pub(super) struct Worker {
    /// For warnings: `Vulkan0` or `the CPU`.
    pub label: String,
    pub is_gpu: bool,
    pub lanes: usize,
    /// Lanes read while they run a graph, so a writer has the device to itself.
    pub slot: RwLock<Slot>,
    /// Where to redo a segment whose result is not finite, in order.
    pub wider: Vec<Arc<Spare>>,
    /// Lowered each time that memory runs out.
    pub row_limit: AtomicUsize,
    pub busy_lanes: AtomicUsize,
}

pub(super) struct Slot {
    /// `None` once the worker has failed for good.
    pub backend: Option<Arc<dyn Backend>>,
    /// Rebuilds a lost device. It is used at most once.
    pub rebuild: Option<Open>,
    /// Tells a lane whether the backend that failed it has been replaced since.
    pub generation: u32,
}

impl Worker {
    pub fn gpu(label: String, backend: Arc<dyn Backend>, rebuild: Open, wider: Vec<Arc<Spare>>) -> Self {
        Self { label, is_gpu: true, wider, ..Self::new(backend, Some(rebuild)) }
    }

    pub fn cpu(backend: Arc<dyn Backend>) -> Self {
        Self::new(backend, None)
    }

    fn new(backend: Arc<dyn Backend>, rebuild: Option<Open>) -> Self {
        Self {
            label: "the CPU".into(),
            is_gpu: false,
            lanes: backend.lanes(),
            slot: RwLock::new(Slot { backend: Some(backend), rebuild, generation: 0 }),
            wider: Vec::new(),
            row_limit: usize::MAX.into(),
            busy_lanes: 0.into(),
        }
    }

    pub fn capacity(&self, backend: &dyn Backend) -> Capacity {
        let capacity = backend.capacity();
        Capacity { rows: capacity.rows.min(self.row_limit.load(Relaxed)).max(1), ..capacity }
    }
}

/// A backend that is loaded only when it is first needed.
pub(super) struct Spare {
    pub label: String,
    open: Open,
    opened: OnceLock<Result<Arc<dyn Backend>>>,
}

impl Spare {
    pub fn new(label: impl Into<String>, open: Open) -> Arc<Self> {
        Arc::new(Self { label: label.into(), open, opened: OnceLock::new() })
    }

    pub fn backend(&self) -> Result<Arc<dyn Backend>> {
        let opened = self.opened.get_or_init(|| guarded(&self.open));
        opened.as_ref().cloned().map_err(|error| anyhow!("{} cannot take over: {error:#}", self.label))
    }
}
