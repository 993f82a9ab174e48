//! The Vulkan backend.
//!
//! `api` wraps Vulkan's objects and `kernels` holds the shaders' pipelines. A [`Gpu`] is a device whose kernels have
//! passed their self-test, in the tier that `speeds` found fastest. Loading a model uploads its `weights`; each job is then `lower`ed to dispatches, which
//! `run` submits.

mod api;
mod cache;
mod gpu;
mod kernels;
mod lower;
mod run;
mod speeds;
#[cfg(test)]
mod tests;
mod weights;

pub(crate) use api::driver::Driver;
pub(crate) use api::info::{DeviceInfo, DeviceKind, Tier, ranked};
pub(crate) use api::settings::Settings;
pub(crate) use gpu::Gpu;
pub(crate) use speeds::Speeds;

/// Vulkan's largest permitted alignment of a binding.
const ALIGNMENT: usize = 256;
