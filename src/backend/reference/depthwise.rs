//! Convolutions of each channel by itself.

use super::{activate, patches, sigmoid};
use crate::graph::{Activation, Filters, Prologue, Stencil, Weights};

pub(super) fn depthwise(
    rows: &[&[f32]],
    weights: &Weights,
    prologue: Prologue,
    filters: Filters,
    activation: Activation,
) -> Vec<f32> {
    let channels = filters.stencil.channels;
    let (values, times) = match prologue {
        Prologue::None => (rows.concat(), rows.len()),
        Prologue::Glu => {
            let gated =
                rows.iter().flat_map(|row| row.iter().zip(&row[channels..]).map(|(x, &gate)| x * sigmoid(gate)));
            (gated.collect(), rows.len())
        }
        Prologue::Stem(stem) => {
            (convolve(rows, 1, weights, stem, Activation::Relu), stem.stencil.time.outputs(rows.len()))
        }
    };
    convolve(&Vec::from_iter(values.chunks(values.len() / times)), channels, weights, filters, activation)
}

/// The rows have as many channels as there are filters, or one for them all.
fn convolve(rows: &[&[f32]], channels: usize, weights: &Weights, filters: Filters, activation: Activation) -> Vec<f32> {
    let outputs = filters.stencil.channels;
    let (taps, biases) = weights.table(filters.table).split_at(filters.stencil.taps() * outputs);
    let mut result = Vec::new();
    for patch in patches(rows, Stencil { channels, ..filters.stencil }) {
        for (output, bias) in biases.iter().enumerate() {
            let pairs = patch.chunks(channels).zip(taps.chunks(outputs));
            let sum: f64 = pairs.map(|(x, taps)| f64::from(x[output % channels]) * f64::from(taps[output])).sum();
            result.push(activate(sum as f32 + bias, activation));
        }
    }
    result
}
