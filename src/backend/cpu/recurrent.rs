//! The steps of an LSTM and of a transducer. One step is too small to share among threads.

use std::ops::Range;

use super::Kernels;
use super::isa::Isa;
use super::math::{exponentiate, largest, sigmoid, sum};
use super::target::Target;
use crate::graph::{Choice, LstmColumns, Transducer, Weights};

#[inline(always)]
fn tanh<I: Isa>(x: f32) -> f32 {
    2.0 * sigmoid::<I>(2.0 * x) - 1.0
}

#[inline(always)]
fn lstm_step<I: Isa>(gates: &[f32], cells: &mut [f32], outputs: &mut [f32]) {
    let hidden = cells.len();
    let [input, forget, cell, output] = [0, 1, 2, 3].map(|gate| gate * hidden);
    let (input, forget) = (&gates[input..][..hidden], &gates[forget..][..hidden]);
    let (cell, output, outputs) = (&gates[cell..][..hidden], &gates[output..][..hidden], &mut outputs[..hidden]);
    for unit in 0..hidden {
        let added = sigmoid::<I>(input[unit]) * tanh::<I>(cell[unit]);
        cells[unit] = I::mul_add(sigmoid::<I>(forget[unit]), cells[unit], added);
        outputs[unit] = sigmoid::<I>(output[unit]) * tanh::<I>(cells[unit]);
    }
}

/// Eight rows at a time, so that the sums are seldom stored.
#[inline(always)]
fn add_weighted_rows<I: Isa>(isa: I, sums: &mut [f32], gains: &[f32], rows: &[f32]) {
    let width = sums.len();
    for (gains, rows) in gains.as_chunks::<8>().0.iter().zip(rows.chunks_exact(8 * width)) {
        for (index, vector) in sums.chunks_exact_mut(I::LANES).enumerate() {
            let mut sum = isa.load(vector);
            for (row, &gain) in gains.iter().enumerate() {
                sum = isa.fma(isa.splat(gain), isa.load(&rows[row * width + index * I::LANES..]), sum);
            }
            isa.store(sum, vector);
        }
    }
}

impl<I: Isa> Kernels<'_, I> {
    pub(super) fn lstm_cell(self, gates: &[f32], hidden: usize, columns: LstmColumns, states: &mut [f32]) {
        let width = states.len() / (gates.len() / (4 * hidden));
        for (gates, state) in gates.chunks(4 * hidden).zip(states.chunks_mut(width)) {
            if state[columns.switch] == 0.0 {
                continue;
            }
            let parts = state.get_disjoint_mut([columns.outputs, columns.cells].map(|first| first..first + hidden));
            let [outputs, cells] = parts.expect("a layer's outputs and cells lie apart");
            self.isa.run(
                #[inline(always)]
                || lstm_step::<I>(gates, cells, outputs),
            );
        }
    }

    pub(super) fn bidirectional_lstm(self, x: &[f32], segments: &[Range<usize>], table: &[f32], mut target: Target) {
        let hidden = target.columns() / 2;
        let tasks = segments.iter().flat_map(|segment| {
            let mut rows = target.take_rows(segment.len());
            [0, 1].map(|direction| (segment, direction, rows.take_columns(hidden)))
        });
        self.pool.each(Vec::from_iter(tasks), |(segment, direction, mut target)| {
            let weights = &table[direction * table.len() / 2..][..table.len() / 2];
            let [mut gates, mut cells, mut outputs] = [4, 1, 1].map(|parts| vec![0.0; parts * hidden]);
            for step in 0..segment.len() {
                let row = if direction == 0 { step } else { segment.len() - 1 - step };
                gates.copy_from_slice(&x[(2 * (segment.start + row) + direction) * 4 * hidden..][..4 * hidden]);
                self.isa.run(
                    #[inline(always)]
                    || {
                        add_weighted_rows(self.isa, &mut gates, &outputs, weights);
                        lstm_step::<I>(&gates, &mut cells, &mut outputs);
                    },
                );
                target.put(self.isa, row, 0, &outputs);
            }
        });
    }

    pub(super) fn advance(
        self,
        logits: &[f32],
        weights: &Weights,
        (transducer, slot): (Transducer, usize),
        encoded: &[f32],
        states: &mut [f32],
    ) {
        let classes = weights.table(transducer.classes);
        for (logits, state) in logits.chunks(classes.len()).zip(states.chunks_mut(transducer.state_columns())) {
            let choose = |forbidden| self.choose(logits, transducer, |column| classes[column] as u32 & forbidden == 0);
            transducer.advance(weights, encoded, (state, slot), choose);
        }
    }

    fn choose(self, logits: &[f32], transducer: Transducer, allowed: impl Fn(usize) -> bool) -> Choice {
        let Transducer { tokens, durations, blank, .. } = transducer;
        let log_total = self.isa.run(
            #[inline(always)]
            || {
                let top = largest(self.isa, &logits[..tokens]);
                let nan_unless_finite = sum(self.isa, &logits[..tokens + durations], 0.0);
                top + exponentiate(self.isa, &mut logits[..tokens].to_vec(), top, 1.0).ln() + nan_unless_finite
            },
        );
        if log_total.is_nan() {
            return Choice { token: blank, log_probability: f32::NAN, duration: 0 };
        }
        let best = |columns: Range<usize>| {
            let better = |best: (usize, f32), column: usize| match logits[column] > best.1 && allowed(column) {
                true => (column, logits[column]),
                false => best,
            };
            columns.clone().fold((columns.start, f32::MIN), better)
        };
        let ((token, logit), (duration, _)) = (best(0..tokens), best(tokens..tokens + durations));
        Choice { token, log_probability: logit - log_total, duration: duration - tokens }
    }
}
