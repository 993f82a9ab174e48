//! Wraps a cue's words into few and even lines that end at good places.

use std::ops::Range;

use super::Limits;
use super::passage::Passage;

/// More than a better break or balance can gain, less than a split word: only that earns an extra line.
const LINE: f64 = 150.0;
/// Times the square of a line's unused share, which is least when the lines are even.
const RAGGEDNESS: f64 = 100.0;
/// The reader sees both sides of a line break at once, so it matters less than a break between cues.
const BREAK_WEIGHT: f64 = 0.5;

/// The cheapest way to wrap some words.
#[derive(Clone, Copy, Default)]
pub(super) struct Wrapping {
    pub lines: usize,
    /// The part of `cost` that comes from where the lines end.
    pub break_cost: f64,
    cost: f64,
    last_line_start: usize,
}

/// The wrapping of each leading part of `words`, from one word to all of them.
pub(super) fn wrappings(passage: &Passage, words: Range<usize>, limits: &Limits) -> impl Iterator<Item = Wrapping> {
    let first = words.start;
    let indent = if limits.labels_once && first > 0 { 0 } else { limits.indent };
    let width = move |line: &Range<usize>| passage.width(line) + if line.start == first { indent } else { 0 };
    let mut by_length = vec![Wrapping::default()];
    (first + 1..=words.end).map(move |end| {
        let last_lines = (first..end).rev().map(|start| start..end);
        let options = last_lines.take_while(|line| line.len() == 1 || width(line) <= limits.width).map(|line| {
            let above = by_length[line.start - first];
            let break_cost =
                if above.lines == 0 { 0.0 } else { BREAK_WEIGHT * passage.words[line.start - 1].break_cost };
            let unused = limits.width.saturating_sub(width(&line)) as f64 / limits.width as f64;
            Wrapping {
                lines: above.lines + 1,
                break_cost: above.break_cost + break_cost,
                cost: above.cost + break_cost + LINE + RAGGEDNESS * unused * unused,
                last_line_start: line.start,
            }
        });
        let best = options.min_by(|a, b| a.cost.total_cmp(&b.cost)).expect("a word can stand alone");
        by_length.push(best);
        best
    })
}

/// The words of each line.
pub(super) fn wrap(passage: &Passage, words: &Range<usize>, limits: &Limits) -> Vec<Range<usize>> {
    let wrappings: Vec<_> = wrappings(passage, words.clone(), limits).collect();
    trace_back(words, |end| wrappings[end - words.start - 1].last_line_start)
}

/// Reads a search's result: the parts of `words` in order, given where the part before each end starts.
pub(super) fn trace_back(words: &Range<usize>, start_before: impl Fn(usize) -> usize) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let mut end = words.end;
    while end > words.start {
        parts.push(start_before(end)..end);
        end = start_before(end);
    }
    parts.reverse();
    parts
}
