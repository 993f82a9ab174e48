//! A stretch of speech as overlapping windows, with all that is kept of it until the input ends.

use std::ops::Range;

use super::Embedding;
use crate::audio::features::{Frame, fill_povey_frames, whole_frames};
use crate::decode::seconds;
use crate::segment::Speech;

/// 1.5 s.
pub(super) const WINDOW_FRAMES: usize = 148;
const MAX_HOP: usize = 75;
/// Speakers change only between steps of this many frames.
pub(super) const STEP_FRAMES: usize = 5;
/// The filterbank has a floor, which a quiet recording would sink under. So all speech is brought to this RMS.
const LEVEL: f32 = 0.1;

pub(crate) struct Stretch {
    pub channel: Option<usize>,
    /// In seconds.
    pub(super) time: Range<f64>,
    pub frames: usize,
    /// For each step, from 0 in a pause to 1 in speech.
    pub(super) activity: Vec<f32>,
    /// For each window.
    pub embeddings: Vec<Embedding>,
}

impl Stretch {
    /// It has no embeddings yet.
    pub(crate) fn new(speech: &Speech, channel: Option<usize>) -> Self {
        let (time, frames) = (seconds(speech.start)..seconds(speech.end), whole_frames(speech.samples.len()));
        Self { channel, time, frames, activity: activity(&speech.loudness), embeddings: Vec::new() }
    }

    /// Computes the frames that its windows index. The samples are spent.
    pub(crate) fn fill_frames(samples: &mut [f32], frames: &mut [Frame]) {
        let energy: f64 = samples.iter().map(|&sample| f64::from(sample * sample)).sum();
        let gain = LEVEL / ((energy / samples.len() as f64).sqrt() as f32).max(f32::EPSILON);
        samples.iter_mut().for_each(|sample| *sample *= gain);
        fill_povey_frames(samples, frames);
    }

    /// Spread evenly from its first frame to its last. A short stretch is one short window.
    pub(crate) fn windows(&self) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let length = self.frames.min(WINDOW_FRAMES);
        let (slack, hops) = (self.frames - length, (self.frames - length).div_ceil(MAX_HOP));
        (0..hops + 1).map(move |hop| hop * slack / hops.max(1)).map(move |first| first..first + length)
    }
}

/// Each step's loudness, with its neighbours', as a share of what a quarter of the steps exceed.
fn activity(loudness: &[f32]) -> Vec<f32> {
    let around =
        |first: usize| &loudness[first.saturating_sub(STEP_FRAMES)..loudness.len().min(first + 2 * STEP_FRAMES)];
    let steps = (0..loudness.len()).step_by(STEP_FRAMES).map(around);
    let levels: Vec<f32> = steps.map(|frames| frames.iter().sum::<f32>() / frames.len() as f32).collect();
    let loud = upper_quartile(levels.clone()).unwrap_or(0.0).max(1.0);
    levels.into_iter().map(|level| (level / loud).clamp(0.0, 1.0)).collect()
}

pub(super) fn upper_quartile(mut values: Vec<f32>) -> Option<f32> {
    let place = values.len().checked_sub(1)? * 3 / 4;
    Some(*values.select_nth_unstable_by(place, f32::total_cmp).1)
}
