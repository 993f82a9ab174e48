//! A stretch of speech as overlapping windows, with all that is kept of it until the input ends.

use std::ops::Range;

use super::Embedding;
use super::sightings::Sightings;
use crate::audio::features::{Frame, fill_povey_frames, whole_frames};
use crate::decode::seconds;

/// 1.5 s.
const WINDOW_FRAMES: usize = 148;
const MAX_HOP: usize = 100;
/// A stretch that is not much longer than a window is embedded whole, and one that is far shorter not at all.
const LONE_WINDOW_FRAMES: Range<usize> = 20..180;
/// Speakers change only between steps of this many frames.
pub(super) const STEP_FRAMES: usize = 5;
/// The filterbank has a floor, which a quiet recording would sink under. So all speech is brought to this RMS.
const LEVEL: f32 = 0.1;

pub(crate) struct Stretch {
    pub channel: Option<usize>,
    /// In seconds.
    pub(super) time: Range<f64>,
    pub frames: usize,
    /// Whether two people speak in it at once.
    pub(super) is_overlap: bool,
    pub(super) sightings: Sightings,
    /// For each step, from 0 in a pause to 1 in speech.
    pub(super) loudness: Vec<f32>,
    /// For each window.
    pub embeddings: Vec<Embedding>,
}

impl Stretch {
    /// Of these samples on the media's timeline. It has no embeddings yet.
    pub(crate) fn new(channel: Option<usize>, samples: Range<u64>) -> Self {
        let time = seconds(samples.start)..seconds(samples.end);
        let frames = whole_frames((samples.end - samples.start) as usize);
        let (sightings, embeddings) = Default::default();
        let loudness = vec![1.0; frames.div_ceil(STEP_FRAMES).max(1)];
        Self { channel, time, frames, is_overlap: false, sightings, loudness, embeddings }
    }

    /// Computes the frames that its windows index. The samples are spent.
    pub(crate) fn fill_frames(&mut self, samples: &mut [f32], frames: &mut [Frame]) {
        let energy: f64 = samples.iter().map(|&sample| f64::from(sample * sample)).sum();
        let gain = LEVEL / ((energy / samples.len() as f64).sqrt() as f32).max(f32::EPSILON);
        samples.iter_mut().for_each(|sample| *sample *= gain);
        fill_povey_frames(samples, frames);
        self.loudness.iter_mut().zip(loudness(frames)).for_each(|(step, loudness)| *step = loudness);
    }

    /// Spread evenly from its first frame to its last.
    pub(crate) fn windows(&self) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let length = if self.frames < LONE_WINDOW_FRAMES.end { self.frames } else { WINDOW_FRAMES };
        let (slack, hops) = (self.frames - length, (self.frames - length).div_ceil(MAX_HOP));
        let count = if length < LONE_WINDOW_FRAMES.start { 0 } else { hops + 1 };
        (0..count).map(move |hop| hop * slack / hops.max(1)).map(move |first| first..first + length)
    }

    pub(super) fn seconds(&self) -> f64 {
        self.time.end - self.time.start
    }
}

/// Each step's level, with its neighbours', between the lowest and what a quarter of the steps exceed.
fn loudness(frames: &[Frame]) -> impl Iterator<Item = f32> {
    let levels = Vec::from_iter(frames.iter().map(|frame| frame.iter().sum::<f32>() / frame.len() as f32));
    let around = |first: usize| &levels[first.saturating_sub(STEP_FRAMES)..levels.len().min(first + 2 * STEP_FRAMES)];
    let steps = (0..levels.len()).step_by(STEP_FRAMES).map(around);
    let steps = Vec::from_iter(steps.map(|levels| levels.iter().sum::<f32>() / levels.len() as f32));
    let quiet = steps.iter().copied().fold(f32::MAX, f32::min);
    let loud = upper_quartile(steps.clone()).unwrap_or(quiet);
    steps.into_iter().map(move |level| (1.0 - (loud - level) / (loud - quiet).max(2.0)).min(1.0))
}

pub(super) fn upper_quartile(mut values: Vec<f32>) -> Option<f32> {
    let place = values.len().checked_sub(1)? * 3 / 4;
    Some(*values.select_nth_unstable_by(place, f32::total_cmp).1)
}
