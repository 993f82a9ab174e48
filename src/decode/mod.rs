//! Turns scores into text, words and times. This is what the model families share; it knows none of them.
//!
//! `ctc` collapses rows into tokens, after `hotwords` has chosen among each row's candidates. `words` spells the
//! tokens out of a `vocabulary`, and `timing` places the words. `lattice` keeps the candidates for an alignment.

mod chinese;
pub(crate) mod ctc;
mod hotwords;
pub(crate) mod lattice;
mod scores;
mod tally;
#[cfg(test)]
mod tests;
pub(crate) mod timing;
mod vocabulary;
pub(crate) mod words;

pub use chinese::ChineseScript;
pub(crate) use chinese::{ScriptVotes, convert_chinese, widen_chinese_marks};
pub(crate) use hotwords::{HotwordMatch, Hotwords, parse_hotwords};
pub(crate) use scores::{Candidate, Scores, Token, mean_probability};
pub(crate) use tally::SpeechTally;
pub(crate) use vocabulary::{Piece, Vocabulary, WORD_MARK};

use crate::audio::SAMPLE_RATE;

pub(crate) fn seconds(samples: u64) -> f64 {
    samples as f64 / f64::from(SAMPLE_RATE)
}
