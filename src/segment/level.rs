//! How loud audio is. Levels are kept in four bands, so that noise in one does not hide speech in another.

use crate::audio::features::{CLICK_FRAMES, Frame, MEL_BINS, energy_of_log};

/// A frame's power below 650 Hz, to 1.8 kHz, to 4 kHz, and above.
pub(super) type Bands = [f32; BANDS];

const BANDS: usize = 4;
/// White noise of one 16-bit step gives about this. Whatever is fainter counts as equally silent.
const FAINTEST: Bands = [80.0, 1_500.0, 14_000.0, 65_000.0];
/// No word is shorter than 0.1 s.
const MIN_FRAMES: usize = 8;
/// Averaged over this many frames, steady noise barely moves, while a syllable still stands out.
const SYLLABLE_FRAMES: usize = 8;
/// 5 dB.
const MIN_RISE: f32 = 3.2;
const ONSET_FRAMES: usize = 4;
/// How long a sound must last to be told from a syllable: noise, and a tone, which is far steadier.
const NOISE_FRAMES: usize = 80;
const TONE_FRAMES: usize = 10;
/// Frames on each side of a cut whose levels count, at three scales: a gap between words beats a consonant's closure,
/// and a long pause beats both.
const CUT_REACHES: [usize; 3] = [2, 5, 15];
/// What the earliest cut must be quieter by than the latest, in decibels, since long segments are read better.
const EARLY_CUT_PENALTY: f32 = 1.0;

pub(super) fn bands(frame: &Frame) -> Bands {
    let mut energies = *frame;
    energies.iter_mut().for_each(|value| *value = energy_of_log(*value));
    let bins = energies.as_chunks::<{ MEL_BINS / BANDS }>().0;
    std::array::from_fn(|band| FAINTEST[band] + bins[band].iter().sum::<f32>())
}

pub(super) fn mean(frames: &[Bands]) -> Bands {
    std::array::from_fn(|band| frames.iter().map(|bands| bands[band]).sum::<f32>() / frames.len() as f32)
}

pub(super) fn power(bands: Bands) -> f32 {
    bands.iter().sum()
}

/// False for silence, clicks, steady noise or tones, even those that start and stop, and clips too short for a word.
pub(super) fn has_sound(frames: &[Bands]) -> bool {
    if frames.len() < MIN_FRAMES {
        return false;
    }
    // A clip cut close around one word has no space for a long average.
    let width = SYLLABLE_FRAMES.min(frames.len() / 4);
    let smooth: Vec<Bands> = frames.windows(width).map(mean).collect();
    let background = background(&smooth);
    let rises = |bands: &Bands| bands.iter().zip(background).any(|(&power, low)| power > MIN_RISE * low);
    let mut end = 0;
    smooth.chunk_by(|before, after| rises(before) == rises(after)).any(|run| {
        end += run.len();
        let covered = &frames[end - run.len()..end + width - 1];
        let margin = width + ONSET_FRAMES;
        let middle = covered.get(margin..covered.len().saturating_sub(margin)).unwrap_or_default();
        rises(&run[0])
            && match middle.len() {
                NOISE_FRAMES.. => has_sound(middle),
                TONE_FRAMES.. => !is_tone(middle),
                _ => covered.iter().filter(|bands| rises(bands)).count() > CLICK_FRAMES,
            }
    })
}

/// Whether the bands within 30 dB of the strongest stay within half a decibel, as no voice does.
fn is_tone(frames: &[Bands]) -> bool {
    let usual = mean(frames);
    let faint = usual.into_iter().fold(0.0, f32::max) / 1000.0;
    let holds =
        |bands: Bands| bands.iter().zip(usual).all(|(power, usual)| (power - usual).abs() < 0.12 * usual + faint);
    frames.windows(TONE_FRAMES / 2).map(mean).all(holds)
}

/// Each frame's decibels above the background of them all.
pub(super) fn loudness(frames: &[Bands]) -> Vec<f32> {
    let background = background(frames);
    let rise = |bands: &Bands| bands.iter().zip(background).map(|(power, low)| power / low).sum::<f32>() / BANDS as f32;
    frames.iter().map(|bands| 10.0 * rise(bands).log10()).collect()
}

/// The best frame to cut at, past the first quarter of at least a second's frames.
pub(super) fn quietest(frames: &[Bands]) -> usize {
    let loudness = loudness(frames);
    let around = |frame: usize, reach: usize| loudness[frame - reach..=frame + reach].iter().sum::<f32>();
    let cost = |frame: usize| {
        let levels = CUT_REACHES.map(|reach| around(frame, reach) / (2 * reach + 1) as f32);
        levels.iter().sum::<f32>() / levels.len() as f32 - EARLY_CUT_PENALTY * frame as f32 / frames.len() as f32
    };
    let costs = (frames.len() / 4..frames.len() - CUT_REACHES[2]).map(|frame| (frame, cost(frame)));
    let (frame, _) = costs.min_by(|left, right| left.1.total_cmp(&right.1)).expect("a second has space for a cut");
    // A frame's middle lies where the next one starts.
    frame + 1
}

/// The level that a tenth of the frames lie under.
fn background(frames: &[Bands]) -> Bands {
    std::array::from_fn(|band| {
        let mut powers: Vec<f32> = frames.iter().map(|bands| bands[band]).collect();
        *powers.select_nth_unstable_by(frames.len() / 10, f32::total_cmp).1
    })
}
