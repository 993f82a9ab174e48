//! Kaldi's log-mel filterbank, without dither.

use std::f64::consts::TAU;
use std::sync::{Arc, LazyLock};

use realfft::{RealFftPlanner, RealToComplex};

use super::{FRAME_LENGTH, FRAME_SHIFT, MEL_BINS};
use crate::audio::SAMPLE_RATE;
use crate::pool::Pool;

pub(crate) type Frame = [f32; MEL_BINS];

const FFT_LENGTH: usize = 512;
const SPECTRUM_BINS: usize = FFT_LENGTH / 2 + 1;
const PRE_EMPHASIS: f32 = 0.97;
/// The recognisers and the VAD were trained on 16-bit sample values.
const FULL_SCALE: f64 = 32768.0;
/// Some 100 µs of work.
const TASK_FRAMES: usize = 64;
/// Values in the vectors that every target CPU has.
const LANES: usize = 4;

static HAMMING: LazyLock<Plan> = LazyLock::new(|| Plan::new(|cosine| FULL_SCALE * (0.54 - 0.46 * cosine)));
static POVEY: LazyLock<Plan> = LazyLock::new(|| Plan::new(|cosine| (0.5 - 0.5 * cosine).powf(0.85)));

struct Plan {
    fft: Arc<dyn RealToComplex<f32>>,
    window: [f32; FRAME_LENGTH],
    filters: [Filter; MEL_BINS],
}

/// A triangle's weights from its first bin on, padded with zeros to whole vectors.
struct Filter {
    first_bin: usize,
    weights: Vec<[f32; LANES]>,
}

pub(crate) fn whole_frames(samples: usize) -> usize {
    (samples + FRAME_SHIFT).saturating_sub(FRAME_LENGTH) / FRAME_SHIFT
}

pub(crate) fn filterbank(samples: &[f32], pool: &Pool) -> Vec<f32> {
    let mut frames = vec![[0.0; MEL_BINS]; whole_frames(samples.len())];
    let tasks = frames.chunks_mut(TASK_FRAMES).enumerate();
    pool.each(tasks, |(task, frames)| fill_frames(&samples[task * TASK_FRAMES * FRAME_SHIFT..], frames));
    frames.into_flattened()
}

/// Computes the first frames of `samples` on this thread.
pub(crate) fn fill_frames(samples: &[f32], frames: &mut [Frame]) {
    fill(&HAMMING, samples, frames);
}

/// The same as speaker models read them: with Povey's window, and of samples within ±1.
pub(crate) fn fill_povey_frames(samples: &[f32], frames: &mut [Frame]) {
    fill(&POVEY, samples, frames);
}

fn fill(plan: &Plan, samples: &[f32], frames: &mut [Frame]) {
    let (mut spectrum, mut scratch) = (plan.fft.make_output_vec(), plan.fft.make_scratch_vec());
    let mut shaped = [0.0; FFT_LENGTH];
    let mut power = [0.0; SPECTRUM_BINS + LANES];
    for (index, frame) in frames.iter_mut().enumerate() {
        plan.shape(samples[index * FRAME_SHIFT..].first_chunk().expect("a frame is whole"), &mut shaped);
        plan.fft.process_with_scratch(&mut shaped, &mut spectrum, &mut scratch).expect("the plan sized the buffers");
        for (power, bin) in power.iter_mut().zip(&spectrum) {
            *power = bin.norm_sqr();
        }
        for (energy, filter) in frame.iter_mut().zip(&plan.filters) {
            *energy = filter.apply(&power);
        }
        for energy in frame {
            *energy = floored_log(*energy);
        }
    }
}

