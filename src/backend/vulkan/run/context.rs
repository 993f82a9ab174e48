//! What all the models on one device share.

use std::sync::{Arc, Mutex};

use super::budget::SubmissionBudget;
use crate::backend::vulkan::api::device::Device;
use crate::backend::vulkan::kernels::pipelines::Pipelines;

pub(crate) struct DeviceContext {
    pub pipelines: Pipelines,
    pub budget: SubmissionBudget,
    /// Streams copy large inputs in turn, so that the device starts on one while the next is copied.
    pub staging_turn: Mutex<()>,
    pub device: Arc<Device>,
}

impl DeviceContext {
    pub fn new(device: Arc<Device>, pipelines: Pipelines, budget: SubmissionBudget) -> Self {
        Self { pipelines, budget, staging_turn: Mutex::default(), device }
    }
}
