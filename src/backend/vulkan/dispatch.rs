//! A dispatch, the parts of the arena that it touches, and the barriers that follow from them.

use std::ops::Range;

use super::ALIGNMENT;
use super::kernels::{Access, Kernel};
use super::store::Weight;

pub(super) const MOST_CONSTANTS: usize = 18;

/// Byte ranges of the arena: the source, the target and a side table.
pub(super) type Windows = [Range<usize>; 3];

pub(super) struct Dispatch {
    pub kernel: Kernel,
    pub access: Access,
    pub weight: Option<Weight>,
    pub windows: Windows,
    pub constants: [u32; MOST_CONSTANTS],
    pub grid: [usize; 3],
    pub step: usize,
    /// In floating-point operations, or what takes as long.
    pub work: f64,
}

/// Rows in the arena. With several groups, each row recurs `group_stride` elements further on.
#[derive(Clone, Copy)]
pub(super) struct Matrix {
    /// In bytes; all other sizes count elements.
    pub start: usize,
    pub element_bytes: usize,
    pub rows: usize,
    pub columns: usize,
    pub stride: usize,
    pub groups: usize,
    pub group_stride: usize,
}

impl Matrix {
    pub fn new(start: usize, element_bytes: usize, rows: usize, columns: usize) -> Self {
        Self { start, element_bytes, rows, columns, stride: columns, groups: 1, group_stride: 0 }
    }

    pub fn slice(self, rows: &Range<usize>) -> Self {
        Self { start: self.start + rows.start * self.row_bytes(), rows: rows.len(), ..self }
    }

    pub fn last_columns(self, columns: usize) -> Self {
        Self { start: self.start + (self.columns - columns) * self.element_bytes, columns, ..self }
    }

    pub fn in_groups(self, groups: usize) -> Self {
        Self { columns: self.columns / groups, groups, group_stride: self.columns / groups, ..self }
    }

    pub fn row_bytes(&self) -> usize {
        self.stride * self.element_bytes
    }

    pub fn is_narrow(&self) -> bool {
        self.element_bytes == 2
    }

    /// Whether its rows are whole, aligned vectors of four.
    pub fn is_aligned(&self) -> bool {
        let counts = [self.start / self.element_bytes, self.columns, self.stride, self.group_stride];
        counts.iter().all(|count| count.is_multiple_of(4))
    }

    /// The fastest way to read this matrix while writing `target`.
    pub fn access(&self, target: &Self) -> Access {
        match (self.is_aligned() && target.is_aligned(), self.is_narrow()) {
            (false, _) => Access::Any,
            (true, false) => Access::Floats,
            (true, true) => Access::Halves,
        }
    }

    /// The bytes to bind, which end on a whole vector.
    pub fn window(&self) -> Range<usize> {
        let extent = (self.rows - 1) * self.stride + (self.groups - 1) * self.group_stride + self.columns;
        self.start / ALIGNMENT * ALIGNMENT..(self.start + extent * self.element_bytes).next_multiple_of(16)
    }
}

/// Push constants, in the order that their shader declares them.
#[derive(Clone, Copy, Default)]
pub(super) struct Constants {
    words: [u32; MOST_CONSTANTS],
    length: usize,
}

impl Constants {
    /// A `View` of `shaders/values.glsl`, within the matrix's window.
    pub fn view(self, matrix: &Matrix) -> Self {
        assert!(matrix.is_aligned() || !matrix.is_narrow());
        self.counts(&[matrix.start % ALIGNMENT / matrix.element_bytes, matrix.stride, matrix.is_narrow().into()])
    }

    pub fn counts(self, counts: &[usize]) -> Self {
        counts.iter().fold(self, |constants, &count| constants.word(count as u32))
    }

    pub fn floats(self, floats: &[f32]) -> Self {
        floats.iter().fold(self, |constants, float| constants.word(float.to_bits()))
    }

    pub fn then(self, rest: &Self) -> [u32; MOST_CONSTANTS] {
        rest.words[..rest.length].iter().fold(self, |constants, &word| constants.word(word)).words
    }

    fn word(mut self, word: u32) -> Self {
        self.words[self.length] = word;
        self.length += 1;
        self
    }
}

/// What has been read and written since the last barrier.
#[derive(Default)]
pub(super) struct Hazards {
    touched: Vec<(Range<usize>, bool)>,
}

impl Hazards {
    /// Whether a barrier must come before this dispatch.
    pub fn admit(&mut self, dispatch: &Dispatch) -> bool {
        let writes = [false, true, dispatch.kernel == Kernel::ChannelNorm];
        let touches = || dispatch.windows.iter().cloned().zip(writes);
        let clashes = touches().any(|(window, writes)| {
            let mut earlier = self.touched.iter();
            earlier.any(|(other, written)| (writes || *written) && window.start < other.end && other.start < window.end)
        });
        if clashes {
            self.touched.clear();
        }
        self.touched.extend(touches());
        clashes
    }
}
