//! Decides where the paragraphs of a text for reading begin.

use unicode_width::UnicodeWidthStr;

use super::label::Label;
use super::time::{Millis, millis};
use crate::Segment;
use crate::text::script::{ends_sentence, space_between};

const LONG_PAUSE: Millis = 2000;
/// A paragraph of this many columns ends with its sentence, and one of twice as many with its segment.
const FULL: usize = 500;

/// How a segment follows the one before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Joint {
    First,
    Paragraph,
    /// With this between them.
    Within(&'static str),
}

#[derive(Debug, Default)]
pub(super) struct Paragraphs {
    /// The label, text and end of the last segment.
    last: Option<(Label, String, Millis)>,
    columns: usize,
}

impl Paragraphs {
    /// The segment has text.
    pub fn joint(&mut self, segment: &Segment) -> Joint {
        let (label, text) = (Label::of(segment), &segment.text);
        let joint = self.last.as_ref().map_or(Joint::First, |(last_label, last_text, end)| {
            let last_word = last_text.split_whitespace().next_back().unwrap_or_default();
            let capacity = if ends_sentence(last_word, text) { FULL } else { 2 * FULL };
            match *last_label != label || millis(segment.start) >= end + LONG_PAUSE || self.columns >= capacity {
                true => Joint::Paragraph,
                false => Joint::Within(if space_between(last_text, text) { " " } else { "" }),
            }
        });
        self.columns = text.width() + if matches!(joint, Joint::Within(_)) { self.columns } else { 0 };
        self.last = Some((label, text.clone(), millis(segment.end)));
        joint
    }

    pub fn is_open(&self) -> bool {
        self.last.is_some()
    }
}
