//! Hands what the built-in readers cannot decode to an installed ffmpeg.

mod decoder;

pub(super) use decoder::Ffmpeg;
