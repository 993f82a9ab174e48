//! What the user must know of a window's finished text.

use std::ops::Range;

use super::coverage;
use super::network::Whisper;
use super::segments::Passage;
use super::settings::Settings;
use super::words::PlacedWord;
use crate::model::window::{Window, describe};
use crate::{Warning, WarningCode};

/// How sure of a language outside those allowed the model must be, and for how many frames.
const FOREIGN: (f32, usize) = (0.9, 300);

/// One for each gap that is left, and for any `dropped` text, however short, that nothing has replaced. In `verified`
/// frames, only the words' times were wrong.
pub(super) fn of_missing_text(
    words: &[&PlacedWord],
    dropped: &[Range<usize>],
    verified: &[Range<usize>],
    window: &Window,
) -> Vec<Warning> {
    let mut missing = coverage::gaps(words, window, &(0..window.frames()), true);
    for frames in dropped {
        let overlaps = |other: &Range<usize>| other.start < frames.end && frames.start < other.end;
        if !missing.iter().any(overlaps) && !words.iter().any(|word| frames.contains(&word.anchor)) {
            missing.push(frames.clone());
        }
    }
    missing.retain(|gap| !verified.iter().any(|frames| frames.start <= gap.start && gap.end <= frames.end));
    missing.sort_by_key(|frames| frames.start);
    missing.iter().filter(|frames| !frames.is_empty()).map(|frames| window.missing_text(frames)).collect()
}

/// Whisper translates what it is told to take for another language, and does so fluently.
pub(super) fn of_language(passage: &Passage, window: &Window, settings: &Settings, model: &Whisper) -> Option<Warning> {
    let (verdict, codes) = (passage.language.as_ref()?, &model.tokenizer.languages);
    let (guess, probability) = verdict.guess();
    let is_foreign = !settings.languages.0.contains(&guess) && model.own_language.is_none();
    (is_foreign && probability > FOREIGN.0 && passage.frames.len() >= FOREIGN.1).then(|| {
        let seconds = window.seconds(&passage.frames);
        let (place, guess, chosen) = (describe(&seconds), &codes[guess], &codes[verdict.chosen]);
        let message = format!(
            "the speech {place} is probably {guess}, which is not among the allowed languages; it was read as {chosen}"
        );
        Warning::new(WarningCode::Language, message).during(seconds)
    })
}
