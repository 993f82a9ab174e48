//! A dispatch, the parts of the arena that it touches, and the barriers that follow from them.

use std::ops::Range;

use super::set::{Access, Kernel};
use crate::backend::vulkan::ALIGNMENT;
use crate::backend::vulkan::weights::upload::Weight;

pub(crate) const MAX_ARGUMENTS: usize = 21;

/// Byte ranges of the arena: the source, the target, a side table and a second source.
pub(crate) type Windows = [Range<usize>; 4];

pub(crate) struct Dispatch {
    pub kernel: Kernel,
    pub access: Access,
    pub weight: Option<Weight>,
    /// Such as the table of a norm that a matmul applies to its source.
    pub second_weight: Option<Weight>,
    pub windows: Windows,
    pub arguments: [u32; MAX_ARGUMENTS],
    pub grid: [usize; 3],
    pub step: usize,
    /// In floating-point operations, or what takes as long.
    pub work: f64,
}

/// Rows in the arena. With several groups, each row recurs `group_stride` elements further on.
#[derive(Clone, Copy)]
pub(crate) struct Matrix {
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
        self.with_columns(&(self.columns - columns..self.columns))
    }

    pub fn with_columns(self, columns: &Range<usize>) -> Self {
        Self { start: self.start + columns.start * self.element_bytes, columns: columns.len(), ..self }
    }

    pub fn in_groups(self, groups: usize) -> Self {
        Self { columns: self.columns / groups, groups, group_stride: self.columns / groups, ..self }
    }

    pub fn row_bytes(&self) -> usize {
        self.stride * self.element_bytes
    }

    pub fn is_f16(&self) -> bool {
        self.element_bytes == 2
    }

    /// Whether its rows are whole, aligned vectors of four.
    pub fn is_aligned(&self) -> bool {
        let counts = [self.start / self.element_bytes, self.columns, self.stride, self.group_stride];
        counts.iter().all(|count| count.is_multiple_of(4))
    }

    /// The fastest way to read this matrix while writing `target`.
    pub fn access(&self, target: &Self) -> Access {
        match (self.is_aligned() && target.is_aligned(), self.is_f16()) {
            (false, _) => Access::Any,
            (true, false) => Access::Floats,
            (true, true) => Access::Halves,
        }
    }

    /// A `View` of `shaders/values.glsl`, within the matrix's window.
    pub fn view(&self) -> [u32; 3] {
        assert!(self.is_aligned() || !self.is_f16());
        [self.start % ALIGNMENT / self.element_bytes, self.stride, self.is_f16().into()].map(|word| word as u32)
    }

    /// The bytes to bind, which end on a whole vector.
    pub fn window(&self) -> Range<usize> {
        let extent = (self.rows - 1) * self.stride + (self.groups - 1) * self.group_stride + self.columns;
        self.start / ALIGNMENT * ALIGNMENT..(self.start + extent * self.element_bytes).next_multiple_of(16)
    }
}

/// What has been read and written since the last barrier.
#[derive(Default)]
pub(crate) struct Hazards {
    touched: Vec<(Range<usize>, bool)>,
    caches: Vec<(Weight, bool)>,
}

impl Hazards {
    /// Whether a barrier must come before this dispatch.
    pub fn admit(&mut self, dispatch: &Dispatch) -> bool {
        let writes = [false, true, dispatch.kernel == Kernel::ChannelNorm, false];
        let touches = || dispatch.windows.iter().cloned().zip(writes);
        let clashes = touches().any(|(window, writes)| {
            let mut earlier = self.touched.iter();
            earlier.any(|(other, written)| (writes || *written) && window.start < other.end && other.start < window.end)
        });
        let cache = dispatch.weight.filter(|weight| matches!(weight, Weight::Cache(_)));
        let cache = cache.map(|cache| (cache, dispatch.kernel == Kernel::CacheWrite));
        let clashes = clashes
            || cache.is_some_and(|(own, writes)| {
                self.caches.iter().any(|&(other, written)| own == other && (writes || written))
            });
        if clashes {
            self.touched.clear();
            self.caches.clear();
        }
        self.caches.extend(cache);
        self.touched.extend(touches());
        clashes
    }
}
