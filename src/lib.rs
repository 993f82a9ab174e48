//! Speech recognition with SenseVoice and wav2vec2, on Vulkan or the CPU.

mod audio;
mod backend;
mod graph;
pub mod hub;
pub mod output;
mod script;
mod transcript;
mod weights;

pub use transcript::{Segment, Summary, Transcript, Word};
