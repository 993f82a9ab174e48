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

/// `spans` are those of the segment's channel, in order. The first part keeps all the token ids.
pub(super) fn by_speaker(mut segment: Segment, spans: &[Span], labels: &[String]) -> Vec<Segment> {
    let last = spans.partition_point(|span| span.start < segment.end).max(1).min(spans.len());
    let spans = &spans[spans.partition_point(|span| span.end <= segment.start).min(last.saturating_sub(1))..last];
    let mut speakers: Vec<&String> = spans.iter().map(|span| &labels[span.speaker]).collect();
    speakers.sort();
    speakers.dedup();
    let shares = |time: Range<f64>| -> Vec<f32> {
        let overlap = |span: &Span| (span.end.min(time.end) - span.start.max(time.start)).max(0.0) as f32;
        let own = |speaker: &String| spans.iter().filter(|span| labels[span.speaker] == *speaker).map(overlap).sum();
        speakers.iter().copied().map(own).collect()
    };
    // A line of a known text stays whole.
    let may_split = speakers.len() > 1 && segment.aligned.is_none();
    let Some(offsets) = segment.word_offsets().filter(|offsets| may_split && !offsets.is_empty()) else {
        segment.speaker = speakers.get(best(shares(segment.start..segment.end))).copied().cloned();
        return vec![segment];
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
        let (text, speaker) = (text[first..last].trim().to_owned(), Some(speakers[speaker].clone()));
        Segment {
            start,
            end,
            text,
            speaker,
            ids: std::mem::take(&mut ids),
            words: words[run].to_vec(),
            ..segment.clone()
        }
    };
    best_runs(steps).into_iter().map(part).collect()
}

fn change_cost(before: &Word, after: &Word) -> f32 {
    let pause = ((after.start - before.end) / CLEAR_PAUSE).clamp(0.0, 1.0) as f32;
    AT_SENTENCE_END + if ends_sentence(&before.text, &after.text) { 0.0 } else { WITHIN_SENTENCE * (1.0 - 0.8 * pause) }
}
