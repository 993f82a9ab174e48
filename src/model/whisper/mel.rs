//! Whisper's log-mel spectrogram, which differs from Kaldi's in its window, its filters and its scale.

use std::f64::consts::TAU;
use std::sync::Arc;

use realfft::{RealFftPlanner, RealToComplex};

use crate::audio::SAMPLE_RATE;

pub(super) const HOP: usize = 160;
pub(super) const WINDOW_FRAMES: usize = 3000;
const FFT_SIZE: usize = 400;
const FAINTEST_POWER: f32 = 1e-10;
/// Powers of ten kept below a window's maximum.
const DYNAMIC_RANGE: f32 = 8.0;
/// No finite power gives a feature of this size.
pub(super) const FEATURE_BOUND: f32 = (f32::MAX_10_EXP as f32 + 5.0) / 4.0;

pub(super) struct LogMel {
    fft: Arc<dyn RealToComplex<f32>>,
    hann: Vec<f32>,
    /// Each filter's first FFT bin, and its weights from there.
    filters: Vec<(usize, Vec<f32>)>,
}

impl LogMel {
    pub(super) fn new(bins: usize) -> Self {
        let hann = (0..FFT_SIZE).map(|at| (0.5 - 0.5 * (TAU * at as f64 / FFT_SIZE as f64).cos()) as f32).collect();
        let rate = f64::from(SAMPLE_RATE);
        let edge = |index: usize| hertz(mel(rate / 2.0) * index as f64 / (bins + 1) as f64);
        let filters = (0..bins).map(|bin| {
            let (low, peak, high) = (edge(bin), edge(bin + 1), edge(bin + 2));
            let weight = |index: usize| {
                let frequency = index as f64 * rate / FFT_SIZE as f64;
                let height = ((frequency - low) / (peak - low)).min((high - frequency) / (high - peak));
                (height * 2.0 / (high - low)) as f32
            };
            let first = (0..=FFT_SIZE / 2).find(|&index| weight(index) > 0.0).unwrap_or(0);
            (first, (first..=FFT_SIZE / 2).map(weight).take_while(|&weight| weight > 0.0).collect())
        });
        Self { fft: RealFftPlanner::new().plan_fft_forward(FFT_SIZE), hann, filters: filters.collect() }
    }

    pub(super) fn bins(&self) -> usize {
        self.filters.len()
    }

    /// Fills the empty `features` with this many frames, of the samples and then of silence.
    pub(super) fn compute(&self, samples: &[f32], frames: usize, mut features: Vec<f32>) -> Vec<f32> {
        let last = (frames * HOP - 1).cast_signed();
        // Frames are centred, and the padded audio is mirrored at its ends.
        let sample = |at: isize| samples.get((last - (last - at.abs()).abs()) as usize).copied().unwrap_or(0.0);
        let (mut input, mut spectrum) = (self.fft.make_input_vec(), self.fft.make_output_vec());
        let (mut scratch, mut powers) = (self.fft.make_scratch_vec(), vec![0.0; spectrum.len()]);
        for frame in 0..frames.min((samples.len() + FFT_SIZE / 2).div_ceil(HOP)) {
            let first = (frame * HOP).cast_signed() - (FFT_SIZE / 2).cast_signed();
            match usize::try_from(first).ok().and_then(|first| samples.get(first..first + FFT_SIZE)) {
                Some(inside) => input.copy_from_slice(inside),
                None => input.iter_mut().zip(first..).for_each(|(value, at)| *value = sample(at)),
            }
            input.iter_mut().zip(&self.hann).for_each(|(value, weight)| *value *= weight);
            self.fft.process_with_scratch(&mut input, &mut spectrum, &mut scratch).expect("the plan sized the buffers");
            powers.iter_mut().zip(&spectrum).for_each(|(power, bin)| *power = bin.norm_sqr());
            features.extend(self.filters.iter().map(|(first, weights)| {
                let power: f32 = weights.iter().zip(&powers[*first..]).map(|(weight, power)| weight * power).sum();
                power.max(FAINTEST_POWER).ln() * std::f32::consts::LOG10_E
            }));
        }
        features.resize(frames * self.bins(), FAINTEST_POWER.log10());
        let floor = features.iter().copied().fold(f32::MIN, f32::max) - DYNAMIC_RANGE;
        features.iter_mut().for_each(|value| *value = (value.max(floor) + 4.0) / 4.0);
        features
    }
}

// Slaney's scale: linear up to 1 kHz, which is 15 mel, and then 27 mel for each factor of 6.4.
fn mel(hertz: f64) -> f64 {
    if hertz < 1000.0 { hertz * 0.015 } else { 15.0 + 27.0 * (hertz / 1000.0).log(6.4) }
}

fn hertz(mel: f64) -> f64 {
    if mel < 15.0 { mel / 0.015 } else { 1000.0 * 6.4f64.powf((mel - 15.0) / 27.0) }
}
