//! Folds a block's channels into one, or keeps them apart, and makes every sample safe to compute with.
//!
//! Every channel is decoded in full, since only all of them can show that they would cancel.

use crate::WarningCode;
use crate::audio::block::Block;
use crate::audio::notices::Notices;

/// Float recordings may pass full scale. 24 dB beyond it is a fault, and squares of it stay far from overflow.
const LOUDEST: f32 = 16.0;
/// The energy of the channels' sum over the sum of their energies: 1 for unrelated channels, 0 for opposite ones.
const CANCELLING_BELOW: f32 = 0.2;
const SOUND_ABOVE: f32 = 0.5;
/// Seconds over which that ratio is averaged.
const MEMORY: f32 = 0.5;
/// Seconds of cancelling that earn a warning. Noise can cancel for a moment.
const WARN_AFTER: f32 = 0.25;

#[derive(Default)]
pub(crate) struct Downmix {
    split: bool,
    /// How many channels the first block had. Split output keeps to that.
    channels: Option<usize>,
    sum_energy: f32,
    channel_energy: f32,
    /// The channel that stands in for the mean while the channels cancel.
    stand_in: Option<usize>,
    cancelled_seconds: f32,
}

impl Downmix {
    pub fn new(split: bool) -> Self {
        Self { split, ..Self::default() }
    }

    pub fn apply(&mut self, block: &mut Block, notices: &mut Notices) {
        let energies = Vec::from_iter(block.planes.iter_mut().map(|plane| repaired_energy(plane, notices)));
        let wanted = if self.split { *self.channels.get_or_insert(block.planes.len()) } else { 1 };
        if block.planes.len() == wanted {
            return;
        }
        if self.split {
            notices.warn_once(
                WarningCode::UnusualAudio,
                "the number of channels changes; those parts are mixed into channel 0",
            );
        }
        let frames = block.frames();
        block.planes = vec![self.mono(block, &energies, notices)];
        block.planes.resize_with(wanted, || vec![0.0; frames]);
    }

    fn mono(&mut self, block: &mut Block, energies: &[f32], notices: &mut Notices) -> Vec<f32> {
        let (mean, count) = (mean(&block.planes), block.planes.len() as f32);
        let (seconds, total) = (block.seconds() as f32, energies.iter().sum::<f32>());
        let decay = (-seconds / MEMORY).exp();
        self.sum_energy = self.sum_energy * decay + energy(&mean) * count * count;
        self.channel_energy = self.channel_energy * decay + total;

        if self.sum_energy > SOUND_ABOVE * self.channel_energy {
            (self.stand_in, self.cancelled_seconds) = (None, 0.0);
        } else if self.sum_energy < CANCELLING_BELOW * self.channel_energy {
            let loudest = (0..energies.len()).rev().max_by(|&a, &b| energies[a].total_cmp(&energies[b]));
            self.stand_in = self.stand_in.or(loudest);
            self.cancelled_seconds += if total > 0.0 { seconds } else { 0.0 };
            if self.cancelled_seconds >= WARN_AFTER {
                notices.warn_once(
                    WarningCode::UnusualAudio,
                    "the channels are in opposite phase and would cancel; one of them is used alone",
                );
            }
        }
        self.stand_in.and_then(|channel| block.planes.get_mut(channel)).map_or(mean, std::mem::take)
    }
}

/// This thread sees all the audio, so stereo takes one pass.
fn mean(planes: &[Vec<f32>]) -> Vec<f32> {
    if let [left, right] = planes {
        return left.iter().zip(right).map(|(left, right)| (left + right) * 0.5).collect();
    }
    let (mut sum, scale) = (planes[0].clone(), 1.0 / planes.len() as f32);
    for plane in &planes[1..] {
        sum.iter_mut().zip(plane).for_each(|(total, sample)| *total += sample);
    }
    sum.iter_mut().for_each(|sample| *sample *= scale);
    sum
}

fn repaired_energy(samples: &mut [f32], notices: &mut Notices) -> f32 {
    let found = energy(samples);
    // No early exit, so that the check vectorises.
    if found <= LOUDEST * LOUDEST || samples.iter().fold(true, |sound, sample| sound & (sample.abs() <= LOUDEST)) {
        return found;
    }
    for sample in &mut *samples {
        if !sample.is_finite() {
            notices.warn_once(
                WarningCode::UnusualAudio,
                "some samples are not finite numbers; they were replaced by silence",
            );
            *sample = 0.0;
        } else if sample.abs() > LOUDEST {
            notices.warn_once(WarningCode::UnusualAudio, "some samples are far beyond full scale; they were clipped");
            *sample = sample.clamp(-LOUDEST, LOUDEST);
        }
    }
    energy(samples)
}

/// Sums in sixteen lanes, which the compiler may not do to a plain float sum.
fn energy(samples: &[f32]) -> f32 {
    let (groups, rest) = samples.as_chunks::<16>();
    let lanes = groups.iter().fold([0.0; 16], |lanes, group| std::array::from_fn(|i| lanes[i] + group[i] * group[i]));
    lanes.iter().sum::<f32>() + rest.iter().map(|sample| sample * sample).sum::<f32>()
}
