//! Tells from a pass's result whether Whisper invented its text, or skipped some speech.

use std::ops::Range;

use super::pass::Hypothesis;
use super::search::Ending;
use super::window::Window;
use super::words::PlacedWord;
use crate::decode::words::letters;

/// Sounding frames without a word that are worth a pass of their own.
const SKIPPED_FRAMES: usize = 80;
/// A translation's words follow the audio only loosely.
const SKIPPED_IN_TRANSLATION: usize = 400;
/// About what a letter takes to say. Words with less may be misplaced, and own the gap beside them.
const LETTER_FRAMES: usize = 6;
const NEIGHBOURS: usize = 3;

/// No one figure tells. Hard speech is unsure too, but the model hears a language in it and its words cover the sound.
/// On music the model doubts that there is speech or which language it is, and writes a few stock words or a loop.
pub(super) fn is_invented(
    hypothesis: &Hypothesis,
    words: &[PlacedWord],
    window: &Window,
    frames: &Range<usize>,
    detects_language: bool,
) -> bool {
    let Hypothesis { language, no_speech_probability: no_speech, tokens, ending } = hypothesis;
    let mean = tokens.iter().map(|token| token.log_probability).sum::<f32>() / tokens.len() as f32;
    let language = language.as_ref().filter(|_| detects_language).map_or(1.0, |verdict| verdict.guess().1);
    let hears_speech = (1.0 - no_speech) * language > 0.5;
    let covered: usize = words.iter().map(|word| window.sounding_frames(&word.frames)).sum();
    let is_sparse = 3 * covered < window.sounding_frames(frames);
    match ending {
        Ending::CutOff => !hears_speech && *no_speech > 0.3,
        Ending::EndToken if is_sparse => !hears_speech || mean < -1.5,
        Ending::EndToken if mean < -1.8 => true,
        Ending::EndToken => mean < -0.5 && (*no_speech > 0.6 || (*no_speech > 0.4 && language < 0.6)),
    }
}

/// The gaps between the words that hold much sound.
pub(super) fn skipped(
    words: &[PlacedWord],
    window: &Window,
    frames: &Range<usize>,
    is_translation: bool,
) -> Vec<Range<usize>> {
    let least = if is_translation { SKIPPED_IN_TRANSLATION } else { SKIPPED_FRAMES };
    let gaps = (0..=words.len()).filter_map(|next| {
        let start = words[..next].last().map_or(frames.start, |word| word.frames.end);
        let gap = start..words.get(next).map_or(frames.end, |word| word.frames.start).max(start);
        let beside = &words[next.saturating_sub(NEIGHBOURS)..words.len().min(next + NEIGHBOURS)];
        let lacking = |word: &PlacedWord| (LETTER_FRAMES * letters(&word.text)).saturating_sub(word.frames.len());
        (window.sounding_frames(&gap) >= least + beside.iter().map(lacking).sum::<usize>()).then_some(gap)
    });
    gaps.collect()
}
