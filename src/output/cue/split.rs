//! Splits a passage into cues: the cheapest of all the ways that keep the limits.

use std::ops::Range;

use super::Limits;
use super::breaks::{AT_SENTENCE_END, CLEAR_PAUSE};
use super::lines::{Wrapping, trace_back, wrappings};
use super::passage::Passage;
use super::timing::MIN_CUE;
use crate::output::time::Millis;

/// No cue spans a longer silence.
pub(super) const MAX_PAUSE: Millis = 1000;

// Costs, on the scale of `breaks`.
const CUE: f64 = 20.0;
/// Times the square of a cue's unused share, which evens out neighbouring cues.
const EMPTINESS: f64 = 30.0;
/// For each sentence that ends inside a cue. It takes short sentences to make sharing one worth while.
const SHARED_CUE: f64 = 50.0;
/// Worse than a break between any two words.
const STUB: f64 = 200.0;
const TOO_BRIEF: f64 = 100.0;
/// For a pause of `MAX_PAUSE` inside a cue. It falls to nothing at `CLEAR_PAUSE`.
const BRIDGED_PAUSE: f64 = 300.0;

/// A cue is a stub by either measure, unless it fills most of its space. Width is what counts in Chinese and
/// Japanese, whose words are characters.
const STUB_WORDS: usize = 2;
const STUB_COLUMNS: usize = 10;

/// The words of each cue. The passage must not be empty.
pub(super) fn into_cues(passage: &Passage, limits: &Limits) -> Vec<Range<usize>> {
    let all = 0..passage.words.len();
    if candidates(passage, 0, limits).any(|(words, _)| words == all) {
        return vec![all];
    }
    // For each number of leading words: the least cost of their cues, and where the last of those starts.
    let mut best = vec![(f64::INFINITY, 0); all.end + 1];
    best[0].0 = 0.0;
    for start in all.clone() {
        for (words, wrapping) in candidates(passage, start, limits) {
            let total = best[start].0 + wrapping.break_cost + cost(passage, &words, limits);
            if total < best[words.end].0 {
                best[words.end] = (total, start);
            }
        }
    }
    trace_back(&all, |end| best[end].1)
}

/// The cues within the limits that open with the word at `start`. That word alone is always one of them.
fn candidates(passage: &Passage, start: usize, limits: &Limits) -> impl Iterator<Item = (Range<usize>, Wrapping)> {
    let in_time = move |words: &Range<usize>| {
        words.len() == 1
            || (passage.duration(words) <= limits.duration && passage.words[words.end - 2].pause <= MAX_PAUSE)
    };
    let count = passage.words.len();
    (start + 1..=count)
        .map(move |end| start..end)
        .take_while(in_time)
        .zip(wrappings(passage, start..count, limits))
        .take_while(|(_, wrapping)| wrapping.lines <= limits.lines)
}

fn cost(passage: &Passage, words: &Range<usize>, limits: &Limits) -> f64 {
    let (width, duration) = (passage.width(words), passage.duration(words));
    let space_used = width as f64 / (limits.width as f64 * limits.lines as f64);
    let time_used = duration as f64 / limits.duration as f64;
    let unused = 1.0 - space_used.max(time_used).min(1.0);
    let (last, inner) = passage.words[words.clone()].split_last().expect("a cue has words");
    let inner_sentence_ends = inner.iter().filter(|word| word.break_cost == AT_SENTENCE_END).count();

    let mut cost = CUE + last.break_cost + EMPTINESS * unused * unused + SHARED_CUE * inner_sentence_ends as f64;
    let bridged: Millis = inner.iter().map(|word| word.pause.saturating_sub(CLEAR_PAUSE)).sum();
    cost += BRIDGED_PAUSE * bridged as f64 / (MAX_PAUSE - CLEAR_PAUSE) as f64;
    if (words.len() <= STUB_WORDS || width <= STUB_COLUMNS) && space_used <= 0.5 {
        cost += STUB;
    }
    if duration + last.pause < MIN_CUE {
        cost += TOO_BRIEF;
    }
    cost
}
