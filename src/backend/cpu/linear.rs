//! Matmuls with packed weights, divided among threads, with bias, activation and residual fused in.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::Kernels;
use super::block::{BLOCK, Block};
use super::gemm::{Line, Rows, STRIP, Upcoming, gemm_f32, gemm_q8_fetching, widen};
use super::isa::Isa;
use super::math::{activate, add, scale};
use super::matrix_unit::MIN_DEPTH;
use super::packing::{Matrix, PANEL};
use super::target::{Piece, Target};
use super::tile::Tile;
use crate::graph::{Activation, Dense};
use crate::weights::Element;

/// A band of activations should stay in the second-level cache while every panel passes over it.
const BAND_BYTES: usize = 256 << 10;

/// A `Line` that no vector load has to straddle two cache lines for.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct AlignedLine(pub Line);

#[derive(Clone, Copy)]
pub(super) enum Activations<'a> {
    Floats(Rows<'a, f32>),
    Blocks(Rows<'a, Block>),
}

impl Activations<'_> {
    pub(super) fn skip(self, rows: usize) -> Self {
        match self {
            Self::Floats(left) => Self::Floats(left.skip(rows)),
            Self::Blocks(left) => Self::Blocks(left.skip(rows)),
        }
    }

    pub(super) fn skip_columns(self, columns: usize) -> Self {
        match self {
            Self::Floats(left) => Self::Floats(Rows { items: &left.items[columns..], ..left }),
            Self::Blocks(left) => Self::Blocks(Rows { items: &left.items[columns / BLOCK..], ..left }),
        }
    }

    /// Every `step`th row.
    pub(super) fn step_by(self, step: usize) -> Self {
        match self {
            Self::Floats(left) => Self::Floats(Rows { stride: left.stride * step, ..left }),
            Self::Blocks(left) => Self::Blocks(Rows { stride: left.stride * step, ..left }),
        }
    }

    /// Calls `action` with the first `rows` between rows of zeros.
    pub(super) fn with_padding<I: Isa>(self, isa: I, rows: usize, padding: usize, action: impl FnOnce(Activations)) {
        fn padded<T: Copy>(left: Rows<T>, rows: usize, padding: usize, zero: T) -> Vec<T> {
            let zeros = vec![zero; padding * left.stride];
            [&zeros, &left.items[..rows * left.stride], &zeros].concat()
        }
        match self {
            _ if padding == 0 => action(self),
            Self::Floats(left) => {
                action(Activations::Floats(Rows { items: &padded(left, rows, padding, 0.0), ..left }))
            }
            Self::Blocks(left) => {
                let zero = Block::quantize(isa, &[0.0; PANEL]);
                action(Activations::Blocks(Rows { items: &padded(left, rows, padding, zero), ..left }));
            }
        }
    }

    /// The height of even bands that fit the cache.
    pub(super) fn band(self, rows: usize) -> usize {
        let row_bytes = match self {
            Self::Floats(left) => left.stride * size_of::<f32>(),
            Self::Blocks(left) => left.stride * size_of::<Block>(),
        };
        let max = (BAND_BYTES / row_bytes).clamp(2 * STRIP, 12 * STRIP);
        rows.div_ceil(rows.div_ceil(max)).next_multiple_of(STRIP)
    }
}

