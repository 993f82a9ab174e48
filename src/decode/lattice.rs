//! What a model may have heard, letter by letter, so that text in any tokenisation can be scored against it.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::scores::Candidate;
use super::timing::RowTimes;
use super::vocabulary::Vocabulary;
use crate::text::script::Script;
use crate::{Segment, Word};

/// In nats below a row's best. A candidate's fit falls from 1 to 0 over this.
const REACH: f32 = 8.0;
/// A letter that the model did not write gets a slot only if it fits this well.
const MIN_FIT: f32 = 0.5;
const ALTERNATIVES: usize = 2;

/// A place where a letter was heard, or nearly was.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Slot {
    pub heard: Option<char>,
    /// With their fits, best first.
    alternatives: [(char, f32); ALTERNATIVES],
    /// How well it fits that there is no letter here.
    pub blank_fit: f32,
    pub opens_word: bool,
    pub start: f64,
    /// Where the word around it ends.
    pub end: f64,
}

impl Slot {
    /// From 0 to 1.
    pub(crate) fn fit(&self, letter: char) -> f32 {
        let alternative = || {
            self.alternatives
                .iter()
                .find(|alternative| alternative.0 == letter)
                .map_or(0.0, |alternative| alternative.1)
        };
        if self.heard == Some(letter) { 1.0 } else { alternative() }
    }

    /// In nats, and infinite beyond the model's reach. `None` is the blank.
    pub(super) fn cost(&self, letter: Option<char>) -> f32 {
        let fit = letter.map_or(self.blank_fit, |letter| self.fit(letter));
        if fit > 0.0 { REACH * (1.0 - fit) } else { f32::INFINITY }
    }

    fn offer(&mut self, letter: Option<char>, fit: f32) {
        match letter {
            None => self.blank_fit = self.blank_fit.max(fit),
            Some(letter) if self.fit(letter) > 0.0 => {}
            Some(letter) => {
                self.alternatives.iter_mut().filter(|free| free.1 == 0.0).take(1).for_each(|free| *free = (letter, fit))
            }
        }
    }
}

/// The letters and digits of a text, without case, accents or the difference between Chinese scripts.
pub(crate) fn plain_letters(text: &str) -> Vec<char> {
    let has_han = text.contains(|character| Script::of(character) == Script::Han);
    let text = if has_han { hanconv::t2s(text) } else { text.to_owned() };
    let bare = text.nfkd().filter(|&character| !is_combining_mark(character)).nfc();
    bare.filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// For a model that gives no alternatives.
pub(crate) fn of_words(words: &[Word]) -> impl Iterator<Item = Slot> {
    words.iter().flat_map(|word| {
        let letters = plain_letters(&word.text);
        let step = (word.end - word.start) / letters.len() as f64;
        letters.into_iter().enumerate().map(move |(index, letter)| Slot {
            heard: Some(letter),
            opens_word: index == 0,
            start: word.start + step * index as f64,
            end: word.end,
            ..Slot::default()
        })
    })
}

/// Each row comes with the candidate that was chosen, and `segment` holds the words of those.
pub(super) fn of_rows<'a>(
    rows: impl Iterator<Item = (&'a Candidate, &'a [Candidate])>,
    vocabulary: &Vocabulary,
    times: RowTimes,
    segment: &Segment,
) -> Vec<Slot> {
    let (mut heard, mut slots, mut previous) = (of_words(&segment.words).peekable(), Vec::<Slot>::new(), None);
    for (index, (chosen, row)) in rows.enumerate() {
        let repeats = previous.replace(chosen.id) == Some(chosen.id);
        let fit = |candidate: &Candidate| 1.0 - (chosen.log_probability - candidate.log_probability).max(0.0) / REACH;
        let spelt = |candidate: &Candidate| match repeats && candidate.id == chosen.id {
            true => Vec::new(),
            false => plain_letters(vocabulary.text(candidate.id)),
        };
        let alternatives = row.iter().filter(|own| own.id != chosen.id && fit(own) > 0.0);
        let readings = Vec::from_iter([chosen].into_iter().chain(alternatives).map(|own| (spelt(own), fit(own))));
        let longest = readings.iter().filter(|reading| reading.1 > MIN_FIT).map(|reading| reading.0.len()).max();
        let time = segment.start + times.first + index as f64 * times.step;
        for place in 0..longest.unwrap_or(0) {
            let earliest = slots.last().map_or(segment.start, |slot| slot.start);
            let written = heard.next_if(|_| place < readings[0].0.len());
            let latest = written.map(|slot| slot.end).or(heard.peek().map(|next| next.start)).unwrap_or(segment.end);
            let start = time.min(latest).max(earliest);
            let mut slot = match written {
                Some(slot) if slot.opens_word || place > 0 => Slot { start: slot.start.max(earliest), ..slot },
                Some(slot) => Slot { start, ..slot },
                None => Slot {
                    start,
                    end: slots.last().map_or(0.0, |slot| slot.end).max(start + times.step),
                    ..Slot::default()
                },
            };
            readings.iter().for_each(|(letters, fit)| slot.offer(letters.get(place).copied(), *fit));
            slots.push(slot);
        }
    }
    slots.extend(heard);
    slots
}
