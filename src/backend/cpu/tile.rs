//! Rectangles of a matrix that different threads write at once.
#![allow(unsafe_code)]

use std::marker::PhantomData;

/// Sole access to a rectangle. Splitting consumes a tile, so no two tiles ever share an element.
pub(super) struct Tile<'a, T> {
    first: *mut T,
    rows: usize,
    columns: usize,
    stride: usize,
    matrix: PhantomData<&'a mut [T]>,
}

// SAFETY: a tile is a set of disjoint `&mut [T]` rows.
unsafe impl<T: Send> Send for Tile<'_, T> {}

impl<'a, T> Tile<'a, T> {
    pub(super) fn new(matrix: &'a mut [T], columns: usize) -> Self {
        Self { first: matrix.as_mut_ptr(), rows: matrix.len() / columns, columns, stride: columns, matrix: PhantomData }
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    pub(super) fn columns(&self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub(super) fn row(&mut self, row: usize) -> &mut [T] {
        assert!(row < self.rows);
        // SAFETY: the row lies within the rectangle, which nothing else can reach.
        unsafe { std::slice::from_raw_parts_mut(self.first.add(row * self.stride), self.columns) }
    }

    /// Splits off the first rows, or all if there are fewer.
    pub(super) fn take_rows(&mut self, count: usize) -> Self {
        let taken = Self { rows: count.min(self.rows), ..*self };
        self.first = self.first.wrapping_add(taken.rows * self.stride);
        self.rows -= taken.rows;
        taken
    }

    /// Splits off the first columns, or all if there are fewer.
    pub(super) fn take_columns(&mut self, count: usize) -> Self {
        let taken = Self { columns: count.min(self.columns), ..*self };
        self.first = self.first.wrapping_add(taken.columns);
        self.columns -= taken.columns;
        taken
    }

    /// The same rectangle, lent out.
    pub(super) fn reborrow(&mut self) -> Tile<'_, T> {
        Tile { matrix: PhantomData, ..*self }
    }

    pub(super) fn split_columns(mut self, count: usize) -> impl Iterator<Item = Self> {
        (0..self.columns.div_ceil(count)).map(move |_| self.take_columns(count))
    }
}
