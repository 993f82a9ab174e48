//! Brings one channel to 16 kHz as it arrives, without delay or change of length.

use std::collections::VecDeque;

use anyhow::Result;
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Async, Fft, FixedAsync, FixedSync, SincInterpolationParameters, WindowFunction};

use crate::audio::block::check_rate;
use crate::pool::{Pool, Spawned};

/// The rate of all audio that leaves this module, in hertz.
pub(crate) const SAMPLE_RATE: u32 = 16_000;
/// Steps of the filter that one thread takes at a time: one to two seconds.
const TASK_STEPS: usize = 40;

type Filter = Box<dyn rubato::Resampler<f32>>;

/// The output does not depend on how the input is divided among calls.
pub(crate) struct Resampler {
    /// `None` at 16 kHz, which passes through unchanged.
    filter: Option<Filter>,
    /// What other threads resample, each with its filter, which is then spare.
    ahead: VecDeque<Spawned<(Vec<f32>, Filter)>>,
    spare_filters: Vec<Filter>,
    is_fft: bool,
    rate: u32,
    /// Input that does not yet fill a step of the filter.
    waiting: Vec<f32>,
    delay_left: usize,
    pushed: u64,
    emitted: u64,
}

impl Resampler {
    pub(crate) fn new(rate: u32) -> Result<Self> {
        check_rate(rate)?;
        let filter = (rate != SAMPLE_RATE).then(|| filter_for(rate as usize)).transpose()?;
        let is_fft = half_fft_step(rate as usize).is_some();
        let delay_left = filter.as_ref().map_or(0, |filter| filter.output_delay());
        Ok(Self {
            filter,
            ahead: VecDeque::new(),
            spare_filters: Vec::new(),
            is_fft,
            rate,
            waiting: Vec::new(),
            delay_left,
            pushed: 0,
            emitted: 0,
        })
    }

    /// Appends to `out` what `samples` complete.
    pub(crate) fn push(&mut self, samples: &[f32], out: &mut Vec<f32>) {
        self.collect(0, out);
        let Some(filter) = &mut self.filter else { return out.extend_from_slice(samples) };
        self.pushed += samples.len() as u64;
        self.waiting.extend_from_slice(samples);
        let mut used = 0;
        while let Some(step) = self.waiting.get(used..used + filter.input_frames_next()) {
            let (start, capacity) = (out.len(), filter.output_frames_next());
            out.resize(start + capacity, 0.0);
            let (read, written) = take_step(filter, step, &mut out[start..]);
            let delay = self.delay_left.min(written);
            out.truncate(start + written);
            out.drain(start..start + delay);
            self.delay_left -= delay;
            self.emitted += (written - delay) as u64;
            used += read;
        }
        self.waiting.drain(..used);
    }

    /// As [`Self::push`], but the pool's free threads do the work, and a later call gives its output.
    pub(crate) fn push_ahead(&mut self, samples: &[f32], out: &mut Vec<f32>, pool: &Pool) {
        let threads = pool.batch_tasks();
        let Some(filter) = self.filter.as_mut().filter(|_| threads > 1 && self.delay_left == 0 && self.is_fft) else {
            return self.push(samples, out);
        };
        self.pushed += samples.len() as u64;
        self.waiting.extend_from_slice(samples);
        let (step, step_out) = (filter.input_frames_next(), filter.output_frames_next());
        if let steps @ TASK_STEPS.. = self.waiting.len() / step {
            let mut rest = Vec::with_capacity(self.waiting.len() + samples.len());
            rest.extend(self.waiting.drain(steps * step..));
            let input = std::mem::replace(&mut self.waiting, rest);
            let spare = self.spare_filters.pop().map_or_else(|| filter_for(self.rate as usize), Ok);
            let mut own = std::mem::replace(filter, spare.expect("the first filter was made alike"));
            // An FFT filter remembers only its last step.
            take_step(filter, &input[input.len() - step..], &mut vec![0.0; step_out]);
            self.emitted += (steps * step_out) as u64;
            self.ahead.push_back(pool.spawn(move || {
                let mut output = vec![0.0; steps * step_out];
                let pairs = input.chunks(step).zip(output.chunks_mut(step_out));
                pairs.for_each(|(step, out)| _ = take_step(&mut own, step, out));
                (output, own)
            }));
        }
        self.collect(threads, out);
    }

    /// Appends what other threads have finished, and waits until they have at most `left` tasks.
    fn collect(&mut self, left: usize, out: &mut Vec<f32>) {
        while (self.ahead.len() > left || self.ahead.front().is_some_and(Spawned::is_done))
            && let Some((output, filter)) = self.ahead.pop_front().map(Spawned::join)
        {
            out.extend(output);
            self.spare_filters.push(filter);
        }
    }

    /// Appends the rest to `out`, and is then ready for unrelated audio at the same rate.
    pub(crate) fn finish(&mut self, out: &mut Vec<f32>) {
        self.collect(0, out);
        let rate = u64::from(self.rate);
        let total = (self.pushed * u64::from(SAMPLE_RATE) + rate / 2) / rate;
        let end = out.len() + total.saturating_sub(self.emitted) as usize;
        while out.len() < end {
            self.push(&[0.0; 256], out);
        }
        out.truncate(end);
        if let Some(filter) = &mut self.filter {
            filter.reset();
            self.delay_left = filter.output_delay();
        }
        self.waiting.clear();
        (self.pushed, self.emitted) = (0, 0);
    }
}

