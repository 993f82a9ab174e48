//! From one candidate a row to tokens: repeats collapse and blanks drop out.

use std::ops::Range;

use crate::model::Candidate;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Token {
    pub id: u32,
    pub rows: Range<usize>,
    /// In its best row. At its edges a token shares the probability with the blank, however sure the model is of it.
    pub log_probability: f32,
}

pub(super) fn collapse(path: &[Candidate], blank: u32) -> Vec<Token> {
    let mut next_row = 0;
    let token = |run: &[Candidate]| {
        let rows = next_row..next_row + run.len();
        next_row = rows.end;
        let log_probability = run.iter().map(|candidate| candidate.log_probability).fold(f32::MIN, f32::max);
        Token { id: run[0].id, rows, log_probability }
    };
    path.chunk_by(|left, right| left.id == right.id).map(token).filter(|token| token.id != blank).collect()
}

/// The geometric mean.
pub(super) fn mean_probability(tokens: &[Token]) -> f32 {
    let sum: f32 = tokens.iter().map(|token| token.log_probability).sum();
    (sum / tokens.len().max(1) as f32).exp().min(1.0)
}
