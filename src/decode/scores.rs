//! What a graph's head says of each row, and the tokens that are chosen from that.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Candidate {
    pub id: u32,
    pub log_probability: f32,
}

/// The best tokens of each row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Scores {
    candidates: Vec<Candidate>,
    per_row: usize,
}

impl Scores {
    /// From the rows of a head's output.
    pub(crate) fn new(pairs: &[f32], columns: usize) -> Self {
        let candidates =
            pairs.as_chunks().0.iter().map(|&[id, log_probability]| Candidate { id: id as u32, log_probability });
        Self { candidates: candidates.collect(), per_row: columns / 2 }
    }

    pub(crate) fn is_finite(&self) -> bool {
        // Only places for which no token was left hold −∞.
        let sound = |row: &[Candidate]| {
            row[0].log_probability.is_finite() && row.iter().all(|other| other.log_probability < f32::INFINITY)
        };
        self.each_row().all(sound)
    }

    /// Each row's candidates, best first.
    pub(crate) fn each_row(&self) -> impl Iterator<Item = &[Candidate]> {
        self.candidates.chunks(self.per_row)
    }

    #[cfg(test)]
    pub(crate) fn best_ids(&self) -> Vec<u32> {
        self.each_row().map(|row| row[0].id).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Token {
    pub id: u32,
    /// The encoder's rows that it was heard in.
    pub rows: Range<usize>,
    pub log_probability: f32,
}

/// The geometric mean.
pub(crate) fn mean_probability(tokens: &[Token]) -> f32 {
    let sum: f32 = tokens.iter().map(|token| token.log_probability).sum();
    (sum / tokens.len().max(1) as f32).exp().min(1.0)
}
