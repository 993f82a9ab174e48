//! What every reader yields, and the limits on its shape.

use std::ops::{Range, RangeInclusive};

use anyhow::{Result, ensure};

use super::notices::Notices;
use crate::pool::Pool;

const RATES: RangeInclusive<u32> = 4_000..=768_000;
const CHANNELS: RangeInclusive<usize> = 1..=64;

/// A reader of one audio track.
pub(super) trait Source: Send {
    /// Waits for no more input than the block needs. A block may be empty.
    fn next_block(&mut self, notices: &mut Notices) -> Result<Option<Block>>;

    /// Passes over at most this many seconds without decoding them, and gives how many. None is always right.
    fn skip(&mut self, _seconds: f64, _notices: &mut Notices) -> Result<f64> {
        Ok(0.0)
    }

    /// Starts on the next blocks with other threads. It may wait for input, and `skip` must not follow it.
    fn read_ahead(&mut self, _helpers: Helpers) {}

    /// The length that the header states or implies.
    fn expected_seconds(&self) -> Option<f64>;

    /// The length that the container vouches for, asked after the last block. It is never a guess from the bit rate.
    fn stated_seconds(&self) -> Option<f64> {
        None
    }
}

/// The threads that decode ahead.
#[derive(Clone, Copy)]
pub(super) struct Helpers<'a> {
    pub pool: &'a Pool,
    /// Whether only the mean of the channels is wanted, which they may then take.
    pub may_mix: bool,
}

/// Decoded audio at the media's own rate.
pub(super) struct Block {
    pub rate: u32,
    /// One for each channel, of equal lengths.
    pub planes: Vec<Vec<f32>>,
    /// Seconds on the media's timeline; `None` follows the previous block.
    pub time: Option<f64>,
    /// Set if the one plane is already the mean of the media's channels.
    pub mix: Option<Mix>,
}

/// What the mean of a block's channels leaves untold.
#[derive(Clone, Copy)]
pub(super) struct Mix {
    pub channels: usize,
    /// The energy of the channels' sum, and the sum of their energies.
    pub sum_energy: f32,
    pub channel_energy: f32,
}

impl Block {
    pub fn new(rate: u32, planes: Vec<Vec<f32>>) -> Self {
        Self { rate, planes, time: None, mix: None }
    }

    pub fn silence(rate: u32, channels: usize, frames: usize) -> Self {
        Self::new(rate, vec![vec![0.0; frames]; channels])
    }

    /// Of the media.
    pub fn channels(&self) -> usize {
        self.mix.map_or(self.planes.len(), |mix| mix.channels)
    }

    pub fn frames(&self) -> usize {
        self.planes.first().map_or(0, Vec::len)
    }

    pub fn seconds(&self) -> f64 {
        self.frames() as f64 / f64::from(self.rate)
    }

    /// Drops what lies outside `span`, in seconds. A block without a time is kept whole.
    pub fn keep(&mut self, span: Range<f64>) {
        let Some(time) = self.time else { return };
        let rate = f64::from(self.rate);
        let frame_at = |seconds: f64| ((seconds - time) * rate).round() as usize;
        let end = frame_at(span.end).min(self.frames());
        let start = frame_at(span.start).min(end);
        for plane in &mut self.planes {
            plane.truncate(end);
            plane.drain(..start);
        }
        self.time = Some(time + start as f64 / rate);
    }
}

/// The error of a reader that met something which ffmpeg may still decode. It names that thing.
#[derive(Debug, thiserror::Error)]
#[error("{0} needs ffmpeg")]
pub(super) struct NeedsFfmpeg(pub String);

pub(super) fn check_rate(rate: u32) -> Result<()> {
    let (lowest, highest) = RATES.into_inner();
    ensure!(RATES.contains(&rate), "a sample rate of {rate} Hz is outside the supported {lowest} to {highest} Hz");
    Ok(())
}

pub(super) fn check_channels(count: usize) -> Result<()> {
    let (min, max) = CHANNELS.into_inner();
    ensure!(CHANNELS.contains(&count), "a count of {count} channels is outside the supported {min} to {max}");
    Ok(())
}
