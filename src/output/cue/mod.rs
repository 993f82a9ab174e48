//! Lays a segment's words out as subtitle cues.
//!
//! `breaks` prices each place between two words, `lines` and `split` search for the cheapest lines and cues within
//! the limits, and `timing` decides when each cue is shown. `pacing` then holds neighbouring cues to a broadcaster's rules.

mod breaks;
mod lines;
mod pacing;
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
use crate::settings::SpeakerLabels;
use crate::text::markup::{self, Piece};
pub(super) use pacing::{Pacer, reading_time};
use passage::Passage;

#[derive(Clone, Debug)]
pub(super) struct Cue {
    pub shown: Range<Millis>,
    pub label: Label,
    /// As much of that as the style shows here.
    pub shown_label: Label,
    /// The words on one line.
    pub text: String,
    /// The same words as they are shown. No line is empty.
    pub lines: Vec<String>,
    /// The same in SRT's markup, for a cue that the user wrote.
    pub written: Option<String>,
    /// The same again one by one, if they have times.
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

impl Cue {
    /// Its lines in another format, with what `translate` makes of the markup that the user wrote.
    pub fn marked_up(&self, escape: fn(&str) -> String, translate: impl Fn(&str) -> String) -> String {
        let Some(written) = &self.written else { return escape(&self.lines.join("\n")) };
        let line = |line: &str| {
            let pieces = markup::pieces(line, markup::srt_markup).into_iter().map(|(_, piece)| match piece {
                Piece::Character(character) => escape(character.encode_utf8(&mut [0; 4])),
                Piece::Markup(markup) => translate(&markup),
                Piece::Time(_) | Piece::Voice(_) => String::new(),
            });
            escape::single_line(&String::from_iter(pieces))
        };
        Vec::from_iter(written.lines().map(line).filter(|line| !line.is_empty())).join(&escape("\n"))
    }
}

/// A style's limits, raised to where any single word fits them.
struct Limits {
    width: usize,
    lines: usize,
    duration: Millis,
    /// Columns of the first line that the label takes. All formats leave them, so all have the same cues.
    indent: usize,
    /// Whether only the passage's first cue has the label.
    labels_once: bool,
}

/// The segment's cues, in order. None starts before `not_before`, unless the user wrote it so.
pub(super) fn lay_out(segment: &Segment, style: &Style, not_before: Millis, previous: Option<&Label>) -> Vec<Cue> {
    let label = Label::of(segment);
    let [first_label, later_label] =
        [previous, Some(&label)].map(|previous| label.shown(style.speaker_labels, previous));
    // An edit of the text outdates the cue.
    let written = segment.cue.clone().filter(|written| markup::cue_text(written) == segment.text);
    let start = millis(segment.start).max(if written.is_some() { 0 } else { not_before });
    let bounds = start..millis(segment.end).max(start + 1);
    let passage = Passage::new(segment.spaced_words().filter(|_| !style.verbatim), start);
    if passage.words.is_empty() || written.is_some() {
        let text = escape::single_line(&segment.text);
        let lines = written.as_deref().map_or_else(|| vec![text.clone()], markup::plain_lines);
        let words = shown_words(&passage, &passage.words_of_lines(&lines));
        let cue = Cue { shown: bounds, label, shown_label: first_label, text, lines, written, words, marked: None };
        return Vec::from_iter((!cue.text.is_empty()).then_some(cue));
    }

    let limits = Limits {
        width: style.max_line_width.max(1),
        lines: style.max_lines.max(1),
        duration: millis(style.max_cue_seconds).max(1),
        indent: first_label.prefix().width(),
        labels_once: style.speaker_labels == SpeakerLabels::Change && label.channel.is_none(),
    };
    let groups = split::into_cues(&passage, &limits);
    let spoken: Vec<_> = groups.iter().map(|words| passage.spoken(words)).collect();
    let cues = groups.iter().zip(timing::show(&spoken, bounds, limits.duration)).map(|(words, shown)| {
        let lines = lines::wrap(&passage, words, &limits);
        Cue {
            shown,
            label: label.clone(),
            shown_label: if words.start == 0 { &first_label } else { &later_label }.clone(),
            text: passage.text(words).to_owned(),
            written: None,
            words: shown_words(&passage, &lines),
            lines: lines.iter().map(|line| passage.text(line).to_owned()).collect(),
            marked: None,
        }
    });
    cues.collect()
}

fn shown_words(passage: &Passage, lines: &[Range<usize>]) -> Vec<ShownWord> {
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
    lines.iter().cloned().flatten().map(shown_word).collect()
}
