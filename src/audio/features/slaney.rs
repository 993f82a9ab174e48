//! Mel filters on Slaney's scale, as librosa makes them.

use std::sync::Arc;

use realfft::{RealFftPlanner, RealToComplex};

use crate::audio::SAMPLE_RATE;

pub(crate) struct SlaneyMel {
    fft: Arc<dyn RealToComplex<f32>>,
    window: Vec<f32>,
    /// Each filter's first FFT bin, and its weights from there.
    filters: Vec<(usize, Vec<f32>)>,
}

impl SlaneyMel {
    /// The window is as long as the FFT.
    pub(crate) fn new(window: Vec<f32>, bins: usize) -> Self {
        let (rate, size) = (f64::from(SAMPLE_RATE), window.len());
        let edge = |index: usize| hertz(mel(rate / 2.0) * index as f64 / (bins + 1) as f64);
        let filters = (0..bins).map(|bin| {
            let (low, peak, high) = (edge(bin), edge(bin + 1), edge(bin + 2));
            let weight = |index: usize| {
                let frequency = index as f64 * rate / size as f64;
                let height = ((frequency - low) / (peak - low)).min((high - frequency) / (high - peak));
                (height * 2.0 / (high - low)) as f32
            };
            let first = (0..=size / 2).find(|&index| weight(index) > 0.0).unwrap_or(0);
            (first, (first..=size / 2).map(weight).take_while(|&weight| weight > 0.0).collect())
        });
        Self { fft: RealFftPlanner::new().plan_fft_forward(size), filters: filters.collect(), window }
    }

    pub(crate) fn bins(&self) -> usize {
        self.filters.len()
    }

    /// Appends each filter's power for this many frames, whose samples `fill` gives.
    pub(crate) fn append_powers(&self, frames: usize, fill: impl Fn(usize, &mut [f32]), features: &mut Vec<f32>) {
        let (mut input, mut spectrum) = (self.fft.make_input_vec(), self.fft.make_output_vec());
        let (mut scratch, mut powers) = (self.fft.make_scratch_vec(), vec![0.0; spectrum.len()]);
        for frame in 0..frames {
            fill(frame, &mut input);
            input.iter_mut().zip(&self.window).for_each(|(value, weight)| *value *= weight);
            self.fft.process_with_scratch(&mut input, &mut spectrum, &mut scratch).expect("the plan sized the buffers");
            powers.iter_mut().zip(&spectrum).for_each(|(power, bin)| *power = bin.norm_sqr());
            features.extend(self.filters.iter().map(|(first, weights)| {
                weights.iter().zip(&powers[*first..]).map(|(weight, power)| weight * power).sum::<f32>()
            }));
        }
    }
}

// The scale is linear up to 1 kHz, which is 15 mel, and then 27 mel for each factor of 6.4.
fn mel(hertz: f64) -> f64 {
    if hertz < 1000.0 { hertz * 0.015 } else { 15.0 + 27.0 * (hertz / 1000.0).log(6.4) }
}

fn hertz(mel: f64) -> f64 {
    if mel < 15.0 { mel / 0.015 } else { 1000.0 * 6.4f64.powf((mel - 15.0) / 27.0) }
}
