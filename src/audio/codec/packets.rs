//! Turns one track's packets into blocks, with silence in place of a damaged packet.

use std::collections::VecDeque;

use anyhow::{Result, bail, ensure};
use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::codecs::audio::well_known::*;
use symphonia::core::packet::Packet;

use super::aac::Aac;
use super::decoder::Decoder;
use super::runs::Runs;
use crate::audio::block::{Block, Helpers, NeedsFfmpeg, check_channels, check_rate};
use crate::audio::notices::Notices;

/// Decoders allocate for the packet length that a header states, and a failed allocation cannot be caught.
const MAX_PACKET_FRAMES: u64 = 1 << 18;
/// HE-AAC doubles its core's rate, up to 48 kHz.
const HIGHEST_HE_AAC_CORE_RATE: u32 = 24_000;

pub(crate) struct Codec {
    runs: Runs,
    /// What the next packets decode to, if that was done before their turn.
    ahead: VecDeque<Option<Block>>,
    /// The shape of the last block, which silence then takes.
    rate: u32,
    channels: usize,
    frames: usize,
    any_decoded: bool,
    any_failed: bool,
}

impl Codec {
    pub fn new(params: &AudioCodecParameters) -> Result<Self> {
        // MP4 has 16 bits for a rate, so higher ones may read as zero until the codec's own header is seen.
        params.sample_rate.filter(|&rate| rate != 0).map(check_rate).transpose()?;
        params.channels.as_ref().map(|channels| check_channels(channels.count())).transpose()?;
        let frames = params.max_frames_per_packet.unwrap_or(0);
        ensure!(frames <= MAX_PACKET_FRAMES, "the header is damaged: it states packets of {frames} samples");
        let Some(decoder) = Decoder::new(params) else { bail!(NeedsFfmpeg(name(params))) };
        let (rate, channels) = decoder.shape();
        check_rate(rate)?;
        check_channels(channels)?;
        let (runs, ahead) = (Runs::new(decoder, params.clone()), VecDeque::new());
        Ok(Self { runs, ahead, rate, channels, frames: 0, any_decoded: false, any_failed: false })
    }

    /// The rate of the decoded audio, which is not always the one that the container declares.
    pub fn rate(&self) -> u32 {
        self.rate
    }

    /// Seconds by which the audio is late if the container states no delay. Known after the first packet.
    ///
    /// Only HE-AAC's is long enough to matter.
    pub fn usual_delay(&self) -> f64 {
        if let Decoder::Aac(aac) = &self.runs.decoder { aac.usual_delay() } else { 0.0 }
    }

    /// Silence in the shape of the last block.
    pub fn silence(&self, frames: usize) -> Block {
        Block::silence(self.rate, self.channels, frames.min(self.rate as usize))
    }

    pub fn is_pcm(&self) -> bool {
        (CODEC_ID_PCM_S32LE..=CODEC_ID_PCM_MULAW).contains(&self.runs.params.codec)
    }

    /// `frames` is the packet's length, where the container gives it.
    pub fn decode(&mut self, packet: &Packet, frames: Option<usize>, notices: &mut Notices) -> Block {
        self.take_decoded(frames, notices).unwrap_or_else(|| {
            let decoded = self.decode_as_he_aac(packet).or_else(|| self.runs.decode(packet));
            self.or_silence(decoded, frames, notices)
        })
    }

    /// Decodes the next packets side by side, if this is a good place. Their blocks are the next to be given.
    pub fn decode_ahead(&mut self, helpers: Helpers, next_packet: impl FnMut() -> Option<Packet>) {
        self.runs.decode_ahead(helpers, next_packet);
    }

    /// The next block, if it was decoded ahead.
    pub fn take_decoded(&mut self, frames: Option<usize>, notices: &mut Notices) -> Option<Block> {
        if self.ahead.is_empty() {
            self.ahead = self.runs.take_run().into();
        }
        self.ahead.pop_front().map(|decoded| self.or_silence(decoded, frames, notices))
    }

    fn or_silence(&mut self, decoded: Option<Block>, frames: Option<usize>, notices: &mut Notices) -> Block {
        if let Some(block) = decoded {
            (self.rate, self.channels, self.frames) = (block.rate, block.channels(), block.frames());
            self.any_decoded = true;
            return block;
        }
        self.any_failed = true;
        notices.damaged();
        self.silence(frames.unwrap_or(self.frames))
    }

    /// Switches decoders if the first packet shows unannounced HE-AAC, whose upper band symphonia would drop.
    fn decode_as_he_aac(&mut self, packet: &Packet) -> Option<Block> {
        let Runs { decoder: current, params, .. } = &mut self.runs;
        let may_be_core = params.codec == CODEC_ID_AAC && self.rate <= HIGHEST_HE_AAC_CORE_RATE;
        if self.any_decoded || !may_be_core || !matches!(current, Decoder::Symphonia(_)) {
            return None;
        }
        let mut decoder = Decoder::Aac(Aac::new(params)?);
        let block =
            decoder.decode(packet, params).filter(|_| matches!(&decoder, Decoder::Aac(aac) if aac.has_sbr()))?;
        *current = decoder;
        Some(block)
    }

    pub fn finish(&self) -> Result<()> {
        ensure!(
            self.any_decoded || !self.any_failed,
            "none of the audio could be decoded: it is damaged or encrypted, or needs ffmpeg"
        );
        Ok(())
    }
}

fn name(params: &AudioCodecParameters) -> String {
    let name = match params.codec {
        CODEC_ID_AAC => "this kind of AAC",
        CODEC_ID_AC3 => "AC-3",
        CODEC_ID_EAC3 => "E-AC-3",
        CODEC_ID_AC4 => "AC-4",
        CODEC_ID_DCA => "DTS",
        CODEC_ID_TRUEHD => "TrueHD",
        CODEC_ID_WMA => "WMA",
        CODEC_ID_WAVPACK => "WavPack",
        CODEC_ID_TTA => "True Audio",
        CODEC_ID_OPUS => "this kind of Opus",
        other => match symphonia::default::get_codecs().get_audio_decoder(other) {
            Some(known) => return format!("this kind of {}", known.codec.info.long_name),
            None => "this audio codec",
        },
    };
    name.to_owned()
}
