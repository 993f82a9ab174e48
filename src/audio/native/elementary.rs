//! Reads MP3, MP2 and AAC frames that have no container.
//!
//! symphonia 0.6.1's `MpaReader` trims whatever follows its estimate of the length (`next_packet` in
//! symphonia-bundle-mp3). Its readers also miss changes of rate, and pass over damage without keeping time.

use anyhow::{Context, Result, bail};
use symphonia::core::audio::Channels;
use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::codecs::audio::well_known::CODEC_ID_MP3;
use symphonia::core::packet::Packet;
use symphonia::core::units::{Duration, Timestamp};

use crate::audio::block::{Block, NeedsFfmpeg, Source};
use crate::audio::bytes::{Lookahead, array_at};
use crate::audio::codec::Codec;
use crate::audio::notices::Notices;
use crate::audio::probe::{FrameFormat, FrameHeader, skip_id3v2, starts_run};

/// Samples by which every MP3 decoder's filter bank lags.
const DECODER_DELAY: u64 = 529;
/// Bare frames carry no times, so the time lost to damage is judged by the size of about this many before it.
const RECENT_FRAMES: u64 = 8;

pub(crate) struct Elementary {
    reader: Lookahead,
    format: FrameFormat,
    codec: Codec,
    expected_seconds: Option<f64>,
    /// Joined files each bring their own.
    info: InfoFrame,
    /// Frames since `info`.
    frames: u64,
    mean_frame_len: f64,
    /// Frames that damage took, still to be replaced by silence.
    lost_frames: u64,
}

/// What an encoder's Xing, Info or VBRI frame says. That frame holds no audio.
#[derive(Clone, Copy, Default)]
struct InfoFrame {
    frames: Option<u64>,
    delay: u64,
    padding: u64,
}

impl Elementary {
    /// `reader` stands at the first frame.
    pub fn open(mut reader: Lookahead) -> Result<Self> {
        let header = FrameHeader::peek(&mut reader, 0)?.context("no audio frames were found")?;
        let format = header.format;
        if !format.built_in {
            bail!(NeedsFfmpeg("this kind of AAC".into()));
        }
        let stated_frames = InfoFrame::parse(reader.peek(header.len)?, format).and_then(|info| info.frames);
        let frames = match (stated_frames, reader.remaining()) {
            (Some(frames), _) => Some(frames as f64),
            (None, Some(bytes)) => Some(bytes as f64 / opening_frame_len(&mut reader)?),
            (None, None) => None,
        };
        Ok(Self {
            reader,
            format,
            codec: codec_for(format)?,
            expected_seconds: frames.map(|frames| frames * format.samples as f64 / f64::from(format.rate)),
            info: InfoFrame::default(),
            frames: 0,
            mean_frame_len: header.len as f64,
            lost_frames: 0,
        })
    }

