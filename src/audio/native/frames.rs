//! Finds and counts bare MP3, MP2 and AAC frames, and knows which of their samples the encoder added.

use anyhow::Result;
use symphonia::core::codecs::audio::well_known::CODEC_ID_MP3;
use symphonia::core::packet::Packet;
use symphonia::core::units::{Duration, Timestamp};

use crate::audio::bytes::{Lookahead, array_at};
use crate::audio::probe::{FrameFormat, FrameHeader, skip_id3v2, starts_run};

/// Samples by which every MP3 decoder's filter bank lags.
const DECODER_DELAY: u64 = 529;
/// Bare frames carry no times, so the time lost to damage is judged by the size of about this many before it.
const RECENT_FRAMES: u64 = 8;

pub(super) struct Frames {
    pub reader: Lookahead,
    pub format: FrameFormat,
    /// Joined files each bring their own.
    pub info: InfoFrame,
    /// Frames since `info`.
    pub count: u64,
    pub mean_len: f64,
}

/// What an encoder's Xing, Info or VBRI frame says. That frame holds no audio.
#[derive(Clone, Copy, Default)]
pub(super) struct InfoFrame {
    pub frames: Option<u64>,
    delay: u64,
    padding: u64,
}

impl Frames {
    /// Moves to the next frame, and counts the bytes on the way that belong to no tag.
    pub fn find(&mut self) -> Result<Option<(FrameHeader, u64)>> {
        let mut junk = 0;
        while self.reader.peek_at::<1>(0)?.is_some() {
            if let Some(header) = FrameHeader::peek(&mut self.reader, 0)?
                && header.format.built_in
                && ((junk == 0 && header.format == self.format) || starts_run(&mut self.reader, 0)?)
            {
                return Ok(Some((header, junk)));
            }
            if junk == 0 && self.reader.peek(3)? == b"TAG" {
                self.reader.skip(128)?;
            } else if !skip_id3v2(&mut self.reader)? {
                self.reader.skip(1)?;
                junk += 1;
            }
        }
        Ok(None)
    }

    /// Takes the frame that the reader stands at, which is whole.
    pub fn take(&mut self, header: FrameHeader) -> Result<Packet> {
        let (samples, frame) = (Duration::new(header.format.samples as u64), self.reader.peek(header.len)?);
        let mut packet = Packet::new(0, Timestamp::ZERO, samples, &frame[header.packet_start..]);
        self.format = header.format;
        self.trim(&mut packet);
        self.pass(header).map(|()| packet)
    }

    pub fn pass(&mut self, header: FrameHeader) -> Result<()> {
        self.count += 1;
        self.mean_len += (header.len as f64 - self.mean_len) / self.count.min(RECENT_FRAMES) as f64;
        Ok(self.reader.skip(header.len as u64)?)
    }

    /// The next frame, unless there is anything unusual about it: damage, a joined file, or samples to trim.
    pub fn peek_plain(&mut self) -> Result<Option<FrameHeader>> {
        let (samples, InfoFrame { frames, delay, padding }) = (self.format.samples as u64, self.info);
        let is_padded = |frames: u64| self.count < frames && (self.count + 1) * samples + padding > frames * samples;
        if self.count * samples < delay || frames.is_some_and(is_padded) {
            return Ok(None);
        }
        let Some(header) = FrameHeader::peek(&mut self.reader, 0)? else { return Ok(None) };
        let frame = self.reader.peek(header.len)?;
        let is_audio = header.format == self.format && InfoFrame::parse(frame, header.format).is_none();
        Ok((is_audio && frame.len() == header.len).then_some(header))
    }

    /// Marks the encoder's delay and padding. Frames beyond the stated count are kept whole.
    fn trim(&self, packet: &mut Packet) {
        let samples = self.format.samples as u64;
        let start = self.count * samples;
        packet.trim_start = self.info.delay.saturating_sub(start).min(samples).into();
        if let Some(frames) = self.info.frames.filter(|&frames| self.count < frames) {
            let end = (frames * samples).saturating_sub(self.info.padding);
            packet.trim_end = (start + samples).saturating_sub(end).min(samples).into();
        }
    }
}

impl InfoFrame {
    pub fn parse(frame: &[u8], format: FrameFormat) -> Option<Self> {
        if format.codec != CODEC_ID_MP3 {
            return None;
        }
        let word = |offset| array_at(frame, offset).map(u32::from_be_bytes).map(u64::from);
        if array_at(frame, 36) == Some(*b"VBRI") {
            return Some(Self { frames: word(50), ..Self::default() });
        }
        let after_side_info = match (format.samples, format.channels) {
            (1152, 2) => 36,
            (576, 1) => 13,
            _ => 21,
        };
        if !matches!(&array_at(frame, after_side_info)?, b"Xing" | b"Info") {
            return None;
        }
        let flags = word(after_side_info + 4)?;
        let frames = word(after_side_info + 8).filter(|&frames| flags & 1 != 0 && frames > 0);
        // Frame count, byte count, seek table and quality: each is there if its flag is set.
        let fields = [4, 4, 100, 4].into_iter().enumerate().filter(|(bit, _)| flags >> bit & 1 != 0);
        let encoder = after_side_info + 8 + fields.map(|(_, len)| len).sum::<usize>();
        Some(match (array_at(frame, encoder).as_ref(), word(encoder + 20)) {
            (Some(b"LAME" | b"Lavf" | b"Lavc"), Some(gaps)) => Self {
                frames,
                delay: (gaps >> 12 & 0xFFF) + DECODER_DELAY,
                padding: (gaps & 0xFFF).saturating_sub(DECODER_DELAY),
            },
            _ => Self { frames, ..Self::default() },
        })
    }
}
