//! Safe wrappers of the Vulkan objects that the backend uses. They know nothing of graphs.

pub(super) mod commands;
pub(super) mod descriptors;
pub(super) mod device;
pub(super) mod driver;
pub(super) mod info;
pub(super) mod memory;
mod probe;
#[cfg(test)]
pub(super) mod sabotage;
pub(super) mod settings;
pub(super) mod timestamps;
