//! Decodes Opus packets of one or several streams (RFC 7845, section 5.1).

use rusty_opus::OpusDecoder;
use rusty_opus::repacketizer::{parse_packet, samples_per_frame};
use symphonia::core::packet::Packet;

use crate::audio::block::Block;
use crate::audio::bytes::array_at;

pub(crate) const RATE: u32 = 48_000;
/// Opus decodes silence as about 1e-30, whose products are subnormal and make every later stage several times slower.
const FAINTEST: f32 = 1e-12;

/// For three to eight channels: where each channel of WAV's order lies in Vorbis's, which Opus uses.
const WAV_ORDER: [&[usize]; 6] = [
    &[0, 2, 1],
    &[0, 1, 2, 3],
    &[0, 2, 1, 3, 4],
    &[0, 2, 1, 5, 3, 4],
    &[0, 2, 1, 6, 5, 3, 4],
    &[0, 2, 1, 7, 5, 6, 3, 4],
];

/// Splits multistream packets itself: rusty-opus's `OpusMSDecoder` reads their length bytes as audio.
pub(crate) struct Opus {
    streams: Vec<Stream>,
    /// For each output channel, its index among all streams' channels. Any other index is silence.
    mapping: Vec<u8>,
    gain: f32,
}

struct Stream {
    decoder: OpusDecoder,
    channels: usize,
    /// Of the last packet, interleaved.
    samples: Vec<f32>,
}

impl Opus {
    /// `None` if `head`, the identification header, is malformed or needs an ambisonic matrix.
    pub fn new(head: &[u8]) -> Option<Self> {
        let [version, channels] = array_at(head, 8)?;
        // MP4 stores the header as version 0, in its own byte order.
        let gain = if version == 0 { i16::from_be_bytes } else { i16::from_le_bytes }(array_at(head, 16)?);
        let family = *head.get(18)?;
        let ([streams, stereo_streams], mut mapping) = match (family, channels) {
            (0, 1 | 2) => ([1, channels - 1], (0..channels).collect()),
            (1 | 2 | 255, _) => (array_at(head, 19)?, head.get(21..21 + usize::from(channels))?.to_vec()),
            _ => return None,
        };
        if let (1, 3..=8) = (family, channels) {
            mapping = WAV_ORDER[usize::from(channels - 3)].iter().map(|&channel| mapping[channel]).collect();
        }
        let streams = (0..streams)
            .map(|stream| if stream < stereo_streams { 2 } else { 1 })
            .map(|channels| {
                Some(Stream { decoder: OpusDecoder::new(RATE as i32, channels).ok()?, channels, samples: Vec::new() })
            })
            .collect::<Option<_>>()?;
        Some(Self { streams, mapping, gain: 10f32.powf(f32::from(gain) / (20.0 * 256.0)) })
    }

    pub fn channels(&self) -> usize {
        self.mapping.len()
    }

    pub fn decode(&mut self, packet: &Packet) -> Option<Block> {
        let mut data = &packet.data[..];
        let last = self.streams.len().checked_sub(1)?;
        for (index, stream) in self.streams.iter_mut().enumerate() {
            data = stream.decode(data, index != last)?;
        }
        let frames = self.streams[0].frames();
        if self.streams.iter().any(|stream| stream.frames() != frames) {
            return None;
        }
        let kept = frames.saturating_sub(packet.trim_end.get() as usize);
        let planes = self.mapping.iter().map(|&index| self.plane(index.into(), kept)).collect();
        Some(Block::new(RATE, planes))
    }

    fn plane(&self, index: usize, frames: usize) -> Vec<f32> {
        let mut all = self.streams.iter().flat_map(|stream| (0..stream.channels).map(move |channel| (stream, channel)));
        let scaled = |sample: f32| if sample.abs() < FAINTEST { 0.0 } else { sample * self.gain };
        // A stride that is a constant lets the loop vectorise.
        match all.nth(index) {
            Some((Stream { channels: 2, samples, .. }, channel)) => {
                samples.as_chunks::<2>().0[..frames].iter().map(|pair| scaled(pair[channel % 2])).collect()
            }
            Some((mono, _)) => mono.samples[..frames].iter().copied().map(scaled).collect(),
            None => vec![0.0; frames],
        }
    }
}

impl Stream {
    /// Decodes the packet at the start of `data`, and gives what follows it.
    fn decode<'a>(&mut self, data: &'a [u8], is_self_delimited: bool) -> Option<&'a [u8]> {
        let (toc, frames, len) = parse_packet(data, is_self_delimited).ok()?;
        let frame_size = samples_per_frame(toc, RATE as i32) as usize;
        self.samples.clear();
        self.samples.resize(frames.len() * frame_size * self.channels, 0.0);
        for ((start, len), output) in frames.into_iter().zip(self.samples.chunks_mut(frame_size * self.channels)) {
            let single_frame = [&[toc & !3], data.get(start..start + len)?].concat();
            self.decoder.decode(&single_frame, frame_size, output).ok()?;
        }
        data.get(len..)
    }

    fn frames(&self) -> usize {
        self.samples.len() / self.channels
    }
}