/// Gives how many samples were read, and how many written.
fn take_step(filter: &mut Filter, samples: &[f32], out: &mut [f32]) -> (usize, usize) {
    let input = InterleavedSlice::new(samples, 1, samples.len()).expect("one channel fills its slice");
    let capacity = out.len();
    let mut output = InterleavedSlice::new_mut(out, 1, capacity).expect("one channel fills its slice");
    filter.process_into_buffer(&input, &mut output, None).expect("the filter chose both sizes")
}

/// An FFT step must span whole samples at both rates; doubled, so does its delay of half a step.
fn half_fft_step(rate: usize) -> Option<usize> {
    (rate / 64..=rate / 20).find(|size| (size * SAMPLE_RATE as usize).is_multiple_of(rate))
}

fn filter_for(rate: usize) -> Result<Filter> {
    let target = SAMPLE_RATE as usize;
    if let Some(size) = half_fft_step(rate) {
        let window = WindowFunction::BlackmanHarris2;
        return Ok(Box::new(Fft::new_custom(rate, target, 2 * size, 1, 1, window, FixedSync::Both)?));
    }
    // At a rate such as 44,101 Hz that step would be seconds long.
    let parameters = SincInterpolationParameters { sinc_len: 128 * rate.div_ceil(target), ..Default::default() };
    let ratio = target as f64 / rate as f64;
    Ok(Box::new(Async::new_sinc(ratio, 1.0, &parameters, rate / 50, 1, FixedAsync::Input)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tone(hertz: f64, rate: u32, len: usize) -> Vec<f32> {
        (0..len).map(|index| (std::f64::consts::TAU * hertz * index as f64 / f64::from(rate)).sin() as f32).collect()
    }

    fn resample(resampler: &mut Resampler, samples: &[f32], piece: usize) -> Vec<f32> {
        let mut out = Vec::new();
        samples.chunks(piece).for_each(|piece| resampler.push(piece, &mut out));
        resampler.finish(&mut out);
        out
    }

    fn largest_error(found: &[f32], wanted: &[f32]) -> f32 {
        assert_eq!(found.len(), wanted.len());
        (200..found.len() - 200).map(|index| (found[index] - wanted[index]).abs()).fold(0.0, f32::max)
    }

    #[test]
    fn a_tone_keeps_its_length_level_and_time() {
        // The filter for odd rates may be off by a fraction of a sample.
        let exact = [4_000, 8_000, 11_025, 22_050, 24_000, 44_100, 48_000, 768_000].map(|rate| (rate, 1e-3));
        for (rate, bound) in exact.into_iter().chain([(5_512, 0.2), (44_101, 0.2)]) {
            let out = resample(&mut Resampler::new(rate).unwrap(), &tone(200.0, rate, rate as usize), 1000);
            let error = largest_error(&out, &tone(200.0, SAMPLE_RATE, 16_000));
            assert!(error < bound, "{rate} Hz: {error}");
        }
    }

    #[test]
    fn the_band_is_kept_and_nothing_folds_into_it() {
        let through = |hertz| resample(&mut Resampler::new(48_000).unwrap(), &tone(hertz, 48_000, 12_000), 1000);
        assert!(largest_error(&through(7_500.0), &tone(7_500.0, SAMPLE_RATE, 4_000)) < 1e-2);
        assert!(largest_error(&through(8_500.0), &[0.0; 4_000]) < 1e-4);
    }

    #[test]
    fn pieces_and_earlier_audio_make_no_difference() {
        let (mut resampler, samples) = (Resampler::new(44_100).unwrap(), tone(440.0, 44_100, 4_410));
        assert_eq!(resample(&mut resampler, &samples, 1), resample(&mut resampler, &samples, 5_000));
        assert_eq!(resample(&mut resampler, &samples[..11], 4).len(), 4);
        assert_eq!(resample(&mut resampler, &[], 1), [0.0; 0]);
    }

    #[test]
    fn threads_make_no_difference() {
        for rate in [8_000, 44_100, 44_101, 48_000] {
            let samples = Vec::from_iter(crate::testing::noise(1).take(rate as usize * 30));
            let (mut resampler, mut out, pool) = (Resampler::new(rate).unwrap(), Vec::new(), Pool::new(3));
            samples.chunks(1152).for_each(|piece| resampler.push_ahead(piece, &mut out, &pool));
            resampler.finish(&mut out);
            assert_eq!(resampler.spare_filters.is_empty(), rate == 44_101);
            assert!(out == resample(&mut resampler, &samples, 1000), "{rate} Hz");
        }
    }

    #[test]
    fn the_target_rate_passes_through_exactly() {
        let samples = tone(440.0, SAMPLE_RATE, 1_001);
        assert_eq!(resample(&mut Resampler::new(SAMPLE_RATE).unwrap(), &samples, 7), samples);
    }
}
