//! Where a kernel's results go: stored, added to a residual, or quantised for the integer product that reads them.

use super::block::{BLOCK, Block};
use super::isa::Isa;
use super::tile::Tile;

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

    #[inline(always)]
    pub(super) fn put<I: Isa>(&mut self, row: usize, column: usize, values: &[f32]) {
        match self {
            Self::Store(tile) => tile.row(row)[column..][..values.len()].copy_from_slice(values),
            Self::Add(tile) => {
                for (sum, value) in tile.row(row)[column..][..values.len()].iter_mut().zip(values) {
                    *sum += value;
                }
            }
            Self::Quantize(tile) => {
                for (block, values) in tile.row(row)[column / BLOCK..].iter_mut().zip(values.as_chunks().0) {
                    *block = Block::quantize::<I>(values);
                }
            }
        }
    }

    /// As `put`, for a panel's worth of values of which those past the last column are dropped.
    #[inline(always)]
    pub(super) fn put_line<I: Isa>(&mut self, row: usize, column: usize, line: &[f32; BLOCK]) {
        // Two calls, so that the usual one has a constant length.
        match self.columns() - column {
            BLOCK.. => self.put::<I>(row, column, line),
            rest => self.put::<I>(row, column, &line[..rest]),
        }
    }
}
