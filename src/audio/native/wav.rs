//! Reads WAV files (RIFF, RIFX, RF64), believing the data where a length is missing or wrong.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail, ensure};
use symphonia::core::codecs::audio::well_known::*;

use super::elementary::Elementary;
use super::pcm::Layout;
use crate::WarningCode;
use crate::audio::block::{Block, NeedsFfmpeg, Source, check_channels, check_rate};
use crate::audio::bytes::{Lookahead, array_at};
use crate::audio::notices::Notices;
use crate::audio::probe::{Format, probe, starts_run};

/// Programs that cannot seek back state about 2 GiB or 4 GiB, rounded down in their own ways.
const PLACEHOLDER_LENGTHS: [RangeInclusive<u64>; 2] = [0x7FFF_0000..=0x8000_0000, 0xFFFF_0000..=0xFFFF_FFFF];

const TAG_MPEG: [u16; 2] = [0x50, 0x55];
const TAG_EXTENSIBLE: u16 = 0xFFFE;

struct Wav {
    chunks: Chunks,
    layout: Layout,
    /// Bytes left of the current data chunk; `None` runs to the end of the input.
    left: Option<u64>,
    expected_seconds: Option<f64>,
}

/// Walks from one data chunk to the next. Joined files have several.
struct Chunks {
    reader: Lookahead,
    big_endian: bool,
    format: Option<WaveFormat>,
    rf64_data_len: Option<u64>,
}

#[derive(Clone, Copy)]
struct WaveFormat {
    tag: u16,
    channels: usize,
    rate: u32,
    block_align: usize,
    bits: usize,
    big_endian: bool,
}

pub(crate) fn open(reader: Lookahead) -> Result<Box<dyn Source>> {
    let mut chunks = Chunks { reader, big_endian: false, format: None, rf64_data_len: None };
    let len = chunks.next_data()?.context("the WAV header is damaged or cut short: no audio data follows it")?;
    let Some(format) = chunks.format else { bail!(NeedsFfmpeg("a WAV file without a leading format chunk".into())) };
    if TAG_MPEG.contains(&format.tag) {
        let found = starts_run(&mut chunks.reader, 0)? || probe(&mut chunks.reader, true)? == Some(Format::Elementary);
        ensure!(found, "the WAV header announces MPEG audio, but none follows");
        return Ok(Box::new(Elementary::open(chunks.reader)?));
    }
    let layout = format.layout()?;
    let left = chunks.believable(len)?;
    let bytes = [left, chunks.reader.remaining()].into_iter().flatten().min();
    Ok(Box::new(Wav { expected_seconds: bytes.map(|bytes| layout.seconds(bytes)), chunks, layout, left }))
}

impl Source for Wav {
    fn next_block(&mut self, notices: &mut Notices) -> Result<Option<Block>> {
        loop {
            let reader = &mut self.chunks.reader;
            let start = reader.position();
            if let Some(block) = self.layout.read(reader, self.left.unwrap_or(u64::MAX), notices)? {
                self.left = self.left.map(|left| left - (reader.position() - start));
                return Ok(Some(block));
            }
            let Some(left) = self.left else { return Ok(None) };
            if (reader.fill(0)?.len() as u64) < left && self.layout.seconds(left) > 0.0 {
                notices.truncated();
                return Ok(None);
            }
            if self.chunks.audio_continues_at(left as usize)? {
                notices.warn_once(
                    WarningCode::UnusualAudio,
                    "the WAV header states too short a length; the rest was read as audio too",
                );
                self.left = None;
                continue;
            }
            self.chunks.reader.skip(left)?;
            let Some((len, format)) = self.chunks.next_data()?.zip(self.chunks.format) else { return Ok(None) };
            self.layout = format.layout()?;
            self.left = self.chunks.believable(len)?;
        }
    }

    fn skip(&mut self, seconds: f64, _: &mut Notices) -> Result<f64> {
        let (start, reader) = (self.chunks.reader.position(), &mut self.chunks.reader);
        let skipped = self.layout.skip(reader, self.left.unwrap_or(u64::MAX), seconds)?;
        self.left = self.left.map(|left| left - (reader.position() - start));
        Ok(skipped)
    }

    fn expected_seconds(&self) -> Option<f64> {
        self.expected_seconds
    }
}

impl Chunks {
    /// Stops at the first sample, and returns the stated length.
    fn next_data(&mut self) -> Result<Option<u64>> {
        loop {
            // A chunk of odd length should be padded, but not every writer does so.
            if self.reader.peek_at(0)?.is_some_and(|[byte]| !is_name(&[byte]) || byte == b' ') {
                self.reader.skip(1)?;
                continue;
            }
            let Some((name, len)) = self.header_at(0)? else { return Ok(None) };
            if matches!(&name, b"RIFF" | b"RIFX" | b"RF64" | b"BW64") {
                (self.big_endian, self.rf64_data_len) = (&name == b"RIFX", None);
                self.reader.skip(12)?;
                continue;
            }
            self.reader.skip(8)?;
            match &name {
                b"data" => return Ok(Some(self.rf64_data_len.filter(|_| len == u64::from(u32::MAX)).unwrap_or(len))),
                b"ds64" => self.rf64_data_len = self.reader.peek_at(8)?.map(u64::from_le_bytes),
                b"fmt " => self.format = WaveFormat::parse(self.reader.peek(len.min(40) as usize)?, self.big_endian),
                _ => {}
            }
            self.reader.skip(len)?;
        }
    }

