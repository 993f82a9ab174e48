//! Decodes the AAC-LC that symphonia refuses: surround sound, and layouts that a stream spells out.

use rusty_aac::config::{self, StreamConfig, aot};
use rusty_aac::decode::Decoder;
use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::packet::Packet;

use crate::audio::block::Block;

pub(crate) struct Aac(Box<Decoder>);

impl Aac {
    /// `None` unless it is plain AAC-LC.
    pub fn new(params: &AudioCodecParameters) -> Option<Self> {
        let config = match &params.extra_data {
            Some(stored) => config::parse(stored).ok()?,
            // The layouts are numbered by their channels, but 7.1 is number 7.
            None => StreamConfig::lc(aot::AAC_LC, params.sample_rate?, params.channels.as_ref()?.count().min(7) as u8),
        };
        let is_plain = config.object_type == aot::AAC_LC && !config.sbr && config.channels() > 0;
        is_plain.then(|| Decoder::with_stream_config(config).ok())?.map(Box::new).map(Self)
    }

    /// The rate and the number of channels.
    pub fn shape(&self) -> (u32, usize) {
        (self.0.output_sample_rate(), self.0.stream_config().channels())
    }

    pub fn decode(&mut self, packet: &Packet) -> Option<Block> {
        let audio = self.0.decode(&packet.data, None).ok().filter(|audio| audio.channels > 0)?;
        let channels = usize::from(audio.channels);
        let plane = |channel| audio.samples.chunks(channels).map(|frame| frame[channel]).collect();
        Some(Block { rate: audio.sample_rate, planes: (0..channels).map(plane).collect(), time: None })
    }
}
