//! Resamples blocks, places them on the media's timeline and cuts them into chunks.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;

use super::resample::{Resampler, SAMPLE_RATE};
use crate::audio::block::Block;
use crate::pool::Pool;

const CHUNK_SAMPLES: usize = SAMPLE_RATE as usize;
/// Timestamps are rounded, and recorders stamp packets as they arrive. A lag below this, in seconds, is not a gap.
const JITTER: f64 = 0.05;
/// A shorter gap is filled with silence, so that a dropped packet does not split a sentence.
const REAL_GAP: f64 = 0.5;
/// A later timestamp, in seconds, is a date or damage. This is about a year.
const LATEST: f64 = 3.2e7;

/// At most a second of unbroken audio.
pub(crate) struct Chunk {
    /// The first sample's index on the media's timeline: the previous chunk's end, or later after a gap.
    pub start: u64,
    /// One unless channels are split, and as many in every chunk. Equal lengths; finite, nominally within ±1.
    pub channels: Vec<Vec<f32>>,
}

#[derive(Default)]
pub(crate) struct Timeline {
    /// A block that starts after a gap, kept until the next one bears out its time.
    held: Option<Block>,
    /// Whether audio was lost before the next block, so that even a small lag is a gap.
    pub after_loss: bool,
    /// With these threads, output comes later and more at a time.
    pub pool: Option<Arc<Pool>>,
    run: Option<Run>,
    /// Output not yet in a chunk, for each channel, and where it starts.
    pending: Vec<Vec<f32>>,
    pending_start: u64,
    ready: VecDeque<Chunk>,
}

/// Audio at one rate without a gap. Counting its frames keeps time exact at any length.
struct Run {
    rate: u32,
    start: u64,
    frames: u64,
    resamplers: Vec<Resampler>,
}

impl Timeline {
    /// Every block must have as many channels as the first.
    pub fn push(&mut self, mut block: Block) -> Result<()> {
        if self.run.is_none() {
            block.keep(0.0..f64::INFINITY);
        }
        if block.frames() == 0 {
            return Ok(());
        }
        // Audio is never moved back, so one false time would delay everything after it.
        if let Some(mut held) = self.held.take() {
            held.time = held.time.filter(|&time| block.time.is_none_or(|next| next > time - JITTER));
            self.place(&held)?;
        }
        if self.gap_before(&block) >= REAL_GAP {
            self.held = Some(block);
            return Ok(());
        }
        self.place(&block)
    }

    /// Negative for a block that claims an earlier time. That one simply follows the block before.
    fn gap_before(&self, block: &Block) -> f64 {
        block.time.filter(|&time| time < LATEST).map_or(0.0, |time| time - self.seconds())
    }

    fn place(&mut self, block: &Block) -> Result<()> {
        self.pending.resize(block.planes.len(), Vec::new());
        let gap = self.gap_before(block);
        let exact = std::mem::take(&mut self.after_loss) || self.run.is_none();
        if gap >= REAL_GAP {
            self.end_run();
            self.pending_start += (gap * f64::from(SAMPLE_RATE)).round() as u64;
        } else if gap > if exact { 0.0 } else { JITTER } {
            let frames = (gap * f64::from(block.rate)).round() as usize;
            self.append(&Block::silence(block.rate, block.planes.len(), frames))?;
        }
        self.append(block)
    }

    fn append(&mut self, block: &Block) -> Result<()> {
        if self.run.as_ref().is_some_and(|run| run.rate != block.rate) {
            self.end_run();
        }
        let run = match &mut self.run {
            Some(run) => run,
            None => self.run.insert(Run {
                rate: block.rate,
                start: self.pending_start,
                frames: 0,
                resamplers: block.planes.iter().map(|_| Resampler::new(block.rate)).collect::<Result<_>>()?,
            }),
        };
        for ((resampler, plane), output) in run.resamplers.iter_mut().zip(&block.planes).zip(&mut self.pending) {
            match &self.pool {
                Some(pool) => resampler.push_ahead(plane, output, pool),
                None => resampler.push(plane, output),
            }
        }
        run.frames += block.frames() as u64;
        self.release_first(self.pending_len() / CHUNK_SAMPLES * CHUNK_SAMPLES);
        Ok(())
    }

    /// Whether audio has begun, with none held back.
    pub fn is_running(&self) -> bool {
        self.run.is_some() && self.held.is_none()
    }