    fn header_at(&mut self, offset: usize) -> Result<Option<([u8; 4], u64)>> {
        let number = if self.big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        let len = self.reader.peek_at(offset + 4)?.map(number).map(u64::from);
        Ok(self.reader.peek_at(offset)?.zip(len))
    }

    /// `None` if the stated length of the data that begins here only stands in for an unknown one.
    fn believable(&mut self, len: u64) -> Result<Option<u64>> {
        let is_placeholder = match len {
            0 => self.audio_continues_at(0)?,
            _ => len >= i64::MAX as u64 || PLACEHOLDER_LENGTHS.iter().any(|range| range.contains(&len)),
        };
        Ok((!is_placeholder).then_some(len))
    }

    /// Whether what follows a data chunk's stated end is neither another chunk, a tag, nor the end of the input.
    fn audio_continues_at(&mut self, offset: usize) -> Result<bool> {
        let max = self.reader.remaining().unwrap_or(1 << 24);
        for padding in 0..2 {
            let Some((name, len)) = self.header_at(offset + padding)? else { return Ok(false) };
            let is_known = matches!(&name, b"RIFF" | b"RF64" | b"LIST" | b"APET" | [b'I', b'D', b'3', _])
                || name.starts_with(b"TAG");
            if is_known || (is_name(&name) && len <= max) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn is_name(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b" _".contains(byte))
}

impl WaveFormat {
    fn parse(bytes: &[u8], big_endian: bool) -> Option<Self> {
        let short = |at| array_at(bytes, at).map(if big_endian { u16::from_be_bytes } else { u16::from_le_bytes });
        let long = |at| array_at(bytes, at).map(if big_endian { u32::from_be_bytes } else { u32::from_le_bytes });
        Some(Self {
            tag: if short(0)? == TAG_EXTENSIBLE { short(24)? } else { short(0)? },
            channels: short(2)?.into(),
            rate: long(4)?,
            block_align: short(12)?.into(),
            bits: short(14).unwrap_or(8).into(),
            big_endian,
        })
    }

    fn layout(self) -> Result<Layout> {
        let Self { tag, channels, rate, block_align, bits, big_endian } = self;
        check_rate(rate)?;
        check_channels(channels)?;
        // 24-bit samples may lie in four bytes. Otherwise the block size, which writers often get wrong, is ignored.
        let width = if bits == 24 && block_align == 4 * channels { 4 } else { bits.div_ceil(8) };
        let adpcm = |id, header_bytes: usize, header_frames: usize| {
            let body = block_align.checked_sub(header_bytes * channels).context("the ADPCM block size is too small")?;
            Layout::coded(id, rate, channels, block_align, body * 2 / channels + header_frames)
        };
        let (little, big) = match (tag, width) {
            (1, 1) => (CODEC_ID_PCM_U8, CODEC_ID_PCM_U8),
            (1, 2) if !big_endian => return Ok(Layout::s16le(rate, channels)),
            (1, 2) => (CODEC_ID_PCM_S16LE, CODEC_ID_PCM_S16BE),
            (1, 3) => (CODEC_ID_PCM_S24LE, CODEC_ID_PCM_S24BE),
            (1, 4) => (CODEC_ID_PCM_S32LE, CODEC_ID_PCM_S32BE),
            (3, 4) => (CODEC_ID_PCM_F32LE, CODEC_ID_PCM_F32BE),
            (3, 8) => (CODEC_ID_PCM_F64LE, CODEC_ID_PCM_F64BE),
            (6, 1) => (CODEC_ID_PCM_ALAW, CODEC_ID_PCM_ALAW),
            (7, 1) => (CODEC_ID_PCM_MULAW, CODEC_ID_PCM_MULAW),
            (2, _) if bits == 4 => return adpcm(CODEC_ID_ADPCM_MS, 7, 2),
            (0x11, _) if bits == 4 => return adpcm(CODEC_ID_ADPCM_IMA_WAV, 4, 1),
            (1 | 3, _) => bail!(NeedsFfmpeg(format!("{bits}-bit PCM"))),
            (0x31, _) => bail!(NeedsFfmpeg("GSM 6.10".into())),
            (0x45 | 0x64, _) => bail!(NeedsFfmpeg("G.726".into())),
            (0x65 | 0x28F, _) => bail!(NeedsFfmpeg("G.722".into())),
            _ => bail!(NeedsFfmpeg(format!("WAV codec {tag:#06x}"))),
        };
        Layout::coded(if big_endian { big } else { little }, rate, channels, width * channels, 1)
    }
}
