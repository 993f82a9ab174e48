//! Containers and codecs in, 16 kHz chunks on the media's timeline out.
//!
//! `route` asks `probe` for the format of the `bytes`, and picks a reader: `native`, `container` or `ffmpeg`. The
//! reader uses a `codec` to yield blocks at the media's own rate, which `signal` downmixes, resamples and places.
//! `features` computes the filterbank of such samples.

mod block;
mod bytes;
mod codec;
mod container;
pub(crate) mod features;
mod ffmpeg;
mod native;
mod notices;
mod probe;
mod route;
mod signal;
mod stream;
#[cfg(test)]
mod tests;
mod tracks;
mod trial;

pub(crate) use bytes::Media;
pub use native::RawFormat;
pub(crate) use notices::Notice;
pub(crate) use probe::looks_like_media;
pub(crate) use route::DecodeOptions;
pub(crate) use signal::{Chunk, Resampler, SAMPLE_RATE, Span, are_within};
pub(crate) use stream::AudioStream;
