//! Forced alignment: times a known text by what a model heard.
//!
//! `known_text` reads the lines, and `letters` spells them out. `blocks` cuts the work where text and audio plainly
//! agree, `viterbi` searches each block, and `lines` makes segments and warnings of the result.

mod blocks;
mod known_text;
mod letters;
mod lines;
#[cfg(test)]
mod tests;
mod viterbi;

pub use known_text::KnownText;
use letters::Letters;

use crate::Segment;
use crate::Warning;
use crate::decode::lattice::{self, Slot};
use crate::pool::Pool;

/// Gathers what is heard in one input.
#[derive(Default)]
pub(crate) struct Aligner {
    slots: Vec<Slot>,
    /// Each with the time from which it is spoken.
    languages: Vec<(f64, Option<String>)>,
}

pub(crate) struct Aligned {
    /// One for each line.
    pub segments: Vec<Segment>,
    pub warnings: Vec<Warning>,
}

impl Aligner {
    /// `slots` are the segments' own, or empty if their model gives none.
    pub(crate) fn add(&mut self, segments: &[Segment], slots: &[Slot]) {
        self.slots.extend(slots);
        for segment in segments {
            self.slots.extend(lattice::of_words(if slots.is_empty() { &segment.words } else { &[] }));
            if self.languages.last().is_none_or(|(_, language)| *language != segment.language) {
                self.languages.push((segment.start, segment.language.clone()));
            }
        }
    }

    /// `end` is where the audio ends. Without it the audio was cut short, and so the lines end with the last one heard.
    pub(crate) fn finish(self, text: &KnownText, start: f64, end: Option<f64>, pool: &Pool) -> Aligned {
        let letters = Letters::of(text);
        let blocks = blocks::cut(&letters, &self.slots);
        let matches = pool.map(blocks, |block| viterbi::search(&letters, &self.slots, block)).concat();
        let mut aligned = lines::place(text, &letters, &matches, &self.slots, start, end);
        for segment in &mut aligned.segments {
            let begun = self.languages.partition_point(|(from, _)| *from <= segment.start.midpoint(segment.end));
            segment.language = self.languages.get(begun.saturating_sub(1)).and_then(|(_, language)| language.clone());
        }
        aligned
    }
}
