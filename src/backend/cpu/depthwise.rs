//! Convolutions of each channel by itself. A task keeps only the few rows of its prologue that the taps span.

use std::ops::Range;

use super::isa::Isa;
use super::math::{activate, sigmoid};
use super::target::{Piece, Target};
use super::{Kernels, TASKS_PER_THREAD};
use crate::graph::{Activation, Filters, Prologue, Stencil, Weights};

/// Each task works out the rows of the prologue at its edges again.
const MIN_TASK_ROWS: usize = 16;

/// One segment's input.
#[derive(Clone, Copy)]
struct Source<'a> {
    values: &'a [f32],
    columns: usize,
    prologue: Prologue,
    weights: &'a Weights,
}

impl<I: Isa> Kernels<'_, I> {
    pub(super) fn depthwise(
        self,
        x: &[f32],
        [from, to]: [&[Range<usize>]; 2],
        weights: &Weights,
        (prologue, filters, activation): (Prologue, Filters, Activation),
        mut target: Target,
    ) {
        let (columns, width) = (x.len() / from[from.len() - 1].end, target.columns());
        let band = MIN_TASK_ROWS.max(target.rows() / (self.pool.available() * TASKS_PER_THREAD));
        let pieces = from.iter().zip(to).flat_map(|(from, to)| {
            let source = Source { values: &x[from.start * columns..from.end * columns], columns, prologue, weights };
            target.take_rows(to.len()).split(band, width).into_iter().map(move |piece| (source, piece))
        });
        self.pool.each(pieces, |(source, Piece { row: first, mut target, .. })| {
            let (time, (times, row_width)) = (filters.stencil.time, source.shape());
            let (mut ring, mut result) = (vec![0.0; time.count * row_width], vec![0.0; width]);
            let mut next = 0;
            self.isa.run(
                #[inline(always)]
                || {
                    for row in 0..target.rows() {
                        let place = |when: usize| when % time.count * row_width..(when % time.count + 1) * row_width;
                        for when in time.sources(first + row, times).flatten() {
                            if when >= next {
                                source.fill(self.isa, when, &mut ring[place(when)]);
                                next = when + 1;
                            }
                        }
                        let rows = time.sources(first + row, times).map(|when| when.map(|when| &ring[place(when)]));
                        convolve::<I, false>(rows, weights.table(filters.table), filters.stencil, &mut result);
                        activate(self.isa, &mut result, activation);
                        target.put(self.isa, row, 0, &result);
                    }
                },
            );
        });
    }
}

impl Source<'_> {
    /// The rows and columns after the prologue.
    fn shape(&self) -> (usize, usize) {
        let times = self.values.len() / self.columns;
        match self.prologue {
            Prologue::None => (times, self.columns),
            Prologue::Glu => (times, self.columns / 2),
            Prologue::Stem(Filters { stencil: Stencil { time, frequency, channels }, .. }) => {
                (time.outputs(times), frequency.outputs(self.columns) * channels)
            }
        }
    }

    #[inline(always)]
    fn fill<I: Isa>(&self, isa: I, when: usize, result: &mut [f32]) {
        let row = |when: usize| &self.values[when * self.columns..][..self.columns];
        match self.prologue {
            Prologue::None => result.copy_from_slice(row(when)),
            Prologue::Glu => {
                let (values, gates) = row(when).split_at(result.len());
                for ((result, x), &gate) in result.iter_mut().zip(values).zip(gates) {
                    *result = x * sigmoid::<I>(gate);
                }
            }
            Prologue::Stem(Filters { table, stencil, .. }) => {
                let rows = stencil.time.sources(when, self.values.len() / self.columns).map(|when| when.map(row));
                convolve::<I, true>(rows, self.weights.table(table), stencil, result);
                activate(isa, result, Activation::Relu);
            }
        }
    }
}

/// One row of results, from the row that each tap in time reads.
#[inline(always)]
fn convolve<'a, I: Isa, const ONE_CHANNEL: bool>(
    rows: impl Iterator<Item = Option<&'a [f32]>>,
    table: &[f32],
    Stencil { frequency, channels, .. }: Stencil,
    result: &mut [f32],
) {
    let (taps, biases) = table.split_at(table.len() - channels);
    result.chunks_mut(channels).for_each(|sums| sums.copy_from_slice(biases));
    for (row, taps) in rows.zip(taps.chunks(frequency.count * channels)) {
        let Some(row) = row else { continue };
        let bins = if ONE_CHANNEL { row.len() } else { row.len() / channels };
        for (bin, sums) in result.chunks_mut(channels).enumerate() {
            for (source, weights) in frequency.sources(bin, bins).zip(taps.chunks(channels)) {
                match source {
                    Some(source) if ONE_CHANNEL => {
                        let x = row[source];
                        for (sum, &weight) in sums.iter_mut().zip(weights) {
                            *sum = I::mul_add(weight, x, *sum);
                        }
                    }
                    Some(source) => {
                        for ((sum, &weight), &x) in sums.iter_mut().zip(weights).zip(&row[source * channels..]) {
                            *sum = I::mul_add(weight, x, *sum);
                        }
                    }
                    None => {}
                }
            }
        }
    }
}
