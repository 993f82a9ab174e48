//! Lays a segment's words out as subtitle cues.
//!
//! `breaks` prices each place between two words, `lines` and `split` search for the cheapest lines and cues within
//! the limits, and `timing` decides when each cue is shown.

mod breaks;
mod lines;
mod passage;
#[cfg(test)]
mod properties;
mod split;
#[cfg(test)]
mod tests;
mod timing;

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::label::Label;
use super::time::{Millis, millis};
use super::{Style, escape};
use crate::Segment;
use crate::text::markup;
use passage::Passage;

#[derive(Clone, Debug)]
pub(super) struct Cue {
    pub shown: Range<Millis>,
    pub label: Label,
    /// The words on one line.
    pub text: String,
    /// The same words as they are shown. No line is empty.
    pub lines: Vec<String>,
    /// The same in SRT's markup, for a cue that the user wrote.
    pub written: Option<String>,
    /// The same again one by one, if they are to be highlighted and have times.
    pub words: Vec<ShownWord>,
    /// The word that stands out.
    pub marked: Option<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct ShownWord {
    /// A space, a line break or nothing.
    pub before: &'static str,
    pub text: String,
    pub spoken: Range<Millis>,
}

/// A style's limits, raised to where any single word fits them.
struct Limits {
    width: usize,
    lines: usize,
    duration: Millis,
    /// Columns of the first line that the label takes. All formats leave them, so all have the same cues.
    indent: usize,
}

/// The segment's cues, in order. None starts before `not_before`.
pub(super) fn lay_out(segment: &Segment, style: &Style, not_before: Millis) -> Vec<Cue> {
    let label = Label::of(segment);
    let start = millis(segment.start).max(not_before);
    let bounds = start..millis(segment.end).max(start + 1);
    let passage = Passage::new(segment.spaced_words().filter(|_| !style.verbatim), start);
    // An edit of the text outdates the cue.
    let written = segment.cue.clone().filter(|written| markup::cue_text(written) == segment.text);
    if passage.words.is_empty() || written.is_some() {
        let text = escape::single_line(&segment.text);
        let lines = written.as_deref().map_or_else(|| vec![text.clone()], markup::plain_lines);
        let words = shown_words(&passage, &passage.words_of_lines(&lines), style);
        let cue = Cue { shown: bounds, label, text, lines, written, words, marked: None };
        return Vec::from_iter((!cue.text.is_empty()).then_some(cue));
    }

    let limits = Limits {
        width: style.max_line_width.max(1),
        lines: style.max_lines.max(1),
        duration: millis(style.max_cue_seconds).max(1),
        indent: label.prefix().width(),
    };
    let groups = split::into_cues(&passage, &limits);
    let spoken: Vec<_> = groups.iter().map(|words| passage.spoken(words)).collect();
    let cues = groups.iter().zip(timing::show(&spoken, bounds, limits.duration)).map(|(words, shown)| {
        let lines = lines::wrap(&passage, words, &limits);
        Cue {
            shown,
            label: label.clone(),
            text: passage.text(words).to_owned(),
            written: None,
            words: shown_words(&passage, &lines, style),
            lines: lines.iter().map(|line| passage.text(line).to_owned()).collect(),
            marked: None,
        }
    });
    cues.collect()
}

fn shown_words(passage: &Passage, lines: &[Range<usize>], style: &Style) -> Vec<ShownWord> {
    let shown_word = |index: usize| {
        let before = match index {
            _ if index == lines[0].start => "",
            _ if lines.iter().any(|line| line.start == index) => "\n",
            _ if passage.is_spaced_before(index) => " ",
            _ => "",
        };
        let word = index..index + 1;
        ShownWord { before, text: passage.text(&word).to_owned(), spoken: passage.spoken(&word) }
    };
    lines.iter().filter(|_| style.highlight_words).cloned().flatten().map(shown_word).collect()
}
