//! Reads the header of AIFF and AIFF-C files, including those written to a pipe, which state no lengths.

use anyhow::{Context, Result, bail};
use symphonia::core::codecs::audio::well_known::*;

use super::pcm::{Layout, Samples};
use crate::audio::block::{NeedsFfmpeg, check_channels, check_rate};
use crate::audio::bytes::{Lookahead, array_at};

const CUT_SHORT: &str = "the AIFF header is damaged or cut short";
/// sox states a little under 2 GiB when it cannot seek back.
const PLACEHOLDER_LENGTHS: std::ops::RangeInclusive<u64> = 0x7EFF_0000..=0x7F01_0000;

pub(in crate::audio) fn open(mut reader: Lookahead) -> Result<Samples> {
    let is_compressed = reader.peek_at(8)? == Some(*b"AIFC");
    reader.skip(12)?;
    let mut layout = None;
    loop {
        let (name, len) = reader.peek_at::<4>(0)?.zip(reader.peek_at(4)?).context(CUT_SHORT)?;
        let len = u64::from(u32::from_be_bytes(len));
        reader.skip(8)?;
        if &name == b"COMM" {
            layout = Some(parse_common(reader.peek(if is_compressed { 22 } else { 18 })?)?);
        } else if &name == b"SSND" {
            let Some(layout) = layout else { bail!(NeedsFfmpeg("an AIFF file with its format at the end".into())) };
            let start = 8 + u64::from(u32::from_be_bytes(reader.peek_at(0)?.context(CUT_SHORT)?));
            reader.skip(start)?;
            let stated = len.checked_sub(start).filter(|_| !PLACEHOLDER_LENGTHS.contains(&len));
            return Ok(Samples::new(reader, layout, stated));
        }
        reader.skip(len.next_multiple_of(2))?;
    }
}

fn parse_common(common: &[u8]) -> Result<Layout> {
    let short = |offset| array_at(common, offset).map(u16::from_be_bytes).context(CUT_SHORT);
    let (channels, width) = (usize::from(short(0)?), usize::from(short(6)?).div_ceil(8));
    // An 80-bit float, whose mantissa has its leading one in the top bit.
    let mantissa = u64::from_be_bytes(array_at(common, 10).context(CUT_SHORT)?);
    let rate = (mantissa as f64 * 2f64.powi(i32::from(short(8)?) - 16_383 - 63)).round() as u32;
    check_rate(rate)?;
    check_channels(channels)?;
    let compression = array_at::<4>(common, 18).unwrap_or(*b"NONE");
    let (id, width) = match (&compression.map(|letter| letter.to_ascii_lowercase()), width) {
        (b"none" | b"twos" | b"sowt", 1) => (CODEC_ID_PCM_S8, 1),
        (b"none" | b"twos", 2) => (CODEC_ID_PCM_S16BE, 2),
        (b"none" | b"twos", 3) | (b"in24", _) => (CODEC_ID_PCM_S24BE, 3),
        (b"none" | b"twos", 4) | (b"in32", _) => (CODEC_ID_PCM_S32BE, 4),
        (b"sowt", 2) => return Ok(Layout::s16le(rate, channels)),
        (b"sowt", 3) => (CODEC_ID_PCM_S24LE, 3),
        (b"sowt", 4) => (CODEC_ID_PCM_S32LE, 4),
        (b"raw ", 1) => (CODEC_ID_PCM_U8, 1),
        (b"fl32", _) => (CODEC_ID_PCM_F32BE, 4),
        (b"fl64", _) => (CODEC_ID_PCM_F64BE, 8),
        (b"alaw", _) => (CODEC_ID_PCM_ALAW, 1),
        (b"ulaw", _) => (CODEC_ID_PCM_MULAW, 1),
        _ => bail!(NeedsFfmpeg(format!("the codec '{}'", compression.escape_ascii()))),
    };
    Layout::coded(id, rate, channels, width * channels, 1)
}
