//! Parakeet's log-mel spectrogram, in which each band is standardised over the whole input.

use std::f64::consts::TAU;

use super::WINDOW_FRAMES;
use crate::audio::features::{FRAME_LENGTH, FRAME_SHIFT, SlaneyMel};

pub(super) const FFT_SIZE: usize = 512;
pub(super) const PRE_EMPHASIS: f32 = 0.97;
const FAINTEST_POWER: f32 = 1.0 / (1 << 24) as f32;
const EPSILON: f32 = 1e-5;
/// None of n standardised values exceeds √n.
pub(super) const FEATURE_BOUND: f32 = (2 * WINDOW_FRAMES).isqrt() as f32;

pub(super) struct LogMel(SlaneyMel);

impl LogMel {
    pub(super) fn new(bins: usize) -> Self {
        let hann = |at: usize| (0.5 - 0.5 * (TAU * at as f64 / (FRAME_LENGTH - 1) as f64).cos()) as f32;
        let margin = [0.0; (FFT_SIZE - FRAME_LENGTH) / 2];
        Self(SlaneyMel::new(margin.into_iter().chain((0..FRAME_LENGTH).map(hann)).chain(margin).collect(), bins))
    }

    pub(super) fn bins(&self) -> usize {
        self.0.bins()
    }

    /// Appends this many copies of the quietest frame.
    pub(super) fn pad(&self, features: &mut Vec<f32>, frames: usize) {
        let levels = features.chunks(self.bins()).map(|frame| (frame.iter().sum::<f32>(), frame));
        let quietest = levels.min_by(|left, right| left.0.total_cmp(&right.0)).expect("there is a frame");
        features.extend(quietest.1.repeat(frames));
    }

    /// Fills the empty `features` with at least one frame.
    pub(super) fn compute(&self, samples: &[f32], mut features: Vec<f32>) -> Vec<f32> {
        let (frames, bins) = ((samples.len() / FRAME_SHIFT).max(1), self.bins());
        // Frames are centred, with zeros beyond the ends.
        let mut emphasised = vec![0.0; FFT_SIZE / 2];
        emphasised.extend(samples.first());
        emphasised.extend(samples.windows(2).map(|pair| pair[1] - PRE_EMPHASIS * pair[0]));
        emphasised.resize(frames * FRAME_SHIFT + FFT_SIZE, 0.0);
        let fill =
            |frame: usize, input: &mut [f32]| input.copy_from_slice(&emphasised[frame * FRAME_SHIFT..][..FFT_SIZE]);
        self.0.append_powers(frames, fill, &mut features);
        features.iter_mut().for_each(|power| *power = (*power + FAINTEST_POWER).ln());

        let (mut means, mut scatters) = (vec![0.0; bins], vec![0.0; bins]);
        for frame in features.chunks(bins) {
            means.iter_mut().zip(frame).for_each(|(sum, &value)| *sum += f64::from(value));
        }
        let means = Vec::from_iter(means.into_iter().map(|sum| (sum / frames as f64) as f32));
        for frame in features.chunks_mut(bins) {
            for ((value, mean), scatter) in frame.iter_mut().zip(&means).zip(&mut scatters) {
                *value -= mean;
                *scatter += *value * *value;
            }
        }
        let gain = |scatter: f32| ((scatter / (frames - 1).max(1) as f32).sqrt() + EPSILON).recip();
        let gains = Vec::from_iter(scatters.into_iter().map(gain));
        for frame in features.chunks_mut(bins) {
            frame.iter_mut().zip(&gains).for_each(|(value, gain)| *value *= gain);
        }
        features
    }
}
