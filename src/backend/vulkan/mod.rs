//! The Vulkan backend.
//!
//! A [`Driver`] lists devices. A [`Gpu`] is one of them with the pipelines of a tier that has passed its self-test.
//! Loading puts a model's weights in a `store`; each job is then `lower`ed to dispatches, which a `lane` submits.

mod commands;
mod descriptors;
mod device;
mod dispatch;
mod driver;
mod gpu;
mod info;
mod kernels;
mod lane;
mod lower;
mod memory;
mod narrowing;
mod pace;
mod panels;
mod pipelines;
mod probe;
mod resident;
mod slabs;
mod stopwatch;
mod store;
#[cfg(test)]
mod tests;
mod tiles;
mod verdict;

pub(crate) use device::Fault;
pub(crate) use driver::Driver;
pub(crate) use gpu::{Gpu, Settings};
pub(crate) use info::{DeviceInfo, DeviceKind, Tier, ranked};

/// Vulkan's largest permitted alignment of a binding.
const ALIGNMENT: usize = 256;
