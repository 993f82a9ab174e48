//! The ops that reduce each column over some rows of a segment.

use std::ops::Range;

use super::Kernels;
use super::isa::Isa;
use super::math::activate;
use super::target::Target;
use super::tile::Tile;
use crate::graph::Activation;

/// Rows summed in f32 before the sum moves to f64.
pub(super) const SUMMED_ROWS: usize = 256;

impl<I: Isa> Kernels<'_, I> {
    pub(super) fn statistics(self, x: &[f32], segments: &[Range<usize>], mut target: Target) {
        let width = target.columns() / 2;
        self.pool.each(segments.iter().map(|segment| (segment, target.take_rows(1))), |(segment, mut target)| {
            let rows = &x[segment.start * width..segment.end * width];
            let mut result = self.column_means(rows, &vec![0.0; width], false);
            let correction = segment.len() as f32 / (segment.len() - 1).max(1) as f32;
            result.extend(self.column_means(rows, &result, true).iter().map(|variance| (variance * correction).sqrt()));
            target.put(self.isa, 0, 0, &result);
        });
    }

    /// `segments` are those of x.
    pub(super) fn max_pool(
        self,
        x: &[f32],
        segments: &[Range<usize>],
        size: usize,
        of_magnitudes: bool,
        mut target: Target,
    ) {
        let (width, sign) = (target.columns(), if of_magnitudes { !(1 << 31) } else { u32::MAX });
        let tasks = segments.iter().map(|segment| (segment, target.take_rows(segment.len() / size)));
        self.pool.each(tasks, |(segment, mut target)| {
            let mut largest = vec![0.0; width];
            for (row, rows) in x[segment.start * width..segment.end * width].chunks_exact(size * width).enumerate() {
                largest.fill(f32::MIN);
                for values in rows.chunks_exact(width) {
                    for (largest, value) in largest.iter_mut().zip(values) {
                        let value = f32::from_bits(value.to_bits() & sign);
                        *largest = if *largest > value { *largest } else { value };
                    }
                }
                target.put(self.isa, row, 0, &largest);
            }
        });
    }

    pub(super) fn gate(self, x: &[f32], segments: &[Range<usize>], table: &[f32], hidden: usize, mut gated: Tile<f32>) {
        let width = x.len() / gated.rows();
        let (first, second) = table.split_at((width + 1) * hidden);
        let tasks = segments.iter().map(|segment| (segment, gated.take_rows(segment.len())));
        self.pool.each(tasks, |(segment, mut gated)| {
            let means = self.column_means(&x[segment.start * width..segment.end * width], &vec![0.0; width], false);
            self.isa.run(
                #[inline(always)]
                || {
                    let mut squeezed = layer::<I>(&means, first);
                    activate(self.isa, &mut squeezed, Activation::Relu);
                    let mut gates = layer::<I>(&squeezed, second);
                    gates.iter_mut().for_each(|gate| *gate = (1.0 + (-*gate).exp()).recip());
                    for row in 0..gated.rows() {
                        for (x, gate) in gated.row(row).iter_mut().zip(&gates) {
                            *x *= gate;
                        }
                    }
                },
            );
        });
    }

    /// Each column's mean of x − centre, or of its square.
    pub(super) fn column_means(self, rows: &[f32], centres: &[f32], squared: bool) -> Vec<f32> {
        let width = centres.len();
        let parts = self.pool.map(rows.chunks(SUMMED_ROWS * width), |rows| {
            let mut sums = vec![0.0; width];
            self.isa.run(
                #[inline(always)]
                || {
                    for row in rows.chunks(width) {
                        for ((sum, x), centre) in sums.iter_mut().zip(row).zip(centres) {
                            *sum = I::mul_add(x - centre, if squared { x - centre } else { 1.0 }, *sum);
                        }
                    }
                },
            );
            sums
        });
        let total = |column: usize| parts.iter().map(|sums| f64::from(sums[column])).sum::<f64>();
        (0..width).map(|column| (total(column) / (rows.len() / width) as f64) as f32).collect()
    }
}

/// `table` has a row of weights for each input, and then a row of biases.
#[inline(always)]
fn layer<I: Isa>(inputs: &[f32], table: &[f32]) -> Vec<f32> {
    let width = table.len() / (inputs.len() + 1);
    let mut sums = table[inputs.len() * width..].to_vec();
    for (input, weights) in inputs.iter().zip(table.chunks_exact(width)) {
        for (sum, weight) in sums.iter_mut().zip(weights) {
            *sum = I::mul_add(*input, *weight, *sum);
        }
    }
    sums
}