    /// Leaves a gap, as if this much had been pushed.
    pub fn skip(&mut self, seconds: f64) -> Result<()> {
        let end = self.seconds() + seconds;
        self.finish()?;
        self.pending_start = self.pending_start.max((end * f64::from(SAMPLE_RATE)).round() as u64);
        Ok(())
    }

    /// Where the audio pushed so far ends.
    pub fn seconds(&self) -> f64 {
        let seconds = |samples: u64, rate: u32| samples as f64 / f64::from(rate);
        match &self.run {
            Some(run) => seconds(run.start, SAMPLE_RATE) + seconds(run.frames, run.rate),
            None => seconds(self.pending_start, SAMPLE_RATE),
        }
    }

    /// Makes chunks of the pending output, however little there is.
    pub fn release(&mut self) {
        self.release_first(self.pending_len());
    }

    fn release_first(&mut self, len: usize) {
        for first in (0..len).step_by(CHUNK_SAMPLES) {
            let channels = self.pending.iter().map(|samples| samples[first..len.min(first + CHUNK_SAMPLES)].to_vec());
            self.ready.push_back(Chunk { start: self.pending_start + first as u64, channels: channels.collect() });
        }
        self.pending.iter_mut().for_each(|samples| drop(samples.drain(..len)));
        self.pending_start += len as u64;
    }

    /// Releases everything.
    pub fn finish(&mut self) -> Result<()> {
        if let Some(held) = self.held.take() {
            self.place(&held)?;
        }
        self.end_run();
        Ok(())
    }

    fn end_run(&mut self) {
        let resamplers = self.run.take().into_iter().flat_map(|run| run.resamplers);
        for (mut resampler, output) in resamplers.zip(&mut self.pending) {
            resampler.finish(output);
        }
        self.release();
    }

    pub fn pop(&mut self) -> Option<Chunk> {
        self.ready.pop_front()
    }

    /// Threads finish the channels at different times.
    fn pending_len(&self) -> usize {
        self.pending.iter().map(Vec::len).min().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The start and length of each chunk that blocks of 0.1 s at these times give.
    fn chunks(times: &[f64]) -> Vec<(u64, usize)> {
        let mut timeline = Timeline::default();
        for &time in times {
            timeline.push(Block { time: Some(time), ..Block::silence(8_000, 1, 800) }).unwrap();
        }
        timeline.finish().unwrap();
        std::iter::from_fn(|| timeline.pop()).map(|chunk| (chunk.start, chunk.channels[0].len())).collect()
    }

    #[test]
    fn jitter_is_ignored_a_dropout_is_filled_and_a_pause_is_a_gap() {
        assert_eq!(chunks(&[0.0, 0.13, 0.17, 0.3]), [(0, 6_400)]);
        assert_eq!(chunks(&[0.0, 0.3]), [(0, 6_400)]);
        assert_eq!(chunks(&[0.0, 2.0, 2.1]), [(0, 1_600), (32_000, 3_200)]);
    }

    #[test]
    fn audio_before_zero_is_dropped() {
        assert_eq!(chunks(&[-0.125, -0.025, 0.075]), [(0, 2_800)]);
    }

    #[test]
    fn split_channels_stay_in_step_however_busy_the_threads_are() {
        let pool = Arc::new(Pool::new(2));
        let planes = [1, 2].map(|seed| Vec::from_iter(crate::testing::noise(seed).take(4_410)));
        let run = |mut timeline: Timeline| {
            for index in 0..600 {
                let _others = (index % 37 < 5).then(|| [pool.claim_slot(), pool.claim_slot()]);
                timeline.push(Block::new(44_100, planes.to_vec())).unwrap();
            }
            timeline.finish().unwrap();
            Vec::from_iter(std::iter::from_fn(|| timeline.pop()).map(|chunk| (chunk.start, chunk.channels)))
        };
        assert!(run(Timeline { pool: Some(pool.clone()), ..Timeline::default() }) == run(Timeline::default()));
    }

    #[test]
    fn one_false_time_moves_nothing() {
        assert_eq!(chunks(&[0.0, 30.0, 0.2, 0.0, 1e18]), [(0, 8_000)]);
    }

    #[test]
    fn times_are_exact_after_a_hundred_hours() {
        assert_eq!(chunks(&[360_000.001, 360_000.101]), [(5_760_000_016, 3_200)]);
    }
}
