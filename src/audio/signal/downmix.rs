//! Folds a block's channels into one, or keeps them apart, and makes every sample safe to compute with.
//!
//! Every channel is decoded in full, since only all of them can show that they would cancel.

use crate::WarningCode;
use crate::audio::block::{Block, Mix};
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
/// After so many seconds in which no block has cancelled, the mean is used whatever came before.
const AGREED_AFTER: f32 = 0.2;

/// How long the channels have gone without cancelling.
#[derive(Default)]
struct Agreement(f32);

impl Agreement {
    /// Says whether that is long enough with this block.
    fn add(&mut self, mix: Mix, block: &Block) -> bool {
        self.0 = if mix.sum_energy >= SOUND_ABOVE * mix.channel_energy { self.0 + block.seconds() as f32 } else { 0.0 };
        self.0 >= AGREED_AFTER
    }
}

/// Takes the mean on the thread that decodes a run of blocks, wherever [`Downmix`] is sure to do the same. One thread
/// would take longer to read all the channels than many take to decode them.
#[derive(Default)]
pub(crate) struct Premix(Agreement);

impl Premix {
    /// `None` is a damaged packet.
    pub fn apply(&mut self, block: Option<Block>) -> Option<Block> {
        let planes = block.as_ref().map_or(&[][..], |block| &block.planes);
        let energies = Vec::from_iter(planes.iter().map(|plane| energy(plane)));
        if planes.len() < 2 || planes.iter().zip(&energies).any(|(plane, &energy)| needs_repair(plane, energy)) {
            *self = Self::default();
            return block;
        }
        let (mean, mix) = mixed(planes, &energies);
        block.map(
            |block| if self.0.add(mix, &block) { Block { planes: vec![mean], mix: Some(mix), ..block } } else { block },
        )
    }
}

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
    agreement: Agreement,
}

impl Downmix {
    pub fn new(split: bool) -> Self {
        Self { split, ..Self::default() }
    }

    pub fn splits(&self) -> bool {
        self.split
    }

    pub fn apply(&mut self, block: &mut Block, notices: &mut Notices) {
        if let Some(mix) = block.mix {
            self.observe(mix, block, &[], notices);
            return;
        }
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
        let (mean, mix) = mixed(&block.planes, energies);
        let stand_in = self.observe(mix, block, energies, notices);
        stand_in.and_then(|channel| block.planes.get_mut(channel)).map_or(mean, std::mem::take)
    }

    /// Gives the channel that is to stand in for this block's mean.
    fn observe(&mut self, mix: Mix, block: &Block, energies: &[f32], notices: &mut Notices) -> Option<usize> {
        let seconds = block.seconds() as f32;
        let decay = (-seconds / MEMORY).exp();
        self.sum_energy = self.sum_energy * decay + mix.sum_energy;
        self.channel_energy = self.channel_energy * decay + mix.channel_energy;

        if self.sum_energy > SOUND_ABOVE * self.channel_energy {
            (self.stand_in, self.cancelled_seconds) = (None, 0.0);
        } else if self.sum_energy < CANCELLING_BELOW * self.channel_energy {
            let loudest = (0..energies.len()).rev().max_by(|&a, &b| energies[a].total_cmp(&energies[b]));
            self.stand_in = self.stand_in.or(loudest);
            self.cancelled_seconds += if mix.channel_energy > 0.0 { seconds } else { 0.0 };
            if self.cancelled_seconds >= WARN_AFTER {
                notices.warn_once(
                    WarningCode::UnusualAudio,
                    "the channels are in opposite phase and would cancel; one of them is used alone",
                );
            }
        }
        let has_agreed = self.agreement.add(mix, block);
        self.stand_in.filter(|_| !has_agreed)
    }
}

fn mixed(planes: &[Vec<f32>], energies: &[f32]) -> (Vec<f32>, Mix) {
    let (mean, channels) = (mean(planes), planes.len());
    let sum_energy = energy(&mean) * channels.pow(2) as f32;
    (mean, Mix { channels, sum_energy, channel_energy: energies.iter().sum() })
}

/// Stereo takes one pass.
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

fn needs_repair(samples: &[f32], energy: f32) -> bool {
    !(energy <= LOUDEST * LOUDEST || are_within(samples, LOUDEST))
}

/// A NaN is within no bound.
pub(crate) fn are_within(values: &[f32], magnitude: f32) -> bool {
    // No early exit, so that the check vectorises.
    values.iter().fold(true, |within, value| within & (value.abs() <= magnitude))
}

fn repaired_energy(samples: &mut [f32], notices: &mut Notices) -> f32 {
    let found = energy(samples);
    if !needs_repair(samples, found) {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::noise;

    #[test]
    fn a_premix_changes_no_sample_wherever_its_runs_start() {
        // Loud channels that cancel, faint ones that are unrelated, and a sample that is no number.
        let block = |index: u64| {
            let (is_faint, seed) = (index % 60 >= 20, 2 * index + 1);
            let mut left = Vec::from_iter(noise(seed).take(400).map(|x| if is_faint { x / 100.0 } else { x }));
            let other = noise(seed + 1).map(|x| x / 100.0);
            let right = left.iter().zip(other).map(|(left, other)| if is_faint { other } else { -left }).collect();
            left[0] = if index == 100 { f32::NAN } else { left[0] };
            Block::new(16_000, vec![left, right])
        };
        let downmixed = |run_blocks: u64| {
            let (mut downmix, mut premix, mut premixed) = (Downmix::new(false), Premix::default(), 0);
            let planes = Vec::from_iter((0..180).map(|index| {
                if index % run_blocks == 0 {
                    premix = Premix::default();
                }
                let mut block = premix.apply(Some(block(index))).unwrap();
                premixed += usize::from(block.mix.is_some());
                downmix.apply(&mut block, &mut Notices::default());
                block.planes
            }));
            (planes, premixed)
        };
        let (plain, none) = downmixed(1);
        assert_eq!((none, &plain[70][0]), (0, &block(70).planes[0]));
        for (planes, premixed) in [25, 33, 180].map(downmixed) {
            assert!(premixed > 50 && planes == plain, "{premixed}");
        }
    }
}
