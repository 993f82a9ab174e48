//! Finds the sound that a text leaves out, and chooses the audio to decode again for it.

use std::ops::Range;

use super::words::PlacedWord;
use crate::decode::words::letters;
use crate::model::window::Window;

/// Sounding frames without a word that count as a gap.
const MIN_GAP: usize = 80;
/// About what a letter takes to say. Words with less may be misplaced, and own the gap beside them.
const LETTER_FRAMES: usize = 6;
const NEIGHBOURS: usize = 3;
/// A word's times may be off by this much without its lying across a pause.
const WORD_SLACK: usize = 4;

/// The frames between words that hold much sound. `with_stretches` adds any that hold a stretch in which the VAD heard a
/// voice, however short.
pub(super) fn gaps(
    words: &[&PlacedWord],
    window: &Window,
    frames: &Range<usize>,
    with_stretches: bool,
) -> Vec<Range<usize>> {
    let gaps = (0..=words.len()).filter_map(|next| {
        let start = words[..next].last().map_or(frames.start, |word| word.frames.end);
        let gap = start..words.get(next).map_or(frames.end, |word| word.frames.start).max(start);
        let beside = &words[next.saturating_sub(NEIGHBOURS)..words.len().min(next + NEIGHBOURS)];
        let lacking = |word: &&PlacedWord| (LETTER_FRAMES * letters(&word.text)).saturating_sub(word.frames.len());
        let is_loud = window.sounding_frames(&gap) >= MIN_GAP + beside.iter().map(lacking).sum::<usize>();
        (is_loud || with_stretches && window.is_voice && window.holds_a_stretch(&gap)).then_some(gap)
    });
    gaps.collect()
}

/// Word times are too rough to say where a gap's speech starts and ends: decoded alone, it would repeat its neighbours.
/// So each gap takes in the word on either side, and grows until it meets a pause.
pub(super) fn widen(
    gaps: &[Range<usize>],
    words: &[PlacedWord],
    window: &Window,
    frames: &Range<usize>,
) -> Vec<Range<usize>> {
    let (cuts, mut ranges) = (cuts_between(words, window, frames), Vec::<Range<usize>>::new());
    for gap in gaps {
        let next = words.partition_point(|word| word.frames.start < gap.start);
        let first = words[..next].last().map_or(frames.start, |word| word.frames.start);
        let last = words.get(next).map_or(frames.end, |word| word.frames.end).max(gap.end);
        let start = cuts.iter().rfind(|&&cut| cut <= first).map_or(frames.start, |&cut| cut);
        let end = cuts.iter().find(|&&cut| cut >= last).map_or(frames.end, |&cut| cut);
        match ranges.last_mut() {
            Some(before) if before.end >= start => before.end = before.end.max(end),
            _ => ranges.push(start..end),
        }
    }
    ranges
}

/// The pause nearest the middle of some frames, unless it lies at their very edge.
pub(super) fn central_pause(words: &[PlacedWord], window: &Window, frames: &Range<usize>) -> Option<usize> {
    let distance = |cut: &usize| cut.abs_diff(frames.start.midpoint(frames.end));
    cuts_between(words, window, frames)
        .into_iter()
        .filter(|cut| 20 * distance(cut) < 9 * frames.len())
        .min_by_key(distance)
}

fn cuts_between(words: &[PlacedWord], window: &Window, frames: &Range<usize>) -> Vec<usize> {
    let tears =
        |cut: usize, word: &PlacedWord| word.frames.start + WORD_SLACK < cut && cut + WORD_SLACK < word.frames.end;
    window.cuts(frames).into_iter().filter(|&cut| !words.iter().any(|word| tears(cut, word))).collect()
}
