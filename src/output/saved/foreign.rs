//! What other programs' JSON needs before it is read like ours.

use super::{SegmentObject, WordObject};
use crate::Segment;
use crate::revise::fit_words_to_text;
use crate::text::script::join_words;

/// In seconds. About what ends a segment of ours.
const PAUSE: f64 = 0.8;

/// For an answer of OpenAI's API that has only words. Those lack the punctuation of its `text`.
pub(super) fn segments_of(words: &[WordObject], text: Option<&str>) -> Vec<SegmentObject> {
    let timed = Vec::from_iter(words.iter().filter_map(|word| Some((word.timed()?, &word.speaker))));
    let text = text.map_or_else(|| join_words(timed.iter().map(|(word, _)| &word.text[..])), str::to_owned);
    let end = timed.iter().map(|(word, _)| word.end).fold(0.0, f64::max);
    let mut whole =
        Segment { end, text, words: timed.iter().map(|(word, _)| word.clone()).collect(), ..Segment::default() };
    fit_words_to_text(&mut whole);
    let speaker_at = |time: f64| {
        let begun = timed.partition_point(|(word, _)| word.start <= time);
        timed.get(begun.saturating_sub(1)).and_then(|(_, speaker)| (*speaker).clone())
    };
    let spaced = Vec::from_iter(whole.spaced_words());
    let runs = spaced.chunk_by(|(_, before), (_, after)| {
        after.start - before.end < PAUSE && speaker_at(before.start) == speaker_at(after.start)
    });
    let segment = |run: &[(bool, &crate::Word)]| {
        let text = run.iter().flat_map(|(is_spaced, word)| [if *is_spaced { " " } else { "" }, &word.text]);
        let words = run.iter().map(|(_, word)| WordObject {
            word: word.text.clone(),
            start: Some(word.start),
            end: Some(word.end),
            probability: Some(word.probability),
            speaker: None,
        });
        SegmentObject {
            start: Some(run[0].1.start),
            end: run.iter().map(|(_, word)| word.end).reduce(f64::max),
            speaker: speaker_at(run[0].1.start),
            text: String::from_iter(text).into_bytes().into(),
            words: Some(words.collect()),
            ..SegmentObject::default()
        }
    };
    runs.map(segment).collect()
}

/// whisper.cpp cuts text between bytes. A character goes to the segment that it starts in. Also says whether any bytes
/// belonged to none.
pub(super) fn whole_characters<'a>(texts: impl Iterator<Item = &'a [u8]>) -> (Vec<String>, bool) {
    let (mut bytes, mut ends) = (Vec::new(), Vec::new());
    for text in texts {
        bytes.extend(text);
        ends.push(bytes.len());
    }
    let (mut whole, mut at) = (vec![String::new(); ends.len()], 0);
    for chunk in bytes.utf8_chunks() {
        for (offset, character) in chunk.valid().char_indices() {
            whole[ends.partition_point(|&end| end <= at + offset)].push(character);
        }
        at += chunk.valid().len() + chunk.invalid().len();
    }
    (whole, str::from_utf8(&bytes).is_err())
}
