//! Our own readers, for the formats that are little more than a header and then samples or frames.

pub(super) mod aiff;
mod elementary;
mod frames;
mod pcm;
mod raw;
pub(super) mod wav;

pub(super) use elementary::Elementary;
pub(super) use pcm::Samples;
pub use raw::RawFormat;
