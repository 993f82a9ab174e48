//! Decodes the AAC that symphonia refuses as "too complex": HE-AAC, surround sound, and layouts that a stream spells out.

use rusty_aac::config::{self, StreamConfig, aot};
use rusty_aac::decode::Decoder;
use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::packet::Packet;

use crate::audio::block::Block;

/// Samples at the core's rate by which HE-AAC is late at the least: 2,048 in the encoder, and 481 in the decoder's
/// spectral band replication (SBR).
const HE_DELAY: f64 = 2_048.0 + 481.0;

pub(crate) struct Aac(Box<Decoder>);

impl Aac {
    /// `None` unless it is AAC-LC, or HE-AAC with that as its core.
    pub fn new(params: &AudioCodecParameters) -> Option<Self> {
        let config = match &params.extra_data {
            Some(stored) => config::parse(stored).ok()?,
            // The layouts are numbered by their channels, but 7.1 is number 7.
            None => StreamConfig::lc(aot::AAC_LC, params.sample_rate?, params.channels.as_ref()?.count().min(7) as u8),
        };
        let is_supported = config.object_type == aot::AAC_LC && config.channels() > 0;
        is_supported.then(|| Decoder::with_stream_config(config).ok())?.map(Box::new).map(Self)
    }

    /// The rate and the number of channels.
    pub fn shape(&self) -> (u32, usize) {
        (self.0.output_sample_rate(), self.0.stream_config().channels())
    }

    /// HE-AAC need not announce itself, so this is certain only once a packet has been decoded.
    pub fn has_sbr(&self) -> bool {
        self.0.stream_config().sbr || self.0.saw_sbr()
    }

    pub fn usual_delay(&self) -> f64 {
        if self.has_sbr() { HE_DELAY / f64::from(self.0.stream_config().sample_rate) } else { 0.0 }
    }

    pub fn decode(&mut self, packet: &Packet) -> Option<Block> {
        let audio = self.0.decode(&packet.data, None).ok().filter(|audio| audio.channels > 0)?;
        let channels = usize::from(audio.channels);
        let plane = |channel| audio.samples.chunks(channels).map(|frame| frame[channel]).collect();
        Some(Block::new(audio.sample_rate, (0..channels).map(plane).collect()))
    }
}
