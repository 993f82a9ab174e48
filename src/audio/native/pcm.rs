//! Reads samples that lie back to back in blocks of one size: the body of WAV and AIFF files, or headerless audio.

use anyhow::Result;
use symphonia::core::audio::Channels;
use symphonia::core::codecs::audio::{AudioCodecId, AudioCodecParameters};
use symphonia::core::packet::Packet;
use symphonia::core::units::{Duration, Timestamp};

use crate::audio::block::{Block, Source};
use crate::audio::bytes::Lookahead;
use crate::audio::codec::Codec;
use crate::audio::notices::Notices;

/// The most that one block is made from, which bounds its memory at any rate and channel count.
const BLOCK_BYTES: usize = 256 << 10;

pub(in crate::audio) struct Layout {
    rate: u32,
    channels: usize,
    /// The smallest piece that can be decoded: one frame, or one ADPCM block.
    unit_bytes: usize,
    unit_frames: usize,
    /// `None` for little-endian 16-bit samples, which are common enough for a loop of their own.
    codec: Option<Codec>,
}

impl Layout {
    pub fn s16le(rate: u32, channels: usize) -> Self {
        Self { rate, channels, unit_bytes: 2 * channels, unit_frames: 1, codec: None }
    }

    pub fn coded(id: AudioCodecId, rate: u32, channels: usize, unit_bytes: usize, unit_frames: usize) -> Result<Self> {
        let mut layout = Self { rate, channels, unit_bytes, unit_frames, codec: None };
        layout.codec = Some(Codec::new(
            AudioCodecParameters::new()
                .for_codec(id)
                .with_sample_rate(rate)
                .with_channels(Channels::Discrete(channels as u16))
                .with_frames_per_block(unit_frames as u64)
                .with_max_frames_per_packet((layout.max_units() * unit_frames) as u64),
        )?);
        Ok(layout)
    }

    pub fn seconds(&self, bytes: u64) -> f64 {
        (bytes / self.unit_bytes as u64) as f64 * self.unit_frames as f64 / f64::from(self.rate)
    }

    /// An ADPCM unit that fails takes its block with it, so those go one at a time.
    fn max_units(&self) -> usize {
        if self.unit_frames > 1 { 1 } else { (BLOCK_BYTES / self.unit_bytes).min(self.rate as usize) }
    }

    /// Reads up to `limit` bytes. `None` when they, or the input, hold no whole unit.
    pub fn read(&mut self, reader: &mut Lookahead, limit: u64, notices: &mut Notices) -> Result<Option<Block>> {
        let max = limit.min((self.max_units() * self.unit_bytes) as u64) as usize;
        // From a pipe, take what has arrived.
        let least = if reader.remaining().is_some() { max } else { max.min(self.unit_bytes) };
        let bytes = reader.fill(least)?;
        let units = bytes.len().min(max) / self.unit_bytes;
        if units == 0 {
            return Ok(None);
        }
        let block = self.decode(&bytes[..units * self.unit_bytes], notices);
        reader.skip((units * self.unit_bytes) as u64)?;
        Ok(Some(block))
    }

    /// As [`Source::skip`], within `limit` bytes.
    pub fn skip(&self, reader: &mut Lookahead, limit: u64, seconds: f64) -> Result<f64> {
        let (start, unit) = (reader.position(), self.unit_bytes as u64);
        let units = (seconds * f64::from(self.rate)) as u64 / self.unit_frames as u64;
        reader.skip(units.min(limit / unit) * unit)?;
        Ok(self.seconds(reader.position() - start))
    }

    /// The first channel of all the whole units in `bytes`.
    pub fn decode_mono(&mut self, bytes: &[u8]) -> Vec<f32> {
        let pieces = bytes[..bytes.len() - bytes.len() % self.unit_bytes].chunks(self.max_units() * self.unit_bytes);
        pieces.flat_map(|piece| self.decode(piece, &mut Notices::default()).planes.swap_remove(0)).collect()
    }

    fn decode(&mut self, bytes: &[u8], notices: &mut Notices) -> Block {
        let frames = bytes.len() / self.unit_bytes * self.unit_frames;
        match &mut self.codec {
            Some(codec) => {
                let packet = Packet::new(0, Timestamp::ZERO, Duration::new(frames as u64), bytes);
                codec.decode(&packet, Some(frames), notices)
            }
            None => Block::new(self.rate, s16le_planes(bytes, self.channels)),
        }
    }
}

fn s16le_planes(bytes: &[u8], channels: usize) -> Vec<Vec<f32>> {
    let sample = |bytes: &[u8; 2]| f32::from(i16::from_le_bytes(*bytes)) / 32_768.0;
    let (samples, _) = bytes.as_chunks();
    if channels == 1 {
        return vec![samples.iter().map(sample).collect()];
    }
    (0..channels).map(|channel| samples.chunks_exact(channels).map(|frame| sample(&frame[channel])).collect()).collect()
}

/// One stretch of samples, of a stated length in bytes or up to the end of the input.
pub(in crate::audio) struct Samples {
    reader: Lookahead,
    layout: Layout,
    end: Option<u64>,
    expected_seconds: Option<f64>,
}

impl Samples {
    pub fn new(reader: Lookahead, layout: Layout, len: Option<u64>) -> Self {
        let expected_seconds = [len, reader.remaining()].into_iter().flatten().min().map(|len| layout.seconds(len));
        Self { end: len.map(|len| reader.position() + len), reader, layout, expected_seconds }
    }
}

impl Source for Samples {
    fn next_block(&mut self, notices: &mut Notices) -> Result<Option<Block>> {
        let left = self.end.map(|end| end - self.reader.position());
        let block = self.layout.read(&mut self.reader, left.unwrap_or(u64::MAX), notices)?;
        if block.is_none() && left.is_some_and(|left| self.layout.seconds(left) > 0.0) {
            notices.truncated();
        }
        Ok(block)
    }

    fn skip(&mut self, seconds: f64, _: &mut Notices) -> Result<f64> {
        let left = self.end.map_or(u64::MAX, |end| end - self.reader.position());
        self.layout.skip(&mut self.reader, left, seconds)
    }

    fn expected_seconds(&self) -> Option<f64> {
        self.expected_seconds
    }
}
