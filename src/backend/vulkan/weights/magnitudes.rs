//! How large the weights are, from which follow the bounds of the values that may be held as f16.

use super::packing::PANEL;
use crate::graph::Weights;

/// One figure for each third of the columns, because queries, keys and values differ widely in size.
pub(crate) type Thirds = [f32; 3];

/// What the bounds need to know of the weights.
pub(crate) struct Magnitudes {
    /// The peaks of each matrix's weights and biases.
    pub denses: Vec<(Thirds, Thirds)>,
    /// Were each table a norm's: the bounds of one output and of the sum of a row's magnitudes.
    pub norms: Vec<(f32, f32)>,
}

pub(crate) fn peak(values: &[f32]) -> f32 {
    values.iter().fold(0.0, |peak, value| value.abs().max(peak))
}

fn thirds(values: &[f32]) -> Thirds {
    [0, 1, 2].map(|third| peak(&values[third * values.len() / 3..((third + 1) * values.len()).div_ceil(3)]))
}

impl Magnitudes {
    /// `panels` holds the peaks of the rows of each matrix in turn.
    pub fn new(weights: &Weights, mut panels: &[[f32; PANEL]]) -> Self {
        let denses = weights.denses().iter().map(|dense| {
            let own = panels.split_off(..dense.outputs.div_ceil(PANEL)).expect("every panel has its peaks");
            (thirds(&own.as_flattened()[..dense.outputs]).map(|peak| peak * dense.gain.abs()), thirds(&dense.bias))
        });
        // A standardised row of n values has length √n.
        let norms = weights.tables().iter().map(|table| {
            let (gains, biases) = table.values.split_at(table.values.len() / 2);
            let length = (gains.len() as f32).sqrt();
            let gain_length = gains.iter().map(|gain| gain * gain).sum::<f32>().sqrt();
            let bias_sum: f32 = biases.iter().map(|bias| bias.abs()).sum();
            (length * peak(gains) + peak(biases), length * gain_length + bias_sum)
        });
        Self { denses: denses.collect(), norms: norms.collect() }
    }
}
