//! Whisper's log-mel spectrogram, which differs from Kaldi's in its window, its filters and its scale.

use std::f64::consts::TAU;

use crate::audio::features::SlaneyMel;

pub(super) const HOP: usize = 160;
pub(super) const WINDOW_FRAMES: usize = 3000;
const FFT_SIZE: usize = 400;
const FAINTEST_POWER: f32 = 1e-10;
/// Powers of ten kept below a window's maximum.
const DYNAMIC_RANGE: f32 = 8.0;
/// No finite power gives a feature of this size.
pub(super) const FEATURE_BOUND: f32 = (f32::MAX_10_EXP as f32 + 5.0) / 4.0;

pub(super) struct LogMel(SlaneyMel);

impl LogMel {
    pub(super) fn new(bins: usize) -> Self {
        let hann = (0..FFT_SIZE).map(|at| (0.5 - 0.5 * (TAU * at as f64 / FFT_SIZE as f64).cos()) as f32).collect();
        Self(SlaneyMel::new(hann, bins))
    }

    pub(super) fn bins(&self) -> usize {
        self.0.bins()
    }

    /// Fills the empty `features` with this many frames, of the samples and then of silence.
    pub(super) fn compute(&self, samples: &[f32], frames: usize, mut features: Vec<f32>) -> Vec<f32> {
        let last = (frames * HOP - 1).cast_signed();
        // Frames are centred, and the padded audio is mirrored at its ends.
        let sample = |at: isize| samples.get((last - (last - at.abs()).abs()) as usize).copied().unwrap_or(0.0);
        let fill = |frame: usize, input: &mut [f32]| {
            let first = (frame * HOP).cast_signed() - (FFT_SIZE / 2).cast_signed();
            match usize::try_from(first).ok().and_then(|first| samples.get(first..first + FFT_SIZE)) {
                Some(inside) => input.copy_from_slice(inside),
                None => input.iter_mut().zip(first..).for_each(|(value, at)| *value = sample(at)),
            }
        };
        self.0.append_powers(frames.min((samples.len() + FFT_SIZE / 2).div_ceil(HOP)), fill, &mut features);
        features.iter_mut().for_each(|power| *power = power.max(FAINTEST_POWER).ln() * std::f32::consts::LOG10_E);
        features.resize(frames * self.bins(), FAINTEST_POWER.log10());
        let floor = features.iter().copied().fold(f32::MIN, f32::max) - DYNAMIC_RANGE;
        features.iter_mut().for_each(|value| *value = (value.max(floor) + 4.0) / 4.0);
        features
    }
}
