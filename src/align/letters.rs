//! A known text as one run of plain letters, with the places where its words and lines start.

use std::ops::Range;

use super::known_text::KnownText;
use crate::decode::lattice::plain_letters;
use crate::decode::words::letter_worth;
use crate::text::script::divide;

/// Goes before each number, so that even one digit has an inside where the words that say it can lie.
pub(super) const NUMBER_MARK: char = '#';

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Edge {
    WithinWord,
    Word,
    Line,
}

pub(super) struct Letters {
    pub all: Vec<char>,
    /// What lies before each letter, and last after them all.
    pub edges: Vec<Edge>,
    /// Each word's letters. One that is not spoken has none.
    pub words: Vec<Range<usize>>,
    /// Each line's words.
    pub lines: Vec<Range<usize>>,
}

impl Letters {
    pub fn of(text: &KnownText) -> Self {
        let (mut all, mut edges, mut words, mut lines) = (Vec::new(), vec![Edge::Line], Vec::new(), Vec::new());
        for line in text.lines.iter() {
            let first_word = words.len();
            for (word, &is_spoken) in divide(&line.text).iter().zip(&line.is_spoken) {
                let (first, mut is_in_number) = (all.len(), false);
                for letter in plain_letters(if is_spoken { word } else { "" }) {
                    let was_in_number = std::mem::replace(&mut is_in_number, letter.is_numeric());
                    all.extend((is_in_number && !was_in_number).then_some(NUMBER_MARK).into_iter().chain([letter]));
                }
                edges.resize(all.len() + 1, Edge::WithinWord);
                edges[all.len()] = edges[all.len()].max(Edge::Word);
                words.push(first..all.len());
            }
            edges[all.len()] = Edge::Line;
            lines.push(first_word..words.len());
        }
        Self { all, edges, words, lines }
    }
}

pub(super) fn worth(letter: char) -> f32 {
    letter_worth(letter) as f32
}
