//! Turns one track's packets into blocks, with silence in place of a damaged packet.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, bail, ensure};
use symphonia::core::codecs::audio::well_known::*;
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::{Error, Result as SymphoniaResult};
use symphonia::core::packet::Packet;

use super::aac::Aac;
use super::opus::{self, Opus};
use crate::audio::block::{Block, NeedsFfmpeg, check_channels, check_rate};
use crate::audio::bytes::array_at;
use crate::audio::notices::Notices;
use crate::audio::probe::FrameHeader;

/// Decoders allocate for the packet length that a header states, and a failed allocation cannot be caught.
const LONGEST_PACKET_FRAMES: u64 = 1 << 18;
/// HE-AAC doubles its core's rate, up to 48 kHz.
const HIGHEST_HE_AAC_CORE_RATE: u32 = 24_000;

pub(crate) struct Codec {
    decoder: Decoder,
    params: AudioCodecParameters,
    /// The shape of the last block, which silence then takes.
    rate: u32,
    channels: usize,
    frames: usize,
    any_decoded: bool,
    any_failed: bool,
}

enum Decoder {
    Symphonia(Box<dyn AudioDecoder>),
    Opus(Opus),
    Aac(Aac),
}

impl Codec {
    pub fn new(params: &AudioCodecParameters) -> Result<Self> {
        // MP4 has 16 bits for a rate, so higher ones may read as zero until the codec's own header is seen.
        params.sample_rate.filter(|&rate| rate != 0).map(check_rate).transpose()?;
        params.channels.as_ref().map(|channels| check_channels(channels.count())).transpose()?;
        let frames = params.max_frames_per_packet.unwrap_or(0);
        ensure!(frames <= LONGEST_PACKET_FRAMES, "the header is damaged: it states packets of {frames} samples");
        let Some(decoder) = Decoder::new(params) else { bail!(NeedsFfmpeg(name(params))) };
        let (rate, channels) = decoder.shape();
        check_rate(rate)?;
        check_channels(channels)?;
        Ok(Self { decoder, params: params.clone(), rate, channels, frames: 0, any_decoded: false, any_failed: false })
    }

    /// The rate of the decoded audio, which is not always the one that the container declares.
    pub fn rate(&self) -> u32 {
        self.rate
    }

    /// Seconds by which the audio is late if the container states no delay. Known after the first packet.
    ///
    /// Only HE-AAC's is long enough to matter.
    pub fn usual_delay(&self) -> f64 {
        if let Decoder::Aac(aac) = &self.decoder { aac.usual_delay() } else { 0.0 }
    }

    /// Silence in the shape of the last block.
    pub fn silence(&self, frames: usize) -> Block {
        Block::silence(self.rate, self.channels, frames.min(self.rate as usize))
    }

    pub fn is_pcm(&self) -> bool {
        (CODEC_ID_PCM_S32LE..=CODEC_ID_PCM_MULAW).contains(&self.params.codec)
    }

    /// `frames` is the packet's length, where the container gives it.
    pub fn decode(&mut self, packet: &Packet, frames: Option<usize>, notices: &mut Notices) -> Block {
        let decoded = self.decode_as_he_aac(packet).or_else(|| self.decoder.decode(packet));
        let decoded = decoded.or_else(|| self.decode_afresh(packet));
        if let Some(block) = decoded {
            (self.rate, self.channels, self.frames) = (block.rate, block.planes.len(), block.frames());
            self.any_decoded = true;
            return block;
        }
        self.any_failed = true;
        notices.damaged();
        self.silence(frames.unwrap_or(self.frames))
    }

    /// Switches decoders if the first packet shows unannounced HE-AAC, whose upper band symphonia would drop.
    fn decode_as_he_aac(&mut self, packet: &Packet) -> Option<Block> {
        let may_be_core = self.params.codec == CODEC_ID_AAC && self.rate <= HIGHEST_HE_AAC_CORE_RATE;
        if self.any_decoded || !may_be_core || !matches!(self.decoder, Decoder::Symphonia(_)) {
            return None;
        }
        let mut decoder = Decoder::Aac(Aac::new(&self.params)?);
        let block = decoder.decode(packet).filter(|_| matches!(&decoder, Decoder::Aac(aac) if aac.has_sbr()))?;
        self.decoder = decoder;
        Some(block)
    }

    /// symphonia's `MpaDecoder` refuses a frame whose rate or channels differ from its first, or whose layer differs
    /// from the one that it was made for. MP4 has one code for all layers, which symphonia takes for MP3.
    fn decode_afresh(&mut self, packet: &Packet) -> Option<Block> {
        if !matches!(self.params.codec, CODEC_ID_MP1 | CODEC_ID_MP2 | CODEC_ID_MP3) {
            return None;
        }
        let header = FrameHeader::parse(array_at(&packet.data, 0)?)?;
        let mut decoder = Decoder::new(self.params.clone().for_codec(header.format.codec))?;
        let block = decoder.decode(packet)?;
        self.decoder = decoder;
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

impl Decoder {
    fn new(params: &AudioCodecParameters) -> Option<Self> {
        if params.codec == CODEC_ID_OPUS {
            return Opus::new(params.extra_data.as_deref()?).map(Self::Opus);
        }
        let options = AudioDecoderOptions::default();
        match guarded(|| symphonia::default::get_codecs().make_audio_decoder(params, &options)) {
            Err(_) if params.codec == CODEC_ID_AAC => Aac::new(params).map(Self::Aac),
            made => made.ok().map(Self::Symphonia),
        }
    }

    fn shape(&self) -> (u32, usize) {
        match self {
            Self::Opus(opus) => (opus::RATE, opus.channels()),
            Self::Aac(aac) => aac.shape(),
            Self::Symphonia(decoder) => {
                let (params, buffer) = (decoder.codec_params(), decoder.last_decoded());
                match buffer.num_planes() {
                    0 => (params.sample_rate.unwrap_or(0), params.channels.as_ref().map_or(1, |layout| layout.count())),
                    channels => (buffer.spec().rate(), channels),
                }
            }
        }
    }

    fn decode(&mut self, packet: &Packet) -> Option<Block> {
        let decode = || match self {
            Self::Opus(opus) => opus.decode(packet).ok_or(Error::DecodeError("invalid Opus packet")),
            Self::Aac(aac) => aac.decode(packet).ok_or(Error::DecodeError("invalid AAC packet")),
            Self::Symphonia(decoder) => decoder.decode(packet).map(|buffer| {
                let mut planes = Vec::new();
                buffer.copy_to_vecs_planar(&mut planes);
                Block { rate: buffer.spec().rate(), planes, time: None }
            }),
        };
        guarded(decode).ok()
    }
}

/// Makes an error of a parser's panic, so that one bad file cannot end a batch or a server.
pub(crate) fn guarded<T>(parse: impl FnOnce() -> SymphoniaResult<T>) -> SymphoniaResult<T> {
    catch_unwind(AssertUnwindSafe(parse)).unwrap_or(Err(Error::DecodeError("inconsistent data")))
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
