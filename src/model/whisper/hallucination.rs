//! Tells whether Whisper made its text up.

use std::ops::Range;

use super::pass::Hypothesis;
use super::search::Ending;
use super::words::PlacedWord;
use crate::model::window::Window;

/// The nats that certainty of no speech takes off a text's mean log-probability.
const NO_SPEECH_WEIGHT: f32 = 1.5;
/// The least of that score for text that covers its sound, and for text that leaves most of it out.
const MIN_SCORE: f32 = -2.0;
const MIN_SPARSE_SCORE: f32 = -1.6;
/// In music and noise the model hears no language this surely.
const CLEAR_LANGUAGE: f32 = 0.6;
const FAINT_LANGUAGE: f32 = 0.5;
const SURELY_NO_SPEECH: f32 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Credibility {
    Sound,
    /// The text cannot be used, but shorter parts of the audio may give some.
    Hallucinated,
    NoSpeech,
}

/// No one figure tells. Hard speech is unsure too, but its words cover the sound. For music the model doubts that there
/// is speech or which language it is, and writes a few stock words or a loop.
pub(super) fn assess(
    hypothesis: &Hypothesis,
    words: &[PlacedWord],
    window: &Window,
    frames: &Range<usize>,
    is_language_named: bool,
) -> Credibility {
    let Hypothesis { language, no_speech_probability: no_speech, text } = hypothesis;
    let language = language.as_ref().filter(|_| !is_language_named).map_or(1.0, |verdict| verdict.guess().1);
    let covered: usize = words.iter().map(|word| window.sounding_frames(&word.frames)).sum();
    let is_sparse = text.ending == Ending::Loop || 3 * covered < window.sounding_frames(frames);
    let score = text.mean_log_probability() - NO_SPEECH_WEIGHT * no_speech;
    match is_sparse {
        true if *no_speech > SURELY_NO_SPEECH || !window.is_voice && language < FAINT_LANGUAGE => Credibility::NoSpeech,
        true if score < MIN_SPARSE_SCORE || language < CLEAR_LANGUAGE => Credibility::Hallucinated,
        false if score < MIN_SCORE => Credibility::Hallucinated,
        _ => Credibility::Sound,
    }
}
