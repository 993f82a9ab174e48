//! Decodes the packets of one track of a container into blocks with their times.

use anyhow::{Context, Result};
use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::codecs::audio::well_known::CODEC_ID_OPUS;
use symphonia::core::formats::Track;
use symphonia::core::packet::Packet;
use symphonia::core::units::TimeBase;

use super::edit_list::EditList;
use crate::audio::block::Block;
use crate::audio::codec::Codec;
use crate::audio::notices::Notices;

/// Timestamps that skip no more than this, in seconds, count as unbroken.
const MAX_ROUNDING: f64 = 0.01;

pub(crate) struct TrackDecoder {
    pub id: u32,
    pub codec: Codec,
    pub edits: EditList,
    /// Seconds in one unit of the packets' timestamps.
    pub tick: f64,
    next_timestamp: Option<i64>,
    /// Seconds of the encoder's delay that the container does not state. `None` before the first packet.
    unstated_delay: Option<f64>,
}

impl TrackDecoder {
    pub fn new(track: &Track) -> Result<Self> {
        let codec = Codec::new(audio_params(track).context("the track is not audio")?)?;
        let tick = track.time_base.map_or(1.0 / f64::from(codec.rate()), tick);
        Ok(Self { id: track.id, codec, edits: EditList::default(), tick, next_timestamp: None, unstated_delay: None })
    }

    /// Shows an Ogg stream from its timestamp `start`, at `shown_at` seconds.
    pub fn ogg(track: &Track, start: i64, shown_at: f64) -> Result<Self> {
        let mut decoder = Self::new(track)?;
        let is_opus = audio_params(track).is_some_and(|params| params.codec == CODEC_ID_OPUS);
        let pre_skip = track.delay.filter(|_| is_opus).unwrap_or(0);
        decoder.edits = EditList::shift((start.max(0) as f64 + f64::from(pre_skip)) * decoder.tick, shown_at);
        Ok(decoder)
    }

    /// Whether time is missing between the last packet decoded and this one.
    pub fn skips_to(&self, packet: &Packet) -> bool {
        let skipped = self.next_timestamp.map_or(0, |expected| packet.pts.get().saturating_sub(expected));
        skipped as f64 * self.tick > MAX_ROUNDING
    }

    /// Where the last packet decoded ends, in the track's own seconds.
    pub fn reached(&self) -> f64 {
        self.next_timestamp.unwrap_or(0) as f64 * self.tick
    }

    /// Where the packet ends on the timeline. `None` if that is not shown.
    pub fn shown_end(&self, packet: &Packet) -> Option<f64> {
        self.edits.shown(end_of(packet) as f64 * self.tick - self.unstated_delay.unwrap_or(0.0))
    }

    pub fn pass_over(&mut self, packet: &Packet) {
        self.next_timestamp = Some(end_of(packet));
    }

    /// `None` if the packet is not shown.
    pub fn decode(&mut self, packet: &Packet, notices: &mut Notices) -> Option<Block> {
        self.next_timestamp = Some(end_of(packet));
        let frames = (packet.dur.get() as f64 * self.tick * f64::from(self.codec.rate())).round() as usize;
        let mut block = self.codec.decode(packet, (frames > 0).then_some(frames), notices);
        let states_no_delay = packet.pts.get() == 0 && !self.edits.skips_start();
        let delay = *self.unstated_delay.get_or_insert(if states_no_delay { self.codec.usual_delay() } else { 0.0 });
        block.time = Some((packet.pts.get() as f64 + packet.trim_start.get() as f64) * self.tick - delay);
        self.edits.place(block)
    }
}

pub(crate) fn end_of(packet: &Packet) -> i64 {
    packet.pts.get().saturating_add_unsigned(packet.block_dur().get())
}

pub(crate) fn audio_params(track: &Track) -> Option<&AudioCodecParameters> {
    track.codec_params.as_ref()?.audio()
}

pub(crate) fn tick(base: TimeBase) -> f64 {
    f64::from(base.numer.get()) / f64::from(base.denom.get())
}
