//! A segment's words set on one long line, measured in bytes, columns and time.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::breaks::Breaks;
use crate::Word;
use crate::output::escape;
use crate::output::time::{Millis, millis};

/// Its methods take non-empty ranges of indices into `words`.
pub(super) struct Passage {
    text: String,
    pub words: Vec<PlacedWord>,
}

pub(super) struct PlacedWord {
    bytes: Range<usize>,
    columns: Range<usize>,
    /// Never empty, and never before the previous word's end.
    spoken: Range<Millis>,
    /// The silence before the next word.
    pub pause: Millis,
    /// The cost of ending a line or a cue after this word; nothing after the last.
    pub break_cost: f64,
}

impl Passage {
    /// Each word comes with whether a space goes before it.
    pub fn new<'a>(words: impl Iterator<Item = (bool, &'a Word)>, not_before: Millis) -> Self {
        let mut passage = Self { text: String::new(), words: Vec::new() };
        for (is_spaced, word) in words {
            passage.push(word, is_spaced, not_before);
        }
        if passage.words.len() > 1 {
            passage.price_breaks();
        }
        passage
    }

    fn push(&mut self, word: &Word, is_spaced: bool, not_before: Millis) {
        let text = escape::single_line(&word.text);
        if text.is_empty() {
            return;
        }
        let (mut column, mut start) = (0, millis(word.start).max(not_before));
        if let Some(previous) = self.words.last_mut() {
            start = start.max(previous.spoken.end);
            previous.pause = start - previous.spoken.end;
            column = previous.columns.end;
            if is_spaced {
                self.text.push(' ');
                column += 1;
            }
        }
        self.words.push(PlacedWord {
            bytes: self.text.len()..self.text.len() + text.len(),
            columns: column..column + text.width(),
            spoken: start..millis(word.end).max(start + 1),
            pause: 0,
            break_cost: 0.0,
        });
        self.text.push_str(&text);
    }

    fn price_breaks(&mut self) {
        let breaks = Breaks::new(&self.text);
        for next in 1..self.words.len() {
            let after = self.words[next].bytes.clone();
            let word = &mut self.words[next - 1];
            word.break_cost = breaks.cost(word.bytes.clone(), after, word.pause);
        }
    }

    pub fn text(&self, words: &Range<usize>) -> &str {
        &self.text[self.words[words.start].bytes.start..self.words[words.end - 1].bytes.end]
    }

    /// For lines that hold the same text, broken by hand.
    pub fn words_of_lines(&self, lines: &[String]) -> Vec<Range<usize>> {
        let marks = |text: &str| text.split_whitespace().map(str::len).sum::<usize>();
        let (mut next, mut passed, mut line_end) = (0, 0, 0);
        let words = |line: &String| {
            let first = next;
            line_end += marks(line);
            while next < self.words.len() && passed < line_end {
                (passed, next) = (passed + marks(self.text(&(next..next + 1))), next + 1);
            }
            first..next
        };
        lines.iter().map(words).collect()
    }

    pub fn is_spaced_before(&self, word: usize) -> bool {
        self.words[word - 1].bytes.end < self.words[word].bytes.start
    }

    pub fn width(&self, words: &Range<usize>) -> usize {
        self.words[words.end - 1].columns.end - self.words[words.start].columns.start
    }

    pub fn spoken(&self, words: &Range<usize>) -> Range<Millis> {
        self.words[words.start].spoken.start..self.words[words.end - 1].spoken.end
    }

    pub fn duration(&self, words: &Range<usize>) -> Millis {
        let spoken = self.spoken(words);
        spoken.end - spoken.start
    }
}
