//! One turn of a live session: its text so far, and the part of it that the client has been given.
//!
//! Each partial reading may revise the last, but OpenAI's clients add the deltas together. So a delta holds only words
//! that two readings in a row agree on, and the whole of the latest reading goes beside it, in `transcript`.

use sensevox::output::Format;
use sensevox::{Segment, Transcript, Word};
use serde_json::{Value, json};

use crate::serve::formats::{add_tags, millis, separator, subtitles, usage};

pub struct Turn {
    number: u64,
    /// Where the turn began, in seconds of the session.
    pub start: f64,
    /// More than one only without turn detection.
    heard: Transcript,
    open: OpenSegment,
}

#[derive(Default)]
struct OpenSegment {
    last_reading: String,
    /// The start of a reading, up to where the deltas have come.
    given: String,
    /// When the last word of that ended.
    given_until: f64,
}

impl Turn {
    pub fn first() -> Self {
        Self { number: 1, start: 0.0, heard: Transcript::default(), open: OpenSegment::default() }
    }

    pub fn next(&self, start: f64) -> Self {
        Self { number: self.number + 1, start, ..Self::first() }
    }

    pub fn id(&self) -> String {
        format!("item_{}", self.number)
    }

    pub fn has_text(&self) -> bool {
        !self.heard.segments.is_empty()
    }

    /// The event for a partial reading, unless it brings nothing new.
    pub fn revise(&mut self, reading: &Segment) -> Option<Value> {
        let is_new = reading.text != self.open.last_reading;
        // The last word may be cut short, and its punctuation depends on what follows.
        let previous = &self.open.last_reading;
        let is_settled =
            |end: &usize| *end < reading.text.len().min(previous.len()) && previous.starts_with(&reading.text[..*end]);
        let settled = word_ends(reading).map(|(end, _)| end).take_while(is_settled).last().unwrap_or(0);
        self.open.last_reading.clone_from(&reading.text);
        let delta = self.give(reading, settled);
        (is_new || !delta.is_empty()).then(|| self.delta_event(&delta, reading))
    }

    /// The event for the rest of a finished segment's words, if any are left.
    pub fn add(&mut self, segment: Segment) -> Option<Value> {
        let delta = self.give(&segment, segment.text.len());
        let event = (!delta.is_empty()).then(|| self.delta_event(&delta, &segment));
        self.open = OpenSegment::default();
        if !segment.text.is_empty() {
            self.heard.segments.push(segment);
        }
        event
    }

    pub fn completed(&self, end: f64, include_srt: bool) -> Value {
        let mut event = json!({
            "type": "conversation.item.input_audio_transcription.completed",
            "item_id": self.id(),
            "content_index": 0,
            "transcript": self.heard.text(),
            "start_ms": millis(self.start),
            "end_ms": millis(end),
            "usage": usage((end - self.start).max(0.0)),
        });
        add_tags(&mut event, &self.heard.segments);
        if include_srt {
            event["srt"] = subtitles(&self.heard, Format::Srt).into();
        }
        event
    }

    /// The part of a reading that lies before the byte `end` and has not been given.
    fn give(&mut self, reading: &Segment, end: usize) -> String {
        let open = &mut self.open;
        let start = match reading.text.starts_with(&open.given) {
            true => open.given.len(),
            // What was given cannot be taken back, so go on from the same moment.
            false => {
                let is_given = |(_, word): &(usize, &Word)| word.start.midpoint(word.end) < open.given_until;
                word_ends(reading).take_while(is_given).last().map_or(0, |(end, _)| end)
            }
        };
        if end <= start {
            return String::new();
        }
        let before = match (start, open.given.is_empty()) {
            (0, true) => separator(&self.heard.segments, &reading.text),
            (0, false) => " ",
            _ => "",
        };
        open.given = reading.text[..end].to_owned();
        open.given_until = word_ends(reading).find(|(at, _)| *at >= end).map_or(reading.end, |(_, word)| word.end);
        format!("{before}{}", &reading.text[start..end])
    }

    fn delta_event(&self, delta: &str, reading: &Segment) -> Value {
        json!({
            "type": "conversation.item.input_audio_transcription.delta",
            "item_id": self.id(),
            "content_index": 0,
            "delta": delta,
            "transcript": self.heard.text() + separator(&self.heard.segments, &reading.text) + &reading.text,
        })
    }
}

/// Each word, with the byte of the segment's text at which it ends.
fn word_ends(segment: &Segment) -> impl Iterator<Item = (usize, &Word)> {
    segment.words.iter().scan(0, |end, word| {
        *end += segment.text[*end..].find(&word.text)? + word.text.len();
        Some((*end, word))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A word a second.
    fn reading(text: &str) -> Segment {
        let mut segment = Segment::default();
        for (index, text) in text.split(' ').enumerate() {
            let mut word = Word::default();
            (word.text, word.start, word.end) = (text.into(), index as f64, index as f64 + 0.9);
            segment.words.push(word);
        }
        segment.text = text.into();
        segment
    }

    fn deltas(partials: &[&str], last: &str) -> Vec<String> {
        let mut turn = Turn::first();
        let mut events: Vec<_> = partials.iter().filter_map(|text| turn.revise(&reading(text))).collect();
        events.extend(turn.add(reading(last)));
        events.iter().map(|event| event["delta"].as_str().unwrap().to_owned()).collect()
    }

    #[test]
    fn a_word_is_given_once_two_readings_agree_on_it() {
        let partials = ["Hell.", "Hello word.", "Hello world, please.", "Hello world, please.", "Hello world, please."];
        assert_eq!(deltas(&partials, "Hello world, please open."), ["", "", "Hello", " world,", " please open."]);
    }

    #[test]
    fn the_full_stop_of_a_partial_reading_is_not_given() {
        assert_eq!(
            deltas(&["Please open.", "Please open. the"], "Please open the door.").concat(),
            "Please open the door."
        );
    }

    #[test]
    fn a_late_revision_repeats_no_word() {
        let partials = ["Their is a", "Their is a cat"];
        assert_eq!(deltas(&partials, "There is a cat here.").concat(), "Their is a cat here.");
    }
}
