//! Finds each token's rows of the encoder, by dynamic time warping (DTW) over the decoder's cross-attention.

use std::ops::Range;

use super::search::Written;

/// Keeps the rows that no token attends to from counting.
const MIN_VARIANCE: f32 = 1e-6;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Span {
    /// They follow those of the token before. Empty if the tokens are crowded.
    pub rows: Range<usize>,
    /// Where among them the decoder listened hardest. A pause or skipped speech may fill the rest.
    pub peak: usize,
}

pub(super) fn align(tokens: &[Written], rows: usize) -> Vec<Span> {
    let HeadSums { raw, contrast } = HeadSums::of(tokens, rows);
    let starts = warp(&contrast, rows);
    let ends = starts.iter().skip(1).chain([&rows]);
    let spans = starts.iter().zip(ends).zip(raw.chunks(rows)).map(|((&start, &end), weights)| {
        let peak = (start..end).max_by(|&left, &right| weights[left].total_cmp(&weights[right]));
        Span { rows: start..end, peak: peak.unwrap_or(start) }
    });
    spans.collect()
}

/// Matrices of tokens by rows, summed over the heads.
struct HeadSums {
    raw: Vec<f32>,
    /// Each head's weight in standard deviations above that of the other tokens for the same row.
    contrast: Vec<f32>,
}

impl HeadSums {
    fn of(tokens: &[Written], rows: usize) -> Self {
        let (mut raw, mut contrast) = (vec![0.0; tokens.len() * rows], vec![0.0; tokens.len() * rows]);
        for head in 0..tokens[0].attention.heads() {
            let weights: Vec<Vec<f32>> = tokens.iter().map(|token| token.attention.weights(head)).collect();
            let (mut means, mut scales) = (vec![0.0; rows], vec![MIN_VARIANCE; rows]);
            let share = (tokens.len() as f32).recip();
            for weights in &weights {
                means.iter_mut().zip(weights).for_each(|(mean, weight)| *mean += share * weight);
            }
            for weights in &weights {
                let deviations = weights.iter().zip(&means).map(|(weight, mean)| weight - mean);
                scales.iter_mut().zip(deviations).for_each(|(sum, deviation)| *sum += share * deviation * deviation);
            }
            scales.iter_mut().for_each(|variance| *variance = variance.sqrt().recip());
            for ((raw, contrast), weights) in raw.chunks_mut(rows).zip(contrast.chunks_mut(rows)).zip(&weights) {
                for row in 0..rows {
                    raw[row] += weights[row];
                    contrast[row] += (weights[row] - means[row]) * scales[row];
                }
            }
        }
        Self { raw, contrast }
    }
}

/// Each token's first row, on the path from the first cell to the last that gains the most.
fn warp(gains: &[f32], rows: usize) -> Vec<usize> {
    let mut totals = gains.to_vec();
    let before = |totals: &[f32], token: usize, row: usize| {
        let moves = [(1, 1), (0, 1), (1, 0)].into_iter().filter(|&(tokens, steps)| tokens <= token && steps <= row);
        let cells = moves.map(|(tokens, steps)| (token - tokens, row - steps));
        cells
            .map(|(token, row)| (totals[token * rows + row], token, row))
            .reduce(|best, other| if other.0 > best.0 { other } else { best })
    };
    let mut starts = vec![0; gains.len() / rows];
    for token in 0..starts.len() {
        for row in 0..rows {
            totals[token * rows + row] += before(&totals, token, row).map_or(0.0, |(total, ..)| total);
        }
    }
    let mut cell = Some((starts.len() - 1, rows - 1));
    while let Some((token, row)) = cell {
        starts[token] = row;
        cell = before(&totals, token, row).map(|(_, token, row)| (token, row));
    }
    starts
}
