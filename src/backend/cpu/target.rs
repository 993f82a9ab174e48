//! Where a kernel's results go: stored, added to a residual, or quantised for the integer product that reads them.

use super::block::{BLOCK, Block, quantize, quantize_each};
use super::isa::Isa;
use super::math::add;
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
