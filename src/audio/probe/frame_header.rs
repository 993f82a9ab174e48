//! Parses the header that opens each frame of MPEG audio (MP1, MP2, MP3) and of ADTS (AAC).

use std::io;

use symphonia::core::codecs::audio::AudioCodecId;
use symphonia::core::codecs::audio::well_known::{CODEC_ID_AAC, CODEC_ID_MP1, CODEC_ID_MP2, CODEC_ID_MP3};

use crate::audio::bytes::Lookahead;

/// Enough like frames in a row to rule out chance.
const RUN_FRAMES: usize = 4;

/// What a decoder is built for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FrameFormat {
    pub codec: AudioCodecId,
    pub rate: u32,
    pub channels: usize,
    pub samples: usize,
    /// False for the kinds of AAC that only ffmpeg decodes.
    pub built_in: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct FrameHeader {
    pub format: FrameFormat,
    /// The whole frame, in bytes.
    pub len: usize,
    /// Where the decoder's packet begins: MPEG decoders read the header too.
    pub packet_start: usize,
}

impl FrameHeader {
    pub fn peek(reader: &mut Lookahead, offset: usize) -> io::Result<Option<Self>> {
        Ok(reader.peek_at(offset)?.and_then(Self::parse))
    }

    pub fn parse(bytes: [u8; 7]) -> Option<Self> {
        match bytes {
            [0xFF, second, ..] if second & 0xF6 == 0xF0 => Self::adts(bytes),
            [0xFF, 0xE0..=0xFF, ..] => Self::mpeg(bytes),
            _ => None,
        }
    }

    fn adts(bytes: [u8; 7]) -> Option<Self> {
        const RATES: [u32; 13] =
            [96_000, 88_200, 64_000, 48_000, 44_100, 32_000, 24_000, 22_050, 16_000, 12_000, 11_025, 8_000, 7_350];
        let bits = bytes.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let field = |start: u32, width: u32| (bits >> (56 - start - width) & ((1 << width) - 1)) as usize;
        let (has_crc, low_complexity, layout, blocks) =
            (field(15, 1) == 0, field(16, 2) == 1, field(23, 3), field(54, 2) + 1);
        let format = FrameFormat {
            codec: CODEC_ID_AAC,
            rate: *RATES.get(field(18, 4))?,
            channels: if layout == 7 { 8 } else { layout },
            samples: 1024 * blocks,
            built_in: low_complexity && blocks == 1 && layout > 0,
        };
        let (len, packet_start) = (field(30, 13), if has_crc { 9 } else { 7 });
        (len > packet_start).then_some(Self { format, len, packet_start })
    }

    fn mpeg(bytes: [u8; 7]) -> Option<Self> {
        let rate_divisor = [Some(4), None, Some(2), Some(1)][usize::from(bytes[1] >> 3 & 3)]?;
        let rate = [44_100, 48_000, 32_000].get(usize::from(bytes[2] >> 2 & 3))? / rate_divisor;
        let (layer, is_mpeg1) = (4 - (bytes[1] >> 1 & 3), rate_divisor == 1);
        let (codec, samples, kilobits): (_, usize, [usize; 14]) = match (layer, is_mpeg1) {
            (1, true) => (CODEC_ID_MP1, 384, [32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448]),
            (1, false) => (CODEC_ID_MP1, 384, [32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256]),
            (2, true) => (CODEC_ID_MP2, 1152, [32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384]),
            (2, false) => (CODEC_ID_MP2, 1152, [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160]),
            (3, true) => (CODEC_ID_MP3, 1152, [32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320]),
            (3, false) => (CODEC_ID_MP3, 576, [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160]),
            _ => return None,
        };
        let bytes_per_second = kilobits.get(usize::from(bytes[2] >> 4).checked_sub(1)?)? * 125;
        let slot = if layer == 1 { 4 } else { 1 };
        let slots = samples * bytes_per_second / rate as usize / slot + usize::from(bytes[2] >> 1 & 1);
        let channels = if bytes[3] >> 6 == 3 { 1 } else { 2 };
        let format = FrameFormat { codec, rate, channels, samples, built_in: true };
        Some(Self { format, len: slots * slot, packet_start: 0 })
    }
}

/// Whether real frames begin at `offset`, and not just bytes that look like a header.
pub(crate) fn starts_run(reader: &mut Lookahead, offset: usize) -> io::Result<bool> {
    let Some(first) = FrameHeader::peek(reader, offset)? else { return Ok(false) };
    let mut next = offset + first.len;
    for _ in 1..RUN_FRAMES {
        match FrameHeader::peek(reader, next)? {
            Some(header) if header.format == first.format => next += header.len,
            _ => return Ok(offset == 0 && reader.fill(next + 1)?.len() == next),
        }
    }
    Ok(true)
}
