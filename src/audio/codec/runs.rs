//! Decodes a track in runs of packets, which can go side by side.
//!
//! Each run gets a new decoder, which first passes over the packets before it to fill its overlaps and reservoirs. A
//! lone thread renews its decoder at the same places. Samples then never depend on the threads, even where a decoder
//! remembers more than any run-up restores, as with AAC's substituted noise.

use std::collections::VecDeque;

use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::codecs::audio::well_known::*;
use symphonia::core::packet::Packet;

use super::decoder::Decoder;
use crate::audio::block::{Block, Helpers};
use crate::audio::signal::Premix;
use crate::pool::Spawned;

/// The first run shows how large the track's blocks are.
const FIRST_RUN_PACKETS: usize = 128;
/// Over all channels: 3 s of stereo, or 1 MB.
const RUN_SAMPLES: usize = 1 << 18;
/// A run is at least this many times its run-up.
const RUN_UPS_IN_A_RUN: usize = 10;
/// Opus predicts each band's energy from the frames before. After 0.32 s, a wrong start is 90 dB down.
const OPUS_RUN_UP_FRAMES: usize = 15_360;
/// How far back an MP3 frame's data can begin, and the most of a frame that is not such data.
const MP3_RESERVOIR_BYTES: usize = 511;
const MP3_OVERHEAD_BYTES: usize = 38;
/// Bounds on what is held, whatever sizes a damaged container gives its packets.
const MAX_RECENT_PACKETS: usize = 128;
const MAX_RECENT_PACKET: usize = 64 << 10;
const MAX_RUN_BYTES: usize = 4 << 20;

pub(super) struct Runs {
    pub decoder: Decoder,
    pub params: AudioCodecParameters,
    /// The runs that other threads decode, each with its decoder afterwards.
    ahead: VecDeque<Spawned<(Vec<Option<Block>>, Decoder)>>,
    /// Packets until the last of those ends, or else the open run.
    left: usize,
    /// The frames and channels of the largest block so far.
    largest: (usize, usize),
    plan: Option<Plan>,
    recent: Recent,
}

#[derive(Clone, Copy)]
struct Plan {
    packets: usize,
    /// The packets before a run that must be decoded rightly, and the bytes before those that they may draw on.
    run_up: usize,
    reservoir: usize,
}

#[derive(Default)]
struct Recent(VecDeque<Packet>);

impl Runs {
    pub fn new(decoder: Decoder, params: AudioCodecParameters) -> Self {
        let (ahead, recent) = Default::default();
        Self { decoder, params, ahead, left: FIRST_RUN_PACKETS, largest: (1, 1), plan: None, recent }
    }

    /// No run may be ahead.
    pub fn decode(&mut self, packet: &Packet) -> Option<Block> {
        if let Some(plan) = self.next_run() {
            (self.decoder, self.left) = (decoder_after(&self.recent.run_up(plan), &self.params), plan.packets);
        }
        self.left = self.left.saturating_sub(1);
        self.recent.add(packet, self.plan);
        let block = self.decoder.decode(packet, &self.params)?;
        self.largest = self.largest.max((block.frames(), block.planes.len()));
        Some(block)
    }

    /// Starts on the next runs, until each free thread has one. No packet is taken within a run.
    pub fn decode_ahead(
        &mut self,
        Helpers { pool, may_mix }: Helpers,
        mut next_packet: impl FnMut() -> Option<Packet>,
    ) {
        while let threads @ 2.. = pool.batch_tasks()
            && self.ahead.len() < threads
            && let Some(plan) = self.next_run()
            && let Some(first) = next_packet()
        {
            let (run_up, params, mut bytes) = (self.recent.run_up(plan), self.params.clone(), first.data.len());
            let later = std::iter::from_fn(|| {
                (bytes < MAX_RUN_BYTES).then(&mut next_packet)?.inspect(|packet| bytes += packet.data.len())
            });
            let packets = Vec::from_iter([first].into_iter().chain(later).take(plan.packets));
            packets.iter().for_each(|packet| self.recent.add(packet, Some(plan)));
            self.left = plan.packets - packets.len();
            self.ahead.push_back(pool.spawn(move || {
                let (mut decoder, mut premix) = (decoder_after(&run_up, &params), Premix::default());
                let blocks = packets.iter().map(|packet| decoder.decode(packet, &params));
                (Vec::from_iter(blocks.map(|block| if may_mix { premix.apply(block) } else { block })), decoder)
            }));
        }
    }

    /// What [`Self::decode`] would have made of the first run that is ahead, if any is.
    pub fn take_run(&mut self) -> Vec<Option<Block>> {
        let Some((blocks, decoder)) = self.ahead.pop_front().map(Spawned::join) else { return Vec::new() };
        self.decoder = decoder;
        blocks
    }

    /// `None` unless the next packet starts a run. Other codecs are cheap, or like HE-AAC rely on rare headers.
    fn next_run(&mut self) -> Option<Plan> {
        if self.left > 0 || matches!(self.decoder, Decoder::Aac(_)) {
            return None;
        }
        let (frames, channels) = self.largest;
        let (run_up, reservoir) = match self.params.codec {
            CODEC_ID_FLAC | CODEC_ID_ALAC => (0, 0),
            CODEC_ID_AAC | CODEC_ID_VORBIS => (2, 0),
            CODEC_ID_MP1 | CODEC_ID_MP2 | CODEC_ID_MP3 => (2, MP3_RESERVOIR_BYTES),
            CODEC_ID_OPUS => (OPUS_RUN_UP_FRAMES.div_ceil(frames).min(MAX_RECENT_PACKETS), 0),
            _ => {
                self.plan = Some(Plan { packets: usize::MAX, run_up: 0, reservoir: 0 });
                self.left = usize::MAX;
                return None;
            }
        };
        let packets = RUN_SAMPLES.div_ceil((frames * channels).max(256)).max(RUN_UPS_IN_A_RUN * run_up);
        Some(*self.plan.get_or_insert(Plan { packets, run_up, reservoir }))
    }
}

fn decoder_after(run_up: &[Packet], params: &AudioCodecParameters) -> Decoder {
    let mut decoder = Decoder::new(params).expect("the first run's decoder was made from the same parameters");
    run_up.iter().for_each(|packet| drop(decoder.decode(packet, params)));
    decoder
}

impl Recent {
    fn add(&mut self, packet: &Packet, plan: Option<Plan>) {
        if plan.is_some_and(|plan| plan.run_up == 0) || packet.data.len() > MAX_RECENT_PACKET {
            return;
        }
        if self.0.len() == MAX_RECENT_PACKETS {
            self.0.pop_front();
        }
        self.0.push_back(packet.clone());
    }

    fn run_up(&self, plan: Plan) -> Vec<Packet> {
        let (mut first, mut bytes) = (self.0.len().saturating_sub(plan.run_up), 0);
        while first > 0 && bytes < plan.reservoir {
            first -= 1;
            bytes += self.0[first].data.len().saturating_sub(MP3_OVERHEAD_BYTES);
        }
        self.0.range(first..).cloned().collect()
    }
}
