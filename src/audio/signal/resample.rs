//! Brings one channel to 16 kHz as it arrives, without delay or change of length.

use anyhow::Result;
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Async, Fft, FixedAsync, FixedSync, SincInterpolationParameters, WindowFunction};

use crate::audio::block::check_rate;

/// The rate of all audio that leaves this module, in hertz.
pub(crate) const SAMPLE_RATE: u32 = 16_000;

/// The output does not depend on how the input is divided among calls.
pub(crate) struct Resampler {
    /// `None` at 16 kHz, which passes through unchanged.
    filter: Option<Box<dyn rubato::Resampler<f32>>>,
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
        let delay_left = filter.as_ref().map_or(0, |filter| filter.output_delay());
        Ok(Self { filter, rate, waiting: Vec::new(), delay_left, pushed: 0, emitted: 0 })
    }

    /// Appends to `out` what `samples` complete.
    pub(crate) fn push(&mut self, samples: &[f32], out: &mut Vec<f32>) {
        let Some(filter) = &mut self.filter else { return out.extend_from_slice(samples) };
        self.pushed += samples.len() as u64;
        self.waiting.extend_from_slice(samples);
        let mut used = 0;
        while let Some(step) = self.waiting.get(used..used + filter.input_frames_next()) {
            let (start, room) = (out.len(), filter.output_frames_next());
            out.resize(start + room, 0.0);
            let input = InterleavedSlice::new(step, 1, step.len()).expect("one channel fills its slice");
            let mut output =
                InterleavedSlice::new_mut(&mut out[start..], 1, room).expect("one channel fills its slice");
            let (read, written) =
                filter.process_into_buffer(&input, &mut output, None).expect("the filter chose both sizes");
            let delay = self.delay_left.min(written);
            out.truncate(start + written);
            out.drain(start..start + delay);
            self.delay_left -= delay;
            self.emitted += (written - delay) as u64;
            used += read;
        }
        self.waiting.drain(..used);
    }

    /// Appends the rest to `out`, and is then ready for unrelated audio at the same rate.
    pub(crate) fn finish(&mut self, out: &mut Vec<f32>) {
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

fn filter_for(rate: usize) -> Result<Box<dyn rubato::Resampler<f32>>> {
    let target = SAMPLE_RATE as usize;
    // An FFT step must span whole samples at both rates; doubled, so does its delay of half a step.
    let half_step = (rate / 64..=rate / 20).find(|size| (size * target).is_multiple_of(rate));
    if let Some(size) = half_step {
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
    fn the_target_rate_passes_through_exactly() {
        let samples = tone(440.0, SAMPLE_RATE, 1_001);
        assert_eq!(resample(&mut Resampler::new(SAMPLE_RATE).unwrap(), &samples, 7), samples);
    }
}
