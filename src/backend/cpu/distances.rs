//! Relative positions in integer attention: what the distance from a query to a key adds to their score.

use super::gemm::{Line, Rows};
use super::isa::Isa;
use super::math::{add, scatter};
use super::packing::PANEL;
use super::scores::{Keys, Queries};

/// One head's keys for the distances. How many there are depends on the batch, so their rounding must not.
pub(super) struct Distances<'a> {
    keys: Keys<'a>,
    count: usize,
    /// Added to the queries for these keys.
    bias: &'a [f32],
    /// NaN if a key is not finite, and otherwise zero.
    poison: f32,
}

/// The scores of a panel of queries for every distance that one of them has to a key.
#[derive(Default)]
pub(super) struct DistanceScores {
    biased: Vec<f32>,
    queries: Queries,
    /// A lane's line for the first key is `PANEL - 1 - lane`.
    band: Vec<Line>,
    /// What turns them into the units of the queries' other scores.
    gains: Line,
}

impl<'a> Distances<'a> {
    /// Takes its memory from `scratch`.
    pub(super) fn new<I: Isa>(count: usize, bias: &'a [f32], scratch: &mut &'a mut [u8]) -> Self {
        Self { keys: Keys::words::<I>(count, bias.len(), scratch), count, bias, poison: 0.0 }
    }

    #[inline(always)]
    pub(super) fn pack<I: Isa>(&mut self, isa: I, keys: Rows<f32>) {
        for row in 0..self.count {
            let key = &keys.skip(row).items[..self.bias.len()];
            self.keys.put(isa, row, key);
            self.poison += 0.0 * scatter(isa, key, 0.0);
        }
    }

    pub(super) fn poison(&self) -> f32 {
        self.poison
    }
}

impl DistanceScores {
    /// Takes `count` of a segment's `rows` of `queries`, from `first` on. `scales` are those of their other scores.
    #[inline(always)]
    pub(super) fn fill<I: Isa>(
        &mut self,
        isa: I,
        Distances { keys, bias, count: distances, .. }: &Distances,
        (queries, scales): (Rows<f32>, &Line),
        [first, count, rows]: [usize; 3],
        spare: &mut [f32],
    ) {
        let size = bias.len();
        self.biased.resize(count * size, 0.0);
        for (query, biased) in (first..).zip(self.biased.chunks_mut(size)) {
            biased.copy_from_slice(&queries.skip(query).items[..size]);
            add(isa, biased, bias);
        }
        self.queries.fill(isa, keys, Rows { items: &self.biased, stride: size }, [count, size], spare);
        self.band.resize(rows + PANEL - 1, [0.0; PANEL]);
        keys.score(isa, distances / 2 + 1 - first - count, &self.queries, &mut self.band[PANEL - count..]);
        self.gains = std::array::from_fn(|lane| self.queries.scales[lane] / scales[lane]);
    }

    /// Adds to the scores of the keys from `first` on.
    #[inline(always)]
    pub(super) fn add_to<I: Isa>(&self, first: usize, scores: &mut [Line]) {
        for (line, band) in scores.iter_mut().zip(self.band[first..].windows(PANEL)) {
            for lane in 0..PANEL {
                line[lane] = I::mul_add(band[PANEL - 1 - lane][lane], self.gains[lane], line[lane]);
            }
        }
    }
}
