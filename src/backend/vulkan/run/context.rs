//! What all the models on one device share.

use std::sync::Arc;

use super::budget::SubmissionBudget;
use crate::backend::vulkan::api::device::Device;
use crate::backend::vulkan::kernels::pipelines::Pipelines;

pub(crate) struct DeviceContext {
    pub pipelines: Pipelines,
    pub budget: SubmissionBudget,
    pub device: Arc<Device>,
}
