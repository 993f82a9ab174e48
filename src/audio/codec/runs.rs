//! Decodes a track in runs of packets, which can go side by side.
//!
//! Each run gets a new decoder, which first passes over the packets before it to fill its overlaps and reservoirs. A
//! lone thread renews its decoder at the same places. Samples then never depend on the threads, even where a decoder
//! remembers more than any run-up restores, as with AAC's substituted noise.

use std::collections::VecDeque;
use std::sync::Mutex;

use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::codecs::audio::well_known::*;
use symphonia::core::packet::Packet;

use super::decoder::Decoder;
use crate::audio::block::Block;
use crate::pool::Pool;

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
const MAX_BYTES_AHEAD: usize = 64 << 20;

pub(super) struct Runs {
    pub decoder: Decoder,
    pub params: AudioCodecParameters,
    /// Packets until the open run ends.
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
        Self { decoder, params, left: FIRST_RUN_PACKETS, largest: (1, 1), plan: None, recent: Recent::default() }
    }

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

    /// What [`Self::decode`] would make of the next packets. None are taken within a run, or while no thread is free.
    pub fn decode_side_by_side(
        &mut self,
        pool: &Pool,
        next_packet: impl FnMut() -> Option<Packet> + Send,
    ) -> Vec<Option<Block>> {
        let Some(plan) = self.next_run().filter(|_| pool.batch_tasks() > 1) else { return Vec::new() };
        let packets = std::iter::from_fn(next_packet).fuse();
        let (supply, params) = (Mutex::new((packets, &mut self.recent, 0, 0)), &self.params);
        // One thread reads its packets while the others decode theirs, for FLAC's reader is a third of the work.
        let runs = pool.map(0..pool.batch_tasks(), |_| {
            let (order, run_up, packets) = {
                let (packets, recent, taken, bytes) = &mut *supply.lock().unwrap();
                let (run_up, mut run) = (recent.run_up(plan), Vec::new());
                while run.len() < plan.packets
                    && *bytes < MAX_BYTES_AHEAD
                    && let Some(packet) = packets.next()
                {
                    *bytes += packet.data.len();
                    recent.add(&packet, Some(plan));
                    run.push(packet);
                }
                *taken += 1;
                (*taken, run_up, run)
            };
            let mut decoder = (!packets.is_empty()).then(|| decoder_after(&run_up, params))?;
            Some((order, Vec::from_iter(packets.iter().map(|packet| decoder.decode(packet, params))), decoder))
        });
        let mut runs = Vec::from_iter(runs.into_iter().flatten());
        runs.sort_by_key(|&(order, ..)| order);
        let mut blocks = Vec::new();
        for (_, mut run, decoder) in runs {
            (self.decoder, self.left) = (decoder, plan.packets - run.len());
            blocks.append(&mut run);
        }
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
