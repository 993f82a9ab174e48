//! Makes a segment of each line from its letters' matches, and says where text and audio differ.

use std::ops::Range;

use super::Aligned;
use super::known_text::{KnownText, Line};
use super::letters::{Letters, worth};
use super::viterbi::Match;
use crate::decode::lattice::Slot;
use crate::decode::words::letters;
use crate::revise::fit_words_to_text;
use crate::text::script::{divide, join, join_words};
use crate::{Segment, Warning, WarningCode, Word};

/// A line or a word whose letters fit worse than this, on average, was not heard.
pub(super) const MIN_FIT: f32 = 0.34;
/// In letters. A shorter difference is more likely the model's slip than the speaker's.
const MIN_UNWRITTEN: f32 = 6.0;
const MIN_UNHEARD: usize = 12;
/// In seconds: how long a segment outlasts its last word, and how long a letter of an unspoken line is shown.
const TAIL: f64 = 0.2;
const LETTER_SECONDS: f64 = 0.08;
const QUOTED_CHARACTERS: usize = 50;

/// A word of the text as it was heard.
struct Heard {
    text: String,
    slots: Option<Range<usize>>,
    worth: f32,
    fit: f32,
}

/// Without an `end`, the lines stop at the last one that was heard.
pub(super) fn place(
    text: &KnownText,
    letters: &Letters,
    matches: &[Match],
    slots: &[Slot],
    start: f64,
    end: Option<f64>,
) -> Aligned {
    let (mut segments, mut warnings, mut next_slot) = (Vec::new(), Vec::new(), 0);
    let mut fits = Vec::new();
    for (line, words) in text.lines.iter().zip(&letters.lines) {
        let spelt = divide(&line.text).into_iter().zip(&letters.words[words.clone()]);
        let words = spelt.map(|(text, own)| Heard::new(text, &letters.all[own.clone()], &matches[own.clone()]));
        let words: Vec<_> = words.collect();
        let total = |share: fn(&Heard) -> f32| words.iter().map(share).sum::<f32>();
        let confidence = total(|word| word.fit * word.worth) / total(|word| word.worth).max(1.0);
        let is_heard = confidence >= MIN_FIT && words.iter().any(|word| word.slots.is_some());
        let mut segment = Segment { aligned: Some(is_heard), ..line.segment() };
        if is_heard {
            for (word, own) in words.iter().filter_map(|word| Some((word, word.slots.clone()?))) {
                warnings.extend(unwritten(&slots[next_slot..own.start]));
                next_slot = own.end;
                let following = slots[own.end..].iter().find(|slot| slot.heard.is_some());
                let start = slots[own.start].start;
                let end = slots[own.end - 1].end.min(following.map_or(f64::INFINITY, |slot| slot.start)).max(start);
                segment.words.push(Word { text: word.text.clone(), start, end, probability: 0.0 });
            }
            (segment.start, segment.end) = (segment.words[0].start, segment.words[segment.words.len() - 1].end);
            segment.confidence = confidence;
            warnings.extend(unheard(line, &words).map(|text| mismatch(text).during(segment.start..segment.end)));
        } else if line.has_speech() {
            let warning = mismatch(format!("line {} was not heard: {}", line.number, quoted(&line.text)));
            warnings.push(warning.at(slots[..next_slot].last().map_or(start, |slot| slot.end)));
        }
        fits.push(Vec::from_iter(words.iter().map(|word| if is_heard { word.fit } else { 0.0 })));
        segments.push(segment);
    }
    if end.is_none() {
        let unreached = segments.iter().rev().take_while(|segment| segment.aligned == Some(false)).count();
        segments.truncate(segments.len() - unreached);
        let warned = text.lines[segments.len()..].iter().filter(|line| line.has_speech()).count();
        warnings.truncate(warnings.len() - warned);
    }
    warnings.extend(unwritten(&slots[next_slot..]));

    let last_heard = slots.last().map_or(start, |slot| slot.end);
    fill_gaps(&mut segments, &text.lines, start..end.unwrap_or(last_heard));
    for (segment, fits) in segments.iter_mut().zip(fits) {
        fit_words_to_text(segment);
        segment.words.iter_mut().zip(fits).for_each(|(word, fit)| word.probability = fit);
    }
    Aligned { segments, warnings, note: None }
}

