//! Convolutions over time and frequency. A few patches at a time are gathered into the rows of a product.

use std::ops::Range;

use super::Kernels;
use super::block::{BLOCK, Block};
use super::gemm::{Rows, STRIP};
use super::isa::Isa;
use super::linear::Activations;
use super::math::activate;
use super::packing::Matrix;
use super::target::Target;
use crate::graph::{Activation, Stencil};

/// Patches that a task takes at least.
const TASK_PATCHES: usize = 16 * STRIP;

/// One segment's input, whose bins are `width` items each.
struct Image<'a, T> {
    rows: Rows<'a, T>,
    times: usize,
    width: usize,
    stencil: Stencil,
    zero: T,
}

impl<I: Isa> Kernels<'_, I> {
    /// `target` has a row for each bin of each time.
    pub(super) fn conv2d(
        self,
        x: Activations,
        segments: &[Range<usize>],
        stencil: Stencil,
        matrix: Matrix,
        activation: Activation,
        mut target: Target,
    ) {
        let times = |segment: &Range<usize>| stencil.time.outputs(segment.len());
        let (bins, columns) = (target.rows() / segments.iter().map(times).sum::<usize>(), target.columns());
        let pieces = segments.iter().flat_map(|segment| {
            let pieces = target.take_rows(times(segment) * bins).split(TASK_PATCHES, columns);
            pieces.into_iter().map(move |piece| (segment, piece))
        });
        self.pool.each(pieces, |(segment, mut piece)| {
            let (times, patches) = (segment.len(), piece.row..piece.row + piece.target.rows());
            let mut convolve = |left: Activations, count: usize| match piece.target.take_rows(count) {
                Target::Add(mut sums) => {
                    self.multiply(left, matrix, 0, Activation::None, Target::Add(sums.reborrow()));
                    self.isa.run(
                        #[inline(always)]
                        || {
                            for row in 0..count {
                                activate::<I>(sums.row(row), activation);
                            }
                        },
                    );
                }
                target => self.multiply(left, matrix, 0, activation, target),
            };
            match x.skip(segment.start) {
                Activations::Floats(rows) => {
                    let image = Image { rows, times, width: stencil.channels, stencil, zero: 0.0 };
                    image.gather(self.isa, patches, |rows, count| convolve(Activations::Floats(rows), count));
                }
                Activations::Blocks(rows) => {
                    let zero = Block::quantize::<I>(&[0.0; BLOCK]);
                    let image = Image { rows, times, width: stencil.channels / BLOCK, stencil, zero };
                    image.gather(self.isa, patches, |rows, count| convolve(Activations::Blocks(rows), count));
                }
            }
        });
    }
}

impl<T: Copy> Image<'_, T> {
    /// Gives `action` the patches a strip at a time, which stays in the first-level cache, and their count.
    fn gather<I: Isa>(&self, isa: I, patches: Range<usize>, mut action: impl FnMut(Rows<T>, usize)) {
        let Stencil { time, frequency, .. } = self.stencil;
        let (run, bins) = (frequency.count * self.width, self.rows.stride / self.width);
        let (depth, output_bins) = (time.count * run, frequency.outputs(bins));
        let mut strip = vec![self.zero; STRIP * depth];
        let (mut when, mut bin) = (patches.start / output_bins, patches.start % output_bins);
        for first in patches.clone().step_by(STRIP) {
            let count = STRIP.min(patches.end - first);
            isa.run(
                #[inline(always)]
                || {
                    let mut runs = strip.chunks_exact_mut(run);
                    for _ in 0..count {
                        for (row, run) in time.sources(when, self.times).zip(runs.by_ref()) {
                            self.copy_run(row, bin, bins, run);
                        }
                        (when, bin) = if bin + 1 == output_bins { (when + 1, 0) } else { (when, bin + 1) };
                    }
                },
            );
            action(Rows { items: &strip, stride: depth }, count);
        }
    }

    /// The taps in frequency of one tap in time.
    #[inline(always)]
    fn copy_run(&self, row: Option<usize>, bin: usize, bins: usize, run: &mut [T]) {
        let Some(row) = row else { return run.fill(self.zero) };
        let (row, taps) = (self.rows.skip(row).items, self.stencil.frequency);
        match (bin * taps.stride).checked_sub(taps.reach()) {
            Some(first) if taps.dilation == 1 && first + taps.count <= bins => {
                run.copy_from_slice(&row[first * self.width..][..run.len()]);
            }
            _ => {
                for (source, tap) in taps.sources(bin, bins).zip(run.chunks_exact_mut(self.width)) {
                    match source {
                        Some(source) => tap.copy_from_slice(&row[source * self.width..][..self.width]),
                        None => tap.fill(self.zero),
                    }
                }
            }
        }
    }
}
