//! The compute kernels: which there are, their tiles and pipelines, and one call of a kernel.

pub(super) mod attention_tiles;
pub(super) mod dispatch;
pub(super) mod pipelines;
pub(super) mod set;
mod spirv;
pub(super) mod tiles;

/// The arguments and specialisation constants that the shaders declare, as `build.rs` reads them.
pub(super) mod shaders {
    include!(concat!(env!("OUT_DIR"), "/shaders.rs"));
}
