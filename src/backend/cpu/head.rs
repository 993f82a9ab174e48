//! The output head. Logits exist only a small tile at a time; each tile leaves its rows' best tokens and sums.

use super::Kernels;
use super::isa::Isa;
use super::linear::Activations;
use super::math::{exponentiate, largest, sum};
use super::packing::Matrix;
use super::target::Target;
use super::tile::Tile;
use crate::graph::{Activation, MAX_CANDIDATES};

const TILE_TOKENS: usize = 256;
const TILES_PER_TASK: usize = 4;

/// The classes of the tokens, and those that each row forbids.
pub(super) type Masks<'a> = Option<(&'a [f32], &'a [f32])>;

/// What is known of one row from some of its logits.
#[derive(Clone, Copy)]
struct TopK {
    largest: f32,
    /// Σ exp(logit − largest)
    sum: f32,
    /// Tokens with their logits, best first.
    best: [(usize, f32); MAX_CANDIDATES],
}

impl TopK {
    const EMPTY: Self = Self { largest: f32::MIN, sum: 0.0, best: [(0, f32::NEG_INFINITY); MAX_CANDIDATES] };

    fn add_sum(&mut self, largest: f32, sum: f32) {
        let top = self.largest.max(largest);
        self.sum = self.sum * (self.largest - top).exp() + sum * (largest - top).exp();
        self.largest = top;
    }

    /// Tokens come in rising order, so a tie stays with the lower one.
    fn offer(&mut self, token: usize, logit: f32, candidates: usize) {
        if let Some(rank) = self.best[..candidates].iter().position(|&(_, other)| logit > other) {
            self.best[rank..candidates].rotate_right(1);
            self.best[rank] = (token, logit);
        }
    }
}

impl<I: Isa> Kernels<'_, I> {
    pub(super) fn head(self, left: Activations, matrix: Matrix, candidates: usize, masks: Masks, results: &mut [f32]) {
        let tokens = matrix.dense.outputs;
        let band = left.band(results.len() / (2 * candidates));
        for (index, results) in results.chunks_mut(band * 2 * candidates).enumerate() {
            let (first_row, rows) = (index * band, results.len() / (2 * candidates));
            let masks = masks.map(|(classes, forbidden)| (classes, &forbidden[first_row..]));
            let tops = self.pool.map((0..tokens).step_by(TILES_PER_TASK * TILE_TOKENS), |start| {
                let mut tops = vec![TopK::EMPTY; rows];
                let mut logits = vec![0.0; rows * TILE_TOKENS];
                for first in (start..tokens).step_by(TILE_TOKENS).take(TILES_PER_TASK) {
                    let width = TILE_TOKENS.min(tokens - first);
                    let logits = &mut logits[..rows * width];
                    self.multiply(
                        left.skip(first_row),
                        matrix,
                        first,
                        Activation::None,
                        Target::Store(Tile::new(logits, width)),
                    );
                    update_top_k(self.isa, logits, first, candidates, masks, &mut tops);
                }
                tops
            });
            for (row, results) in results.chunks_mut(2 * candidates).enumerate() {
                let mut total = TopK::EMPTY;
                for part in tops.iter().map(|tops| &tops[row]) {
                    total.add_sum(part.largest, part.sum);
                    part.best[..candidates].iter().for_each(|&(token, logit)| total.offer(token, logit, candidates));
                }
                for (pair, (token, logit)) in results.as_chunks_mut().0.iter_mut().zip(total.best) {
                    *pair = [token as f32, logit - total.largest - total.sum.ln()];
                }
            }
        }
    }
}

fn update_top_k<I: Isa>(isa: I, logits: &mut [f32], first: usize, candidates: usize, masks: Masks, tops: &mut [TopK]) {
    isa.run(
        #[inline(always)]
        || {
            let width = logits.len() / tops.len();
            for (row, (logits, top_k)) in logits.chunks_mut(width).zip(tops).enumerate() {
                let top = largest(isa, logits);
                if top > top_k.best[candidates - 1].1 {
                    for (token, &logit) in (first..).zip(logits.iter()) {
                        if logit > top_k.best[candidates - 1].1
                            && masks
                                .is_none_or(|(classes, forbidden)| classes[token] as u32 & forbidden[row] as u32 == 0)
                        {
                            top_k.offer(token, logit, candidates);
                        }
                    }
                }
                let nan_unless_finite = sum(isa, logits, 0.0);
                top_k.add_sum(top, exponentiate(isa, logits, top, 1.0) + nan_unless_finite);
            }
        },
    );
}
