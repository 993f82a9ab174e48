//! Convolutions over time and frequency. A few patches at a time are gathered into the rows of a matmul.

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
                                activate(self.isa, sums.row(row), activation);
                            }
                        },
                    );
                }
                target => self.multiply(left, matrix, 0, activation, target),
            };
            match x.skip(segment.start) {
                Activations::Floats(rows) => {
                    let rows = Rows { items: rows.items.as_chunks::<4>().0, stride: rows.stride / 4 };
                    let image = Image { rows, times, width: stencil.channels / 4, stencil, zero: [0.0; 4] };
                    image.gather(self.isa, patches, |Rows { items, stride }, count| {
                        convolve(Activations::Floats(Rows { items: items.as_flattened(), stride: 4 * stride }), count);
                    });
                }
                Activations::Blocks(rows) => {
                    let zero = Block::quantize(self.isa, &[0.0; BLOCK]);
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
        let (run, output_bins) = (frequency.count * self.width, frequency.outputs(self.rows.stride / self.width));
        let depth = time.count * run;
        let mut strip = vec![self.zero; STRIP * depth];
        for first in patches.clone().step_by(STRIP) {
            let end = patches.end.min(first + STRIP);
            isa.run(
                #[inline(always)]
                || {
                    for when in first / output_bins..end.div_ceil(output_bins) {
                        let start = when * output_bins;
                        let bins = first.max(start) - start..end.min(start + output_bins) - start;
                        for (tap, row) in time.sources(when, self.times).enumerate() {
                            let runs = &mut strip[(start + bins.start - first) * depth + tap * run..];
                            // Of a known length, a short run needs no call to copy it.
                            match run {
                                1 => self.copy_runs(row, bins.clone(), runs, 1, depth),
                                3 => self.copy_runs(row, bins.clone(), runs, 3, depth),
                                _ => self.copy_runs(row, bins.clone(), runs, run, depth),
                            }
                        }
                    }
                },
            );
            action(Rows { items: &strip, stride: depth }, end - first);
        }
    }

    /// What the taps in frequency read of one row, for each of some output bins. These runs lie `depth` apart.
    #[inline(always)]
    fn copy_runs(&self, row: Option<usize>, bins: Range<usize>, runs: &mut [T], run: usize, depth: usize) {
        let (row, taps) =
            (row.map_or(&[][..], |row| &self.rows.skip(row).items[..self.rows.stride]), self.stencil.frequency);
        for (index, bin) in bins.enumerate() {
            let own = &mut runs[index * depth..][..run];
            let first = (bin * taps.stride).checked_sub(taps.reach()).filter(|_| taps.dilation == 1);
            match first.and_then(|first| row.get(first * self.width..first * self.width + run)) {
                Some(whole) => own.copy_from_slice(whole),
                None => {
                    own.fill(self.zero);
                    for (tap, source) in taps.sources(bin, row.len() / self.width).enumerate() {
                        if let Some(source) = source {
                            own[tap * self.width..][..self.width]
                                .copy_from_slice(&row[source * self.width..][..self.width]);
                        }
                    }
                }
            }
        }
    }
}
