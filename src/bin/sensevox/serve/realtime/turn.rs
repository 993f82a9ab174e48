//! One turn of a live session: its text so far, and the part of it that the client has been given.
//!
//! Each partial hypothesis may revise the last, but OpenAI's clients add the deltas together. So a delta holds only
//! words that two hypotheses in a row agree on, and the whole of the latest hypothesis goes beside it, in
//! `transcript`.

use sensevox::output::Format;
use sensevox::{Segment, Transcript, Warning, Word};
use serde_json::{Value, json};

use super::settings::Settings;
use crate::serve::formats::{Outcome, add_tags, millis, own_segments, separator, usage};
use crate::serve::warnings;

pub struct Turn {
    number: u64,
    /// Where the turn began, in seconds of the session.
    pub start: f64,
    /// More than one only without turn detection.
    finished: Transcript,
    open: OpenSegment,
}

#[derive(Default)]
struct OpenSegment {
    last_hypothesis: String,
    /// The start of a hypothesis, up to where the deltas have come.
    sent: String,
    /// When the last word of that ended.
    sent_until: f64,
}

impl Turn {
    pub fn first() -> Self {
        Self { number: 1, start: 0.0, finished: Transcript::default(), open: OpenSegment::default() }
    }

    pub fn next(&self, start: f64) -> Self {
        Self { number: self.number + 1, start, ..Self::first() }
    }

    pub fn id(&self) -> String {
        format!("item_{}", self.number)
    }

    pub fn has_news(&self) -> bool {
        !self.finished.segments.is_empty() || !self.finished.warnings.is_empty()
    }

    pub fn warn(&mut self, warning: Warning) {
        self.finished.warnings.push(warning);
    }

    /// The event for a partial hypothesis, unless it brings nothing new.
    pub fn revise(&mut self, hypothesis: &Segment) -> Option<Value> {
        let is_new = hypothesis.text != self.open.last_hypothesis;
        // The last word may be cut short, and its punctuation depends on what follows.
        let previous = &self.open.last_hypothesis;
        let is_settled = |end: &usize| {
            *end < hypothesis.text.len().min(previous.len()) && previous.starts_with(&hypothesis.text[..*end])
        };
        let settled = word_ends(hypothesis).map(|(end, _)| end).take_while(is_settled).last().unwrap_or(0);
        self.open.last_hypothesis.clone_from(&hypothesis.text);
        let delta = self.take_delta(hypothesis, settled);
        (is_new || !delta.is_empty()).then(|| self.delta_event(&delta, hypothesis))
    }

    /// The event for the rest of a finished segment's words, if any are left.
    pub fn add(&mut self, segment: Segment) -> Option<Value> {
        let delta = self.take_delta(&segment, segment.text.len());
        let event = (!delta.is_empty()).then(|| self.delta_event(&delta, &segment));
        self.open = OpenSegment::default();
        if !segment.text.is_empty() {
            self.finished.segments.push(segment);
        }
        event
    }

    pub fn completed(&self, end: f64, settings: &Settings) -> Value {
        let mut event = json!({
            "type": "conversation.item.input_audio_transcription.completed",
            "item_id": self.id(),
            "content_index": 0,
            "transcript": self.finished.text(),
            "start_ms": millis(self.start),
            "end_ms": millis(end),
            "usage": usage((end - self.start).max(0.0)),
        });
        add_tags(&mut event, &self.finished);
        warnings::add_to_object(&mut event, &self.finished.warnings);
        if settings.include.srt {
            let outcome = Outcome { transcript: self.finished.clone(), ..Outcome::default() };
            event["srt"] = outcome.file(Format::Srt, &settings.style).into();
        }
        if settings.include.segments {
            event["segments"] = own_segments(&self.finished.segments, 0).into();
        }
        event
    }

    /// The part of a hypothesis that lies before the byte `end` and has not been given.
    fn take_delta(&mut self, hypothesis: &Segment, end: usize) -> String {
        let open = &mut self.open;
        let start = match hypothesis.text.starts_with(&open.sent) {
            true => open.sent.len(),
            // What was given cannot be taken back, so go on from the same moment.
            false => {
                let is_sent = |(_, word): &(usize, &Word)| word.start.midpoint(word.end) < open.sent_until;
                word_ends(hypothesis).take_while(is_sent).last().map_or(0, |(end, _)| end)
            }
        };
        if end <= start {
            return String::new();
        }
        let before = match (start, open.sent.is_empty()) {
            (0, true) => separator(&self.finished.segments, &hypothesis.text),
            (0, false) => " ",
            _ => "",
        };
        open.sent = hypothesis.text[..end].to_owned();
        open.sent_until = word_ends(hypothesis).find(|(at, _)| *at >= end).map_or(hypothesis.end, |(_, word)| word.end);
        format!("{before}{}", &hypothesis.text[start..end])
    }

    fn delta_event(&self, delta: &str, hypothesis: &Segment) -> Value {
        json!({
            "type": "conversation.item.input_audio_transcription.delta",
            "item_id": self.id(),
            "content_index": 0,
            "delta": delta,
            "transcript": self.finished.text() + separator(&self.finished.segments, &hypothesis.text) + &hypothesis.text,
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
    fn hypothesis(text: &str) -> Segment {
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
        let mut events: Vec<_> = partials.iter().filter_map(|text| turn.revise(&hypothesis(text))).collect();
        events.extend(turn.add(hypothesis(last)));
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
