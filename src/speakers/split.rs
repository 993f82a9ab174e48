//! Gives each word to a speaker, and splits a segment where the speaker changes.

use std::ops::Range;

use super::Span;
use super::embedding::best;
use super::turns::best_runs;
use crate::text::script::ends_sentence;
use crate::{Segment, Word};

/// The seconds of words that may go to the wrong side of a turn's edge, to keep a sentence whole. Both the edge and
/// the words' times are that uncertain.
const WITHIN_SENTENCE: f32 = 0.5;
/// A pause marks a change as a full stop does, for models that write none.
const CLEAR_PAUSE: f64 = 0.4;
const AT_SENTENCE_END: f32 = 0.02;
/// A word without a length must still count.
const MIN_WORD: f64 = 0.05;

/// `spans` are those of the segment's channel, in order, and at least one. The first part keeps all the token ids.
pub(super) fn by_speaker(mut segment: Segment, spans: &[Span]) -> Vec<(usize, Segment)> {
    let spans = beside(&segment, spans);
    let mut speakers = Vec::from_iter(spans.iter().map(|span| span.speaker));
    speakers.sort_unstable();
    speakers.dedup();
    let shares = |time: Range<f64>| -> Vec<f32> {
        let overlap = |span: &Span| (span.end.min(time.end) - span.start.max(time.start)).max(0.0) as f32;
        let own = |speaker: usize| spans.iter().filter(|span| span.speaker == speaker).map(overlap).sum();
        speakers.iter().copied().map(own).collect()
    };
    // A line of a known text stays whole.
    let may_split = speakers.len() > 1 && segment.aligned.is_none();
    let Some(offsets) = segment.word_offsets().filter(|offsets| may_split && !offsets.is_empty()) else {
        return vec![(speakers[best(shares(segment.start..segment.end))], segment)];
    };

    let (words, text) = (std::mem::take(&mut segment.words), std::mem::take(&mut segment.text));
    let steps = words.iter().enumerate().map(|(index, word)| {
        let cost = words[..index].last().map_or(0.0, |before| change_cost(before, word));
        (cost, shares(word.start..word.end.max(word.start + MIN_WORD)))
    });
    let mut ids = std::mem::take(&mut segment.ids);
    let edge = |index: usize| match index {
        0 => (0, segment.start),
        _ if index == words.len() => (text.len(), segment.end),
        _ => (offsets[index], words[index - 1].end.midpoint(words[index].start)),
    };
    let part = |(speaker, run): (usize, Range<usize>)| {
        let [(first, start), (last, end)] = [run.start, run.end].map(edge);
        let (text, ids) = (text[first..last].trim().to_owned(), std::mem::take(&mut ids));
        (speakers[speaker], Segment { start, end, text, ids, words: words[run].to_vec(), ..segment.clone() })
    };
    best_runs(steps).into_iter().map(part).collect()
}

/// Those that reach into the segment, or else the nearest.
fn beside<'a>(segment: &Segment, spans: &'a [Span]) -> &'a [Span] {
    let first = spans.partition_point(|span| span.end <= segment.start);
    let end = spans.partition_point(|span| span.start < segment.end);
    if first < end {
        return &spans[first..end];
    }
    let near = &spans[first.saturating_sub(1)..spans.len().min(first + 1)];
    &near[best(near.iter().map(|span| (span.end - segment.start).min(segment.end - span.start) as f32))..][..1]
}

fn change_cost(before: &Word, after: &Word) -> f32 {
    let pause = ((after.start - before.end) / CLEAR_PAUSE).clamp(0.0, 1.0) as f32;
    AT_SENTENCE_END + if ends_sentence(&before.text, &after.text) { 0.0 } else { WITHIN_SENTENCE * (1.0 - 0.8 * pause) }
}
