//! Whole outputs, and the made-up speech that all of this module's tests use.

mod deliverables;
mod ffmpeg;
mod formats;
mod pacing;
mod speakers;

use super::{Format, Style, Writer};
use crate::text::script::{self, Script};
use crate::{Segment, Summary, Word};

pub(super) fn word(text: &str, start: f64, end: f64) -> Word {
    Word { text: text.to_owned(), start, end, probability: 0.5 }
}

pub(super) fn segment(start: f64, end: f64, words: Vec<Word>) -> Segment {
    let text = script::join_words(words.iter().map(|word| word.text.as_str()));
    Segment { start, end, text, words, ..Segment::default() }
}

/// `text` spoken evenly from `start`, 0.25 s a word or CJK character, with 0.25 s of margin at each end.
/// An underscore between spaces is a pause of 0.5 s.
pub(super) fn speech(start: f64, text: &str) -> Segment {
    let mut words: Vec<Word> = Vec::new();
    let mut time = start + 0.25;
    for chunk in text.split(' ') {
        if chunk == "_" {
            time += 0.5;
            continue;
        }
        for (at, character) in chunk.char_indices() {
            if at == 0 || matches!(Script::of(character), Script::Han | Script::Kana) {
                words.push(word("", time, time + 0.25));
                time += 0.25;
            }
            words.last_mut().unwrap().text.push(character);
        }
    }
    segment(start, time + 0.25, words)
}

fn render(format: Format, style: &Style, segments: &[Segment]) -> String {
    let mut writer = Writer::new(Vec::new(), format, style, "a.flac");
    for segment in segments {
        writer.segment(segment).unwrap();
    }
    let summary = Summary { duration: 4.9104, model: "sensevoice".to_owned(), backend: "cpu".to_owned() };
    String::from_utf8(writer.finish(&summary).unwrap()).unwrap()
}
