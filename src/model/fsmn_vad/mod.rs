//! FSMN-VAD: a small causal `network` that gives each frame's probability of silence, and the `detector` that runs it.

mod detector;
mod network;

pub(crate) use detector::Detector;
#[cfg(test)]
pub(crate) use network::FsmnVad;

pub(super) const ARCHITECTURE: &str = "fsmn-vad";
