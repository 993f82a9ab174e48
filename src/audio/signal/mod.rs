//! Turns decoded blocks into 16 kHz chunks.

mod downmix;
mod resample;
mod span;
mod timeline;

pub(crate) use downmix::are_within;
pub(super) use downmix::{Downmix, Premix};
pub(crate) use resample::{Resampler, SAMPLE_RATE};
pub(crate) use span::Span;
pub(crate) use timeline::Chunk;
pub(super) use timeline::Timeline;
