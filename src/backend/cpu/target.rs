//! Where a kernel's results go: stored, added to a residual, or quantised for the integer matmul that reads them.

use super::block::{BLOCK, Block, quantize, quantize_each};
use super::isa::Isa;
use super::math::add;
use super::tile::Tile;

/// How many times slower than the rest a core can be, as an efficiency core is, and not hold them up.
const SLOWEST_CORE: usize = 3;

pub(super) enum Target<'a> {
    Store(Tile<'a, f32>),
    Add(Tile<'a, f32>),
    Quantize(Tile<'a, Block>),
}

/// Part of a target, with its place in the whole.
pub(super) struct Piece<'a> {
    pub row: usize,
    pub column: usize,
    pub target: Target<'a>,
}

impl<'a> Target<'a> {
    pub(super) fn rows(&self) -> usize {
        match self {
            Self::Store(tile) | Self::Add(tile) => tile.rows(),
            Self::Quantize(tile) => tile.rows(),
        }
    }

    pub(super) fn columns(&self) -> usize {
        match self {
            Self::Store(tile) | Self::Add(tile) => tile.columns(),
            Self::Quantize(tile) => tile.columns() * BLOCK,
        }
    }

    pub(super) fn take_rows(&mut self, count: usize) -> Self {
        match self {
            Self::Store(tile) => Self::Store(tile.take_rows(count)),
            Self::Add(tile) => Self::Add(tile.take_rows(count)),
            Self::Quantize(tile) => Self::Quantize(tile.take_rows(count)),
        }
    }

    pub(super) fn take_columns(&mut self, count: usize) -> Self {
        match self {
            Self::Store(tile) => Self::Store(tile.take_columns(count)),
            Self::Add(tile) => Self::Add(tile.take_columns(count)),
            Self::Quantize(tile) => {
                assert_eq!(count % BLOCK, 0);
                Self::Quantize(tile.take_columns(count / BLOCK))
            }
        }
    }

    /// Pieces of at most the given size, row by row.
    pub(super) fn split(mut self, rows: usize, columns: usize) -> Vec<Piece<'a>> {
        let mut pieces = Vec::new();
        for row in (0..self.rows()).step_by(rows) {
            let mut band = self.take_rows(rows);
            for column in (0..band.columns()).step_by(columns) {
                pieces.push(Piece { row, column, target: band.take_columns(columns) });
            }
        }
        pieces
    }

    /// Bands of `rows`, cut at multiples of `columns` into pieces that shrink with the work that is left (guided
    /// self-scheduling). A slow core then ends its last piece about when the others do.
    pub(super) fn split_ever_finer(mut self, rows: usize, columns: usize, threads: usize) -> Vec<Piece<'a>> {
        let mut left = self.rows().div_ceil(rows) * self.columns().div_ceil(columns);
        let mut pieces = Vec::new();
        for row in (0..self.rows()).step_by(rows) {
            let (mut band, mut column) = (self.take_rows(rows), 0);
            while band.columns() > 0 {
                let target = band.take_columns(left.div_ceil(SLOWEST_CORE * (threads - 1) + 1) * columns);
                let width = target.columns();
                pieces.push(Piece { row, column, target });
                (column, left) = (column + width, left - width.div_ceil(columns));
            }
        }
        pieces
    }

    #[inline(always)]
    pub(super) fn put<I: Isa>(&mut self, isa: I, row: usize, column: usize, values: &[f32]) {
        match self {
            Self::Store(tile) => tile.row(row)[column..][..values.len()].copy_from_slice(values),
            Self::Add(tile) => add(isa, &mut tile.row(row)[column..][..values.len()], values),
            Self::Quantize(tile) => quantize(isa, values, &mut tile.row(row)[column / BLOCK..]),
        }
    }

    /// As `put`, for a panel's worth of several rows. Values past the last column are dropped.
    #[inline(always)]
    pub(super) fn put_lines<I: Isa>(&mut self, isa: I, first_row: usize, column: usize, lines: &[[f32; BLOCK]]) {
        let rows = (first_row..).zip(lines);
        match (self.columns() - column, self) {
            (_, Self::Quantize(tile)) => {
                quantize_each(
                    isa,
                    lines,
                    #[inline(always)]
                    |row, block| tile.row(first_row + row)[column / BLOCK] = block,
                );
            }
            // Apart, so that the usual case has a constant length.
            (BLOCK.., target) => {
                for (row, line) in rows {
                    target.put(isa, row, column, line);
                }
            }
            (rest, target) => {
                for (row, line) in rows {
                    target.put(isa, row, column, &line[..rest]);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_core_holds_up_the_others_by_one_small_piece_at_most() {
        let mut matrix = vec![0.0; 500 * 2048];
        for threads in [2, 4, 16] {
            let pieces = Target::Store(Tile::new(&mut matrix, 2048)).split_ever_finer(250, 32, threads);
            let mut ends = vec![0; threads];
            for piece in &pieces {
                let (core, end) = ends.iter_mut().enumerate().min_by_key(|(_, end)| **end).unwrap();
                *end += piece.target.columns() / 32 * if core == 0 { SLOWEST_CORE } else { 1 };
            }
            let fairest = (2 * 64 * SLOWEST_CORE).div_ceil(SLOWEST_CORE * (threads - 1) + 1);
            assert!(ends.iter().all(|&end| end <= fairest + SLOWEST_CORE), "{ends:?} against {fairest}");
        }
    }
}
