//! Reads MP3, MP2 and AAC frames that have no container.
//!
//! symphonia 0.6.1's `MpaReader` trims whatever follows its estimate of the length (`next_packet` in
//! symphonia-bundle-mp3). Its readers also miss changes of rate, and pass over damage without keeping time.

use anyhow::{Context, Result, bail};
use symphonia::core::audio::Channels;
use symphonia::core::codecs::audio::AudioCodecParameters;

use super::frames::{Frames, InfoFrame};
use crate::audio::block::{Block, Helpers, NeedsFfmpeg, Source};
use crate::audio::bytes::Lookahead;
use crate::audio::codec::Codec;
use crate::audio::notices::Notices;
use crate::audio::probe::{FrameFormat, FrameHeader};

pub(crate) struct Elementary {
    frames: Frames,
    codec: Codec,
    expected_seconds: Option<f64>,
    /// Frames that damage took, still to be replaced by silence.
    lost_frames: u64,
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
            frames: Frames { reader, format, info: InfoFrame::default(), count: 0, mean_len: header.len as f64 },
            codec: codec_for(format)?,
            expected_seconds: frames.map(|frames| frames * format.samples as f64 / f64::from(format.rate)),
            lost_frames: 0,
        })
    }

    /// In samples. HE-AAC yields twice as many as its headers say.
    fn decoded_frame_len(&self) -> usize {
        self.frames.format.samples * self.codec.rate() as usize / self.frames.format.rate as usize
    }
}

impl Source for Elementary {
    fn next_block(&mut self, notices: &mut Notices) -> Result<Option<Block>> {
        if let Some(block) = self.codec.take_decoded(Some(self.decoded_frame_len()), notices) {
            return Ok(Some(block));
        }
        let mut ends_within_a_frame = false;
        loop {
            if self.lost_frames > 0 {
                self.lost_frames -= 1;
                self.frames.count += 1;
                return Ok(Some(self.codec.silence(self.decoded_frame_len())));
            }
            let Some((header, junk)) = self.frames.find()? else { break };
            let frame = self.frames.reader.peek(header.len)?;
            if frame.len() < header.len {
                ends_within_a_frame = true;
                break;
            }
            if let Some(info) = InfoFrame::parse(frame, header.format) {
                (self.frames.info, self.frames.count) = (info, 0);
                self.frames.reader.skip(header.len as u64)?;
                continue;
            }
            self.lost_frames = (junk as f64 / self.frames.mean_len).round() as u64;
            if self.lost_frames > 0 {
                notices.damaged();
                continue;
            }
            if header.format != self.frames.format {
                self.codec = codec_for(header.format)?;
            }
            let packet = self.frames.take(header)?;
            let mut block = self.codec.decode(&packet, Some(self.decoded_frame_len()), notices);
            block.time = Some((self.frames.count - 1) as f64 * block.seconds());
            block.keep(self.codec.usual_delay()..f64::INFINITY);
            return Ok(Some(Block { time: None, ..block }));
        }
        self.codec.finish()?;
        // Encoders disagree on whether the info frame counts itself.
        if ends_within_a_frame || self.frames.info.frames.is_some_and(|frames| self.frames.count + 1 < frames) {
            notices.truncated();
        }
        Ok(None)
    }

    /// Bare frames carry no times, so only counting them keeps the timeline exact.
    fn skip(&mut self, seconds: f64, _: &mut Notices) -> Result<f64> {
        let (frame_seconds, mut count) = (self.frames.format.samples as f64 / f64::from(self.frames.format.rate), 0);
        while (count + 1) as f64 * frame_seconds <= seconds
            && self.lost_frames == 0
            && self.frames.count as f64 * frame_seconds >= self.codec.usual_delay()
            && let Some(header) = self.frames.peek_plain()?
        {
            self.frames.pass(header)?;
            count += 1;
        }
        Ok(count as f64 * frame_seconds)
    }

    /// A read that fails is tried again in its turn.
    fn read_ahead(&mut self, helpers: Helpers) {
        if self.lost_frames == 0 {
            let frames = &mut self.frames;
            self.codec.decode_ahead(helpers, || frames.peek_plain().ok()?.and_then(|header| frames.take(header).ok()));
        }
    }

    fn expected_seconds(&self) -> Option<f64> {
        self.expected_seconds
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
