//! Speech recognition with SenseVoice and wav2vec2, on Vulkan or the CPU.

mod audio;
mod backend;
mod decode;
mod features;
mod graph;
pub mod hub;
mod model;
pub mod output;
mod script;
mod segment;
#[cfg(test)]
mod testing;
mod transcript;
mod weights;

pub use transcript::{Segment, Summary, Transcript, Word};
