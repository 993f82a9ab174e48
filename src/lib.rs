//! Speech recognition with SenseVoice and wav2vec2, on Vulkan or the CPU.

mod audio;
pub mod hub;
pub mod output;
mod script;
mod transcript;

pub use transcript::{Segment, Summary, Transcript, Word};
