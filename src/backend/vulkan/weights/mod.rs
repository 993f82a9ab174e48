//! A model's weights and key-value caches in device-local memory.

pub(super) mod magnitudes;
pub(super) mod packing;
pub(super) mod slabs;
pub(super) mod upload;
