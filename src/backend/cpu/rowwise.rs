//! The ops that are bound by memory rather than by arithmetic: norms, filters and positions.

use std::ops::Range;

use super::Kernels;
use super::block::{Block, quantize};
use super::isa::Isa;
use super::math::{activate, inverse_deviation, scatter, sum};
use super::packing::PANEL;
use super::pooling::SUMMED_ROWS;
use super::target::{Piece, Target};
use super::tile::Tile;
use crate::graph::{Activation, Dense, Filter, PositionEncoding, Weights};

/// Less than this is not worth handing to another thread.
const TASK_VALUES: usize = 8 << 10;

impl<I: Isa> Kernels<'_, I> {
    /// Calls `fill` with each row's segment and index, and puts what it leaves in the buffer into that row.
    fn by_rows(
        self,
        segments: &[Range<usize>],
        mut target: Target,
        fill: impl Fn(&Range<usize>, usize, &mut [f32]) + Sync,
    ) {
        let width = target.columns();
        let band = TASK_VALUES.div_ceil(width).max(target.rows() / (self.pool.available() * super::TASKS_PER_THREAD));
        let pieces = segments.iter().flat_map(|segment| {
            target.take_rows(segment.len()).split(band, width).into_iter().map(move |piece| (segment, piece))
        });
        self.pool.each(pieces, |(segment, Piece { row: first, mut target, .. })| {
            let mut buffer = vec![0.0; width];
            self.isa.run(
                #[inline(always)]
                || {
                    for row in 0..target.rows() {
                        fill(segment, segment.start + first + row, &mut buffer);
                        target.put(self.isa, row, 0, &buffer);
                    }
                },
            );
        });
    }

    pub(super) fn quantize(self, values: &[f32], blocks: &mut [Block]) {
        let tasks = values.chunks(4 * TASK_VALUES).zip(blocks.chunks_mut(4 * TASK_VALUES / PANEL));
        self.pool.each(tasks, |(values, blocks)| {
            self.isa.run(
                #[inline(always)]
                || quantize(self.isa, values, blocks),
            )
        });
    }

    pub(super) fn positions(
        self,
        x: &[f32],
        segments: &[Range<usize>],
        encoding: PositionEncoding,
        weights: &Weights,
        target: Target,
    ) {
        self.by_rows(segments, target, |segment, row, result| {
            let (x, position) = (&x[row * result.len()..][..result.len()], row - segment.start);
            match encoding {
                PositionEncoding::Sinusoidal { scale, rates } => {
                    let rates = weights.table(rates);
                    for (column, rate) in rates.iter().enumerate() {
                        let (sine, cosine) = ((position + 1) as f32 * rate).sin_cos();
                        result[column] = x[column] * scale + sine;
                        result[rates.len() + column] = x[rates.len() + column] * scale + cosine;
                    }
                }
                PositionEncoding::Learned(table) => {
                    let terms = x.iter().zip(&weights.table(table)[position * x.len()..]);
                    result.iter_mut().zip(terms).for_each(|(sum, (x, term))| *sum = x + term);
                }
            }
        });
    }

    pub(super) fn sinusoids(self, x: &[f32], rates: &[f32], target: Target) {
        let all = 0..x.len();
        self.by_rows(&[all], target, |_, row, result| {
            for (pair, rate) in result.as_chunks_mut().0.iter_mut().zip(rates) {
                *pair = (x[row] * rate).sin_cos().into();
            }
        });
    }

    pub(super) fn embedding(self, ids: &[f32], dense: &Dense, target: Target) {
        let (all, stride) = (0..target.rows(), ids.len() / target.rows());
        self.by_rows(&[all], target, |_, row, result| match ids[row * stride] as usize {
            id if id < dense.outputs => dense.row_values(id, result),
            _ => result.fill(0.0),
        });
    }

    pub(super) fn layer_norm(self, x: &[f32], table: &[f32], epsilon: f32, activation: Activation, target: Target) {
        let width = target.columns();
        let (gain, bias) = table.split_at(width);
        let all = 0..target.rows();
        self.by_rows(
            &[all],
            target,
            #[inline(always)]
            |_, row, result| {
                let x = &x[row * width..][..width];
                let mean = sum(self.isa, x, 1.0) / width as f32;
                let inverse = inverse_deviation(scatter(self.isa, x, mean) / width as f32, epsilon);
                for (((result, x), gain), bias) in result.iter_mut().zip(x).zip(gain).zip(bias) {
                    *result = I::mul_add((x - mean) * inverse, *gain, *bias);
                }
                activate(self.isa, result, activation);
            },
        );
    }

    pub(super) fn affine(self, x: &[f32], table: &[f32], activation: Activation, target: Target) {
        let (stride, all) = (x.len() / target.rows(), 0..target.rows());
        let (gain, bias) = table.split_at(table.len() / 2);
        self.by_rows(
            &[all],
            target,
            // The columns that are not written stay zero.
            #[inline(always)]
            |_, row, result| {
                let result = &mut result[..gain.len()];
                for (((result, x), gain), bias) in result.iter_mut().zip(&x[row * stride..]).zip(gain).zip(bias) {
                    *result = I::mul_add(*x, *gain, *bias);
                }
                activate(self.isa, result, activation);
            },
        );
    }

    pub(super) fn fsmn(self, x: &[f32], segments: &[Range<usize>], taps: &[f32], filter: Filter, target: Target) {
        let (width, stride) = (target.columns(), x.len() / target.rows());
        let x = &x[stride - width..];
        self.by_rows(
            segments,
            target,
            #[inline(always)]
            |segment, row, result| {
                let first_tap = filter.lookback.saturating_sub(row - segment.start);
                let end_tap = filter.taps.min(segment.end - row + filter.lookback);
                let (taps, window) = (&taps[first_tap * width..], &x[(row + first_tap - filter.lookback) * stride..]);
                let own = &x[row * stride..][..width];
                // Sums stay in registers across the taps, 64 columns at a time.
                let (whole, rest) = result.as_chunks_mut::<64>();
                for (index, result) in whole.iter_mut().enumerate() {
                    let mut sums = [0.0; 64];
                    filter_columns::<I>(
                        &mut sums,
                        64 * index,
                        own,
                        (taps, width),
                        (window, stride),
                        end_tap - first_tap,
                    );
                    *result = sums;
                }
                filter_columns::<I>(rest, 64 * whole.len(), own, (taps, width), (window, stride), end_tap - first_tap);
            },
        );
    }

    /// Normalises one segment's `rows` in place.
    pub(super) fn channel_norm(self, rows: &mut [f32], table: &[f32], epsilon: f32, activation: Activation) {
        let (gain, bias) = table.split_at(table.len() / 2);
        let width = gain.len();
        let means = self.column_means(rows, &vec![0.0; width], false);
        let variances = self.column_means(rows, &means, true);
        let scales: Vec<f32> =
            variances.iter().zip(gain).map(|(&variance, gain)| gain * inverse_deviation(variance, epsilon)).collect();
        self.pool.each(rows.chunks_mut(SUMMED_ROWS * width), |rows| {
            let mut tile = Tile::new(rows, width);
            self.isa.run(
                #[inline(always)]
                || {
                    for row in 0..tile.rows() {
                        for (((x, mean), scale), bias) in tile.row(row).iter_mut().zip(&means).zip(&scales).zip(bias) {
                            *x = I::mul_add(*x - mean, *scale, *bias);
                        }
                        activate(self.isa, tile.row(row), activation);
                    }
                },
            );
        });
    }
}

/// `taps` and `window` each come with their row stride.
#[inline(always)]
fn filter_columns<I: Isa>(
    sums: &mut [f32],
    column: usize,
    own: &[f32],
    taps: (&[f32], usize),
    window: (&[f32], usize),
    count: usize,
) {
    let width = sums.len();
    sums.copy_from_slice(&own[column..][..width]);
    for tap in 0..count {
        let (weights, values) =
            (&taps.0[tap * taps.1 + column..][..width], &window.0[tap * window.1 + column..][..width]);
        for lane in 0..width {
            sums[lane] = I::mul_add(weights[lane], values[lane], sums[lane]);
        }
    }
}
