//! What the segmentation model's windows say of who is who. Where it takes two voices for two people it is nearly
//! always right, but it often takes two people for one. So only its disagreement counts.

use std::collections::BTreeMap;

/// The frames of each of a window's three speakers in some speech, by the window's first sample.
#[derive(Clone, Default)]
pub(crate) struct Sightings(BTreeMap<u64, [f32; 3]>);

/// Over all windows, the pairs of a frame from each of two sets of speech. It adds up as the sets do.
#[derive(Clone, Copy, Default)]
pub(super) struct Contrast {
    pairs: f32,
    of_one_speaker: f32,
}

/// A second of each set, in two windows, is half believed.
const DOUBTED_PAIRS: f32 = 2.0 * 100.0 * 100.0;

impl Sightings {
    pub(super) fn add(&mut self, window: u64, frames: [f32; 3]) {
        self.0.entry(window).or_default().iter_mut().zip(frames).for_each(|(sum, frames)| *sum += frames);
    }

    pub(super) fn absorb(&mut self, other: &Self, share: f32) {
        other.0.iter().for_each(|(&window, frames)| self.add(window, frames.map(|frames| share * frames)));
    }

    pub(super) fn contrast(&self, other: &Self) -> Contrast {
        let (few, many) = if self.0.len() < other.0.len() { (self, other) } else { (other, self) };
        let mut contrast = Contrast::default();
        for (one, other) in few.0.iter().filter_map(|(window, one)| Some((one, many.0.get(window)?))) {
            contrast.pairs += one.iter().sum::<f32>() * other.iter().sum::<f32>();
            contrast.of_one_speaker += one.iter().zip(other).map(|(one, other)| one * other).sum::<f32>();
        }
        contrast
    }
}

impl Contrast {
    pub(super) fn absorb(&mut self, other: Self) {
        self.pairs += other.pairs;
        self.of_one_speaker += other.of_one_speaker;
    }

    /// From 0, for no sign that they are two people, towards 1.
    pub(super) fn strength(self) -> f32 {
        (self.pairs - 2.0 * self.of_one_speaker).max(0.0) / (self.pairs + DOUBTED_PAIRS)
    }
}
