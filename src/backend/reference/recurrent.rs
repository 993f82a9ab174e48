//! The steps of an LSTM and of a transducer.

use super::{log_softmax, sigmoid};
use crate::graph::{Choice, LstmColumns, Transducer};

pub(super) fn lstm_cell(gates: &[f32], state: &mut [f32], LstmColumns { outputs, cells, switch }: LstmColumns) {
    if state[switch] == 0.0 {
        return;
    }
    let hidden = gates.len() / 4;
    for unit in 0..hidden {
        let [input, forget, cell, output] = [0, 1, 2, 3].map(|gate| gates[gate * hidden + unit]);
        state[cells + unit] = sigmoid(forget) * state[cells + unit] + sigmoid(input) * cell.tanh();
        state[outputs + unit] = sigmoid(output) * state[cells + unit].tanh();
    }
}

pub(super) fn bidirectional_lstm(rows: &[&[f32]], table: &[f32]) -> Vec<f32> {
    let hidden = rows[0].len() / 8;
    let mut result = vec![0.0; rows.len() * 2 * hidden];
    for (direction, weights) in table.chunks(4 * hidden * hidden).enumerate() {
        let mut state = [vec![0.0; 2 * hidden], vec![1.0]].concat();
        for step in 0..rows.len() {
            let row = if direction == 0 { step } else { rows.len() - 1 - step };
            let gate = |gate: usize| {
                let terms =
                    (0..hidden).map(|unit| f64::from(state[unit]) * f64::from(weights[4 * hidden * unit + gate]));
                rows[row][4 * hidden * direction + gate] + terms.sum::<f64>() as f32
            };
            let gates = Vec::from_iter((0..4 * hidden).map(gate));
            lstm_cell(&gates, &mut state, LstmColumns { outputs: 0, cells: hidden, switch: 2 * hidden });
            result[(2 * row + direction) * hidden..][..hidden].copy_from_slice(&state[..hidden]);
        }
    }
    result
}

/// Ties go to the lower column.
pub(super) fn choose(logits: &[f32], transducer: Transducer, allowed: impl Fn(usize) -> bool) -> Choice {
    let Transducer { tokens, durations, blank, .. } = transducer;
    if !logits[..tokens + durations].iter().all(|logit| logit.is_finite()) {
        return Choice { token: blank, log_probability: f32::NAN, duration: 0 };
    }
    let best = |columns: std::ops::Range<usize>| {
        let allowed = columns.rev().filter(|&column| allowed(column));
        allowed.max_by(|&left, &right| logits[left].total_cmp(&logits[right])).expect("a mask leaves a choice")
    };
    let (token, duration) = (best(0..tokens), best(tokens..tokens + durations) - tokens);
    Choice { token, log_probability: log_softmax(&logits[..tokens])[token], duration }
}
