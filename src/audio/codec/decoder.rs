//! One decoder of any of the three crates.

use std::panic::{AssertUnwindSafe, catch_unwind};

use symphonia::core::codecs::audio::well_known::*;
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::{Error, Result as SymphoniaResult};
use symphonia::core::packet::Packet;

use super::aac::Aac;
use super::opus::{self, Opus};
use crate::audio::block::Block;
use crate::audio::bytes::array_at;
use crate::audio::probe::FrameHeader;

pub(super) enum Decoder {
    Symphonia(Box<dyn AudioDecoder>),
    Opus(Opus),
    Aac(Aac),
}

impl Decoder {
    pub fn new(params: &AudioCodecParameters) -> Option<Self> {
        if params.codec == CODEC_ID_OPUS {
            return Opus::new(params.extra_data.as_deref()?).map(Self::Opus);
        }
        let options = AudioDecoderOptions::default();
        match guarded(|| symphonia::default::get_codecs().make_audio_decoder(params, &options)) {
            Err(_) if params.codec == CODEC_ID_AAC => Aac::new(params).map(Self::Aac),
            made => made.ok().map(Self::Symphonia),
        }
    }

    pub fn shape(&self) -> (u32, usize) {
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

    /// `None` for a damaged packet. `params` are those that the decoder was made from.
    pub fn decode(&mut self, packet: &Packet, params: &AudioCodecParameters) -> Option<Block> {
        self.decode_as_before(packet).or_else(|| self.decode_afresh(packet, params))
    }

    /// symphonia's `MpaDecoder` refuses a frame whose rate or channels differ from its first, or whose layer differs
    /// from the one that it was made for. MP4 has one code for all layers, which symphonia takes for MP3.
    fn decode_afresh(&mut self, packet: &Packet, params: &AudioCodecParameters) -> Option<Block> {
        if !matches!(params.codec, CODEC_ID_MP1 | CODEC_ID_MP2 | CODEC_ID_MP3) {
            return None;
        }
        let header = FrameHeader::parse(array_at(&packet.data, 0)?)?;
        let mut decoder = Self::new(params.clone().for_codec(header.format.codec))?;
        let block = decoder.decode_as_before(packet)?;
        *self = decoder;
        Some(block)
    }

    fn decode_as_before(&mut self, packet: &Packet) -> Option<Block> {
        let decode = || match self {
            Self::Opus(opus) => opus.decode(packet).ok_or(Error::DecodeError("invalid Opus packet")),
            Self::Aac(aac) => aac.decode(packet).ok_or(Error::DecodeError("invalid AAC packet")),
            Self::Symphonia(decoder) => decoder.decode(packet).map(|buffer| {
                let mut planes = Vec::new();
                buffer.copy_to_vecs_planar(&mut planes);
                Block::new(buffer.spec().rate(), planes)
            }),
        };
        guarded(decode).ok()
    }
}

/// Makes an error of a parser's panic, so that one bad file cannot end a batch or a server.
pub(crate) fn guarded<T>(parse: impl FnOnce() -> SymphoniaResult<T>) -> SymphoniaResult<T> {
    catch_unwind(AssertUnwindSafe(parse)).unwrap_or(Err(Error::DecodeError("inconsistent data")))
}