    /// Moves to the next frame, and counts the bytes on the way that belong to no tag.
    fn find_frame(&mut self) -> Result<Option<(FrameHeader, u64)>> {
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

    fn count_frame(&mut self, len: usize) {
        self.frames += 1;
        self.mean_frame_len += (len as f64 - self.mean_frame_len) / self.frames.min(RECENT_FRAMES) as f64;
    }

    /// In samples. HE-AAC yields twice as many as its headers say.
    fn decoded_frame_len(&self) -> usize {
        self.format.samples * self.codec.rate() as usize / self.format.rate as usize
    }

    /// Marks the encoder's delay and padding. Frames beyond the stated count are kept whole.
    fn trim(&self, packet: &mut Packet) {
        let samples = self.format.samples as u64;
        let start = self.frames * samples;
        packet.trim_start = self.info.delay.saturating_sub(start).min(samples).into();
        if let Some(frames) = self.info.frames.filter(|&frames| self.frames < frames) {
            let end = (frames * samples).saturating_sub(self.info.padding);
            packet.trim_end = (start + samples).saturating_sub(end).min(samples).into();
        }
    }
}

impl Source for Elementary {
    fn next_block(&mut self, notices: &mut Notices) -> Result<Option<Block>> {
        loop {
            if self.lost_frames > 0 {
                self.lost_frames -= 1;
                self.frames += 1;
                return Ok(Some(self.codec.silence(self.decoded_frame_len())));
            }
            let Some((header, junk)) = self.find_frame()? else { break };
            let frame = self.reader.peek(header.len)?;
            if frame.len() < header.len {
                break;
            }
            if let Some(info) = InfoFrame::parse(frame, header.format) {
                (self.info, self.frames) = (info, 0);
                self.reader.skip(header.len as u64)?;
                continue;
            }
            self.lost_frames = (junk as f64 / self.mean_frame_len).round() as u64;
            if self.lost_frames > 0 {
                notices.damaged();
                continue;
            }
            let samples = Duration::new(header.format.samples as u64);
            let mut packet = Packet::new(0, Timestamp::ZERO, samples, &frame[header.packet_start..]);
            self.reader.skip(header.len as u64)?;
            if header.format != self.format {
                (self.format, self.codec) = (header.format, codec_for(header.format)?);
            }
            self.trim(&mut packet);
            self.count_frame(header.len);
            let mut block = self.codec.decode(&packet, Some(self.decoded_frame_len()), notices);
            block.time = Some((self.frames - 1) as f64 * block.seconds());
            block.keep(self.codec.usual_delay()..f64::INFINITY);
            return Ok(Some(Block { time: None, ..block }));
        }
        self.codec.finish()?;
        // Encoders disagree on whether the info frame counts itself.
        if self.info.frames.is_some_and(|frames| self.frames + 1 < frames) {
            notices.truncated();
        }
        Ok(None)
    }

    /// Bare frames carry no times, so only counting them keeps the timeline exact.
    fn skip(&mut self, seconds: f64, _: &mut Notices) -> Result<f64> {
        let (samples, mut count) = (self.format.samples as u64, 0);
        let frame_seconds = samples as f64 / f64::from(self.format.rate);
        // Anything unusual is left to `next_block`: damage, a joined file, and the frames that are trimmed.
        let is_whole = |frame: u64, info: InfoFrame| {
            let is_padded = |frames: u64| frame < frames && (frame + 1) * samples + info.padding > frames * samples;
            frame * samples >= info.delay && !info.frames.is_some_and(is_padded)
        };
        while (count + 1) as f64 * frame_seconds <= seconds
            && self.lost_frames == 0
            && is_whole(self.frames, self.info)
            && self.frames as f64 * frame_seconds >= self.codec.usual_delay()
            && let Some(header) = FrameHeader::peek(&mut self.reader, 0)?.filter(|header| header.format == self.format)
            && let frame = self.reader.peek(header.len)?
            && frame.len() == header.len
            && InfoFrame::parse(frame, header.format).is_none()
        {
            self.reader.skip(header.len as u64)?;
            self.count_frame(header.len);
            count += 1;
        }
        Ok(count as f64 * frame_seconds)
    }

    fn expected_seconds(&self) -> Option<f64> {
        self.expected_seconds
    }
}

impl InfoFrame {
    fn parse(frame: &[u8], format: FrameFormat) -> Option<Self> {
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

/// The mean over the first seconds, in bytes.
fn opening_frame_len(reader: &mut Lookahead) -> Result<f64> {
    let (mut frames, mut bytes) = (0, 0);
    while frames < 200
        && let Some(header) = FrameHeader::peek(reader, bytes)?
    {
        frames += 1;
        bytes += header.len;
    }
    Ok(bytes as f64 / f64::from(frames))
}

fn codec_for(format: FrameFormat) -> Result<Codec> {
    let layout = Channels::Discrete(format.channels as u16);
    Codec::new(AudioCodecParameters::new().for_codec(format.codec).with_sample_rate(format.rate).with_channels(layout))
}
