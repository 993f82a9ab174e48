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
    /// Each stream's decoder and channel count.
    streams: Vec<(OpusDecoder, usize)>,
    /// For each output channel, its index among all streams' channels. Any other index is silence.
    mapping: Vec<u8>,
    gain: f32,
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
            .map(|channels| Some((OpusDecoder::new(RATE as i32, channels).ok()?, channels)))
            .collect::<Option<_>>()?;
        Some(Self { streams, mapping, gain: 10f32.powf(f32::from(gain) / (20.0 * 256.0)) })
    }

    pub fn channels(&self) -> usize {
        self.mapping.len()
    }

    pub fn decode(&mut self, packet: &Packet) -> Option<Block> {
        let mut data = &packet.data[..];
        let mut decoded: Vec<Vec<f32>> = Vec::new();
        let last = self.streams.len().checked_sub(1)?;
        for (index, (decoder, channels)) in self.streams.iter_mut().enumerate() {
            let (toc, frames, len) = parse_packet(data, index != last).ok()?;
            let samples = samples_per_frame(toc, RATE as i32) as usize;
            let mut interleaved = vec![0.0; frames.len() * samples * *channels];
            for ((start, len), output) in frames.into_iter().zip(interleaved.chunks_mut(samples * *channels)) {
                let single_frame = [&[toc & !3], data.get(start..start + len)?].concat();
                decoder.decode(&single_frame, samples, output).ok()?;
            }
            interleaved
                .iter_mut()
                .for_each(|sample| *sample = if sample.abs() < FAINTEST { 0.0 } else { *sample * self.gain });
            let plane = |channel| interleaved.chunks_exact(*channels).map(|frame| frame[channel]).collect();
            decoded.extend((0..*channels).map(plane));
            data = data.get(len..)?;
        }
        let frames = decoded[0].len();
        if decoded.iter().any(|plane| plane.len() != frames) {
            return None;
        }
        let kept = frames.saturating_sub(packet.trim_end.get() as usize);
        let plane = |&index: &u8| decoded.get(usize::from(index)).map_or(vec![0.0; kept], |all| all[..kept].to_vec());
        Some(Block { rate: RATE, planes: self.mapping.iter().map(plane).collect(), time: None })
    }
}