impl<I: Isa> Kernels<'_, I> {
    pub(super) fn linear(self, left: Activations, matrix: Matrix, activation: Activation, target: Target) {
        if let (Some(unit), Activations::Blocks(left), MIN_DEPTH..) = (self.matrix_unit, left, matrix.dense.inputs) {
            return self.linear_on_tiles(unit, left, matrix, activation, target);
        }
        let band = left.band(target.rows());
        self.pool.each(target.split_ever_finer(band, PANEL, self.pool.available()), |Piece { row, column, target }| {
            self.multiply(left.skip(row), matrix, column, activation, target);
        });
    }

    /// Fills `target` on this thread with the outputs from `first_output` on, which opens a panel.
    pub(super) fn multiply(
        self,
        left: Activations,
        matrix: Matrix,
        first_output: usize,
        activation: Activation,
        mut target: Target,
    ) {
        let (isa, dense) = (self.isa, matrix.dense);
        let mut widened = vec![AlignedLine::zeroed(); if dense.element == Element::F16 { dense.inputs } else { 0 }];
        let mut strip = [AlignedLine::zeroed(); STRIP];
        for column in (0..target.columns()).step_by(PANEL) {
            let output = first_output + column;
            let mut panel = matrix.panel(output / PANEL);
            if dense.element == Element::F16 {
                widen(isa, cast_slice(panel), cast_slice_mut(&mut widened));
                panel = cast_slice(&widened);
            }
            let bias = panel_bias(dense, output);

            // Weights come from main memory once a graph, so the next panel is fetched while this one works.
            let next = matrix.panel(output / PANEL + 1);
            let mut shares = next.chunks(next.len().div_ceil(target.rows().div_ceil(STRIP)).max(1));
            for row in (0..target.rows()).step_by(STRIP) {
                let upcoming = Upcoming(shares.next().unwrap_or_default());
                let lines = cast_slice_mut(&mut strip[..STRIP.min(target.rows() - row)]);
                match left.skip(row) {
                    Activations::Floats(left) => {
                        upcoming.fetch_all(isa);
                        gemm_f32(isa, left, cast_slice(panel), lines);
                    }
                    Activations::Blocks(left) => gemm_q8_fetching(isa, left, cast_slice(panel), upcoming, lines),
                }
                finish(isa, lines, (dense.gain, &bias), activation, (row, column), &mut target);
            }
        }
    }

    /// Adds the convolution to one segment's `rows` in place.
    pub(super) fn group_conv(
        self,
        rows: &mut [f32],
        matrix: Matrix,
        kernel: usize,
        groups: usize,
        activation: Activation,
    ) {
        let width = matrix.dense.outputs;
        let (count, channels) = (rows.len() / width, width / groups);
        self.pool.each(Tile::new(rows, width).split_columns(channels).enumerate(), |(group, mut tile)| {
            // With a group's channels alone in memory, each window is one contiguous row of the matmul.
            let mut padded = vec![0.0; (count + kernel) * channels];
            for (row, gathered) in padded.chunks_mut(channels).skip(kernel / 2).take(count).enumerate() {
                gathered.copy_from_slice(tile.row(row));
            }
            let outputs = whole_panels(group * channels..(group + 1) * channels);
            let mut results = vec![0.0; count * outputs.len()];
            let left = Activations::Floats(Rows { items: &padded, stride: channels });
            self.multiply(
                left,
                matrix,
                outputs.start,
                activation,
                Target::Store(Tile::new(&mut results, outputs.len())),
            );
            let mut target = Target::Add(tile);
            for (row, results) in results.chunks(outputs.len()).enumerate() {
                target.put(self.isa, row, 0, &results[group * channels - outputs.start..][..channels]);
            }
        });
    }
}

pub(super) fn panel_bias(dense: &Dense, first_output: usize) -> Line {
    let mut bias = [0.0; PANEL];
    bias.iter_mut().zip(&dense.bias[first_output..]).for_each(|(bias, value)| *bias = *value);
    bias
}

fn whole_panels(outputs: Range<usize>) -> Range<usize> {
    outputs.start / PANEL * PANEL..outputs.end.next_multiple_of(PANEL)
}

pub(super) fn finish<I: Isa>(
    isa: I,
    lines: &mut [Line],
    (gain, bias): (f32, &Line),
    activation: Activation,
    at: (usize, usize),
    target: &mut Target,
) {
    isa.run(
        #[inline(always)]
        || {
            for line in lines.iter_mut() {
                if gain != 1.0 {
                    scale(isa, line, gain);
                }
                add(isa, line, bias);
            }
            activate(isa, lines.as_flattened_mut(), activation);
            target.put_lines(isa, at.0, at.1, lines);
        },
    );
}
