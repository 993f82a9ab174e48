//! Containers and codecs in, 16 kHz chunks on the media's timeline out.
//!
//! `route` picks a reader by content. The reader yields blocks at the media's own rate, which `downmix` folds and
//! `timeline` resamples and places.

mod aac;
mod aiff;
mod block;
mod boxes;
mod codec;
mod container;
mod downmix;
mod elementary;
mod ffmpeg;
mod findings;
mod fragments;
mod frame_header;
mod input;
mod lookahead;
mod matroska;
mod mp4;
mod notices;
mod ogg;
mod opus;
mod overlay;
mod pcm;
mod raw;
mod resample;
mod route;
mod sniff;
mod stream;
#[cfg(test)]
mod tests;
mod timeline;
mod track_decoder;
mod tracks;
mod wav;

use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use notices::Notice;
pub use raw::RawFormat;
pub(crate) use resample::Resampler;
pub(crate) use sniff::looks_like_media;
pub(crate) use stream::AudioStream;

/// The rate of every [`Chunk`], in hertz.
pub(crate) const SAMPLE_RATE: u32 = 16_000;

/// Where encoded audio comes from.
pub(crate) enum Media {
    /// A file, a named pipe or a device such as `/dev/stdin`.
    Path(PathBuf),
    /// Bytes that cannot be sought, and may arrive in real time.
    Stream(Box<dyn Read + Send + Sync>),
    /// A whole file in memory.
    Bytes(Arc<[u8]>),
}

/// What to take from the media.
#[derive(Clone, Default)]
pub(crate) struct DecodeOptions {
    /// Counts audio tracks only, from 0. Left out, the first is read and any others get a note.
    pub track: Option<usize>,
    pub split_channels: bool,
    /// Either of these two says that the media is headerless mono audio.
    pub raw_rate: Option<u32>,
    pub raw_format: Option<RawFormat>,
}

/// At most a second of unbroken audio.
pub(crate) struct Chunk {
    /// The first sample's index on the media's timeline: the previous chunk's end, or later after a gap.
    pub start: u64,
    /// One unless channels are split, and as many in every chunk. Equal lengths; finite, nominally within ±1.
    pub channels: Vec<Vec<f32>>,
}
