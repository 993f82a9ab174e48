//! Runs a small network on the CPU, on its callers' own threads. It neither waits for the devices to load, nor queues
//! behind their graphs.

use std::sync::Arc;

use anyhow::Result;

use crate::backend::{Backend, cpu};
use crate::model::{Network, Request, Response, run_directly};
use crate::pool::Pool;

pub(crate) struct HostNetwork {
    network: Arc<dyn Network>,
    backend: Arc<dyn Backend>,
}

impl HostNetwork {
    pub(crate) fn load(network: Arc<dyn Network>, pool: &Arc<Pool>) -> Result<Self> {
        assert!(network.weights().caches().is_empty(), "several callers at once would share the caches");
        Ok(Self { backend: cpu::load(network.weights(), cpu::kernel_sets()[0], pool)?, network })
    }

    /// `None` if the result is not finite.
    pub(crate) fn run(&self, request: Arc<Request>) -> Result<Option<Response>> {
        Ok(run_directly(&*self.network, &self.backend, &[request])?.remove(0))
    }
}