impl Heard {
    fn new(text: String, letters: &[char], matches: &[Match]) -> Self {
        let own = || matches.iter().filter_map(|found| found.slot).map(|slot| slot as usize);
        let total: f32 = letters.iter().copied().map(worth).sum();
        let fitting: f32 = letters.iter().zip(matches).map(|(&letter, found)| worth(letter) * found.fit).sum();
        let slots = own().next().zip(own().next_back()).map(|(first, last)| first..last + 1);
        Self { text, slots, worth: total, fit: fitting / total.max(1.0) }
    }
}

/// Keeps the heard lines apart, and gives the others a time between their neighbours.
fn fill_gaps(segments: &mut [Segment], lines: &[Line], audio: Range<f64>) {
    let (mut first, mut earliest) = (0, audio.start);
    while first <= segments.len() {
        let count = segments[first..].iter().take_while(|segment| segment.aligned == Some(false)).count();
        let (before, after) = (first.checked_sub(1), Some(first + count).filter(|&after| after < segments.len()));
        let latest = after.map_or(audio.end, |after| segments[after].start).max(earliest);
        if let Some(before) = before.map(|before| &mut segments[before]) {
            let tail = TAIL.min((latest - before.end) / if count > 0 { 2.0 } else { 1.0 });
            before.end = (before.end + tail).clamp(before.start, latest);
            before.words.iter_mut().for_each(|word| word.end = word.end.min(latest));
            earliest = before.end;
        }
        // A cue, such as a sign or a sound, moves as far as its neighbour did.
        let moved = |at: usize| Some(segments[at].start - lines[at].cue.as_ref()?.shown.start);
        let shift = before.or(after).and_then(moved).unwrap_or(0.0);
        let wanted = |line: &Line| match &line.cue {
            Some(cue) => (cue.shown.start + shift, (cue.shown.end - cue.shown.start).max(TAIL)),
            None => (0.0, TAIL + LETTER_SECONDS * letters(&line.text) as f64),
        };
        let mut remaining: f64 = lines[first..][..count].iter().map(|line| wanted(line).1).sum();
        let scale = ((latest - earliest) / remaining).min(1.0);
        for (segment, line) in segments[first..][..count].iter_mut().zip(&lines[first..]) {
            let (start, length) = wanted(line);
            segment.start = start.min(latest - scale * remaining).max(earliest);
            segment.end = (segment.start + scale * length).min(latest).max(segment.start);
            (earliest, remaining) = (segment.end, remaining - length);
        }
        (first, earliest) = (first + count + 1, latest);
    }
}

pub(super) fn mismatch(message: String) -> Warning {
    Warning::new(WarningCode::Alignment, message)
}

fn unwritten(slots: &[Slot]) -> Option<Warning> {
    let heard = || slots.iter().filter(|slot| slot.heard.is_some());
    let (first, last) = heard().next().zip(heard().next_back())?;
    if heard().filter_map(|slot| slot.heard).map(worth).sum::<f32>() < MIN_UNWRITTEN {
        return None;
    }
    let words = slots.chunk_by(|_, slot| !slot.opens_word).take(QUOTED_CHARACTERS + 1);
    let words = Vec::from_iter(words.map(|word| String::from_iter(word.iter().filter_map(|slot| slot.heard))));
    let said = quoted(&join(words.iter().map(String::as_str)));
    let message = format!("the speech from {:.1} to {:.1} s is not in the text: {said}", first.start, last.end);
    Some(mismatch(message).during(first.start..last.end))
}

fn unheard(line: &Line, words: &[Heard]) -> impl Iterator<Item = String> {
    let runs = words
        .split(|word| word.fit >= MIN_FIT || word.worth == 0.0)
        .map(|run| join_words(run.iter().map(|word| &word.text[..])));
    let long = runs.filter(|run| letters(run) >= MIN_UNHEARD);
    long.map(|run| format!("part of line {} was not heard: {}", line.number, quoted(&run)))
}

fn quoted(text: &str) -> String {
    let cut = text.char_indices().nth(QUOTED_CHARACTERS);
    cut.map_or_else(|| format!("\"{text}\""), |(at, _)| format!("\"{}…\"", &text[..at]))
}
