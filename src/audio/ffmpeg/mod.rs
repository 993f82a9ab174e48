//! Hands what the built-in readers cannot decode to an installed ffmpeg.

mod avi;
mod comfort_noise;
mod copy;
mod decoder;
mod log;
mod process;
mod transport;

pub(super) use decoder::Ffmpeg;
pub(super) use process::Invocation;
pub(super) use transport::Transport;