impl Plan {
    /// `window` shapes one period of a cosine.
    fn new(window: fn(f64) -> f64) -> Self {
        let mel = |hertz: f64| 1127.0 * (hertz / 700.0).ln_1p();
        let (lowest, highest) = (mel(20.0), mel(f64::from(SAMPLE_RATE) / 2.0));
        // Measured in steps from one filter's centre to the next.
        let place = |bin: usize| {
            let hertz = bin as f64 * f64::from(SAMPLE_RATE) / FFT_LENGTH as f64;
            (mel(hertz) - lowest) / (highest - lowest) * (MEL_BINS + 1) as f64
        };
        let places: Vec<f64> = (0..SPECTRUM_BINS).map(place).collect();
        Self {
            fft: RealFftPlanner::new().plan_fft_forward(FFT_LENGTH),
            window: std::array::from_fn(|index| window((TAU * index as f64 / (FRAME_LENGTH - 1) as f64).cos()) as f32),
            filters: std::array::from_fn(|index| Filter::new(&places, (index + 1) as f64)),
        }
    }

    /// Removes the mean, then applies pre-emphasis, the window and the padding.
    fn shape(&self, samples: &[f32; FRAME_LENGTH], shaped: &mut [f32; FFT_LENGTH]) {
        let mut sums = [0.0; 4 * LANES];
        for chunk in samples.as_chunks::<{ 4 * LANES }>().0 {
            for (sum, sample) in sums.iter_mut().zip(chunk) {
                *sum += sample;
            }
        }
        let mean = sums.iter().sum::<f32>() / FRAME_LENGTH as f32;
        let emphasise = |sample: f32, before: f32| (sample - mean) - PRE_EMPHASIS * (before - mean);
        shaped[0] = emphasise(samples[0], samples[0]) * self.window[0];
        for index in 1..FRAME_LENGTH {
            shaped[index] = emphasise(samples[index], samples[index - 1]) * self.window[index];
        }
        // The transform uses its input as scratch.
        shaped[FRAME_LENGTH..].fill(0.0);
    }
}

impl Filter {
    fn new(places: &[f64], centre: f64) -> Self {
        let first_bin = places.partition_point(|&place| place <= centre - 1.0);
        let triangle = places[first_bin..].iter().map(|place| (1.0 - (place - centre).abs()) as f32);
        let mut weights: Vec<f32> = triangle.take_while(|&weight| weight > 0.0).collect();
        weights.resize(weights.len().next_multiple_of(LANES), 0.0);
        Self { first_bin, weights: weights.as_chunks().0.to_vec() }
    }

    fn apply(&self, power: &[f32]) -> f32 {
        let mut sums = [0.0; LANES];
        for (weights, power) in self.weights.iter().zip(power[self.first_bin..].as_chunks::<LANES>().0) {
            for lane in 0..LANES {
                sums[lane] += weights[lane] * power[lane];
            }
        }
        (sums[0] + sums[2]) + (sums[1] + sums[3])
    }
}

/// ln max(x, ε) to within 1e-5, in a form that vectorises. It is finite even where absurd samples overflowed.
#[inline(always)]
pub(super) fn floored_log(x: f32) -> f32 {
    let x = if x > f32::EPSILON { x } else { f32::EPSILON };
    // x = 2ᵉ · m with m in [√½, √2), and ln m = 2 artanh((m − 1) / (m + 1)).
    let bits = x.to_bits().cast_signed();
    let exponent = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits().cast_signed()) >> 23;
    let mantissa = f32::from_bits(bits.wrapping_sub(exponent << 23).cast_unsigned());
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let series = 2.0 + square * (2.0 / 3.0 + square * (2.0 / 5.0 + square * (2.0 / 7.0)));
    exponent as f32 * std::f32::consts::LN_2 + ratio * series
}

/// Undoes [`floored_log`] to within 2e-5 of the result, in a form that vectorises.
#[inline(always)]
pub(crate) fn energy_of_log(log: f32) -> f32 {
    /// Adding this to a small number rounds it to an integer, which its low bits then hold.
    const ROUNDER: f32 = 12_582_912.0;
    let rounded = log.min(88.0) * std::f32::consts::LOG2_E + ROUNDER;
    let x = log.min(88.0) - (rounded - ROUNDER) * std::f32::consts::LN_2;
    let series = 1.0 + x * (1.0 + x * (1.0 / 2.0 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 120.0)))));
    f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23))
}
