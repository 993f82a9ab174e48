//! Decides which values may be held as halves, and by what they are scaled first.
//!
//! Nothing is measured or clamped. A norm's output is bounded whatever its input, and that bound carries through one
//! product and through attention, which covers the operands of an encoder. Each is scaled by a power of two so that
//! even its bound fits f16. A value without a bound stays f32, and its product runs on the portable kernel.

use half::f16;

use super::panels::{PANEL, power_of_two_within};
use crate::graph::{Graph, Node, Op, Value, Weights};

/// Half of f16's range: the rest absorbs the rounding of the operands that a bound was worked out from.
const SCALED_BOUND: f32 = 32_768.0;
/// Halves are read eight at a time.
const OCTET: usize = 8;

/// One figure for each third of the columns, because queries, keys and values differ widely in size.
type Thirds = [f32; 3];

/// What the bounds need to know of the weights.
pub(super) struct Magnitudes {
    /// The peaks of each matrix's weights and biases.
    denses: Vec<(Thirds, Thirds)>,
    /// Were each table a norm's: the bounds of one output and of the sum of a row's magnitudes.
    norms: Vec<(f32, f32)>,
}

fn peak(values: &[f32]) -> f32 {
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
            (thirds(&own.as_flattened()[..dense.outputs]), thirds(&dense.bias))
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

/// How a value lies in the arena.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Floats,
    /// Kept as floats, but a product may narrow a copy with this gain.
    Bounded(f32),
    /// Multiplied by these gains.
    Halves(Thirds),
}

impl Form {
    pub fn element_bytes(self) -> usize {
        if matches!(self, Self::Halves(_)) { size_of::<f16>() } else { size_of::<f32>() }
    }

    pub fn gains(self) -> Thirds {
        if let Self::Halves(gains) = self { gains } else { [1.0; 3] }
    }

    /// `values` are whole rows.
    pub fn encode(self, values: &[f32], columns: usize, bytes: &mut [u8]) {
        let Self::Halves(gains) = self else { return bytes.copy_from_slice(bytemuck::cast_slice(values)) };
        for (index, (value, bytes)) in values.iter().zip(bytes.as_chunks_mut().0).enumerate() {
            *bytes = f16::from_f32(value * gains[index % columns * 3 / columns]).to_le_bytes();
        }
    }

    pub fn decode(self, bytes: &[u8], columns: usize) -> Vec<f32> {
        let Self::Halves(gains) = self else { return bytemuck::pod_collect_to_vec(bytes) };
        let halves = bytes.as_chunks().0.iter().map(|bytes| f16::from_le_bytes(*bytes).to_f32());
        halves.enumerate().map(|(index, half)| half / gains[index % columns * 3 / columns]).collect()
    }
}

/// The form of each value, by index.
pub(super) fn forms(graph: &Graph, magnitudes: &Magnitudes) -> Vec<Form> {
    let has_whole_heads = |node: &Node| match node.op {
        Op::Attention { heads } => graph.columns(node.output).is_multiple_of(heads * OCTET),
        _ => true,
    };
    let read_whole = graph.only_read_by(|node| matches!(node.op, Op::Linear { .. } | Op::Head { .. }));
    let read_in_thirds = graph.only_read_by(|node| {
        matches!(node.op, Op::Attention { .. } | Op::Fsmn { .. })
            && graph.columns(node.input) == 3 * graph.columns(node.output)
            && has_whole_heads(node)
    });
    let gain = |bound: f32| power_of_two_within(SCALED_BOUND, bound);

    let count = graph.values().count();
    let (mut bounds, mut row_sums) = (vec![None::<Thirds>; count], vec![None::<f32>; count]);
    let mut forms = vec![Form::Floats; count];
    for node in &graph.nodes {
        let [input, output] = [node.input, node.output].map(Value::index);
        bounds[output] = match node.op {
            Op::LayerNorm { norm, .. } => {
                let (bound, row_sum) = magnitudes.norms[norm.table.index()];
                row_sums[output] = Some(row_sum);
                Some([bound; 3])
            }
            Op::Linear { dense, residual: None, .. } => {
                let (weights, biases) = magnitudes.denses[dense.index()];
                row_sums[input].map(|row_sum| [0, 1, 2].map(|third| row_sum * weights[third] + biases[third]))
            }
            // A weighted mean of the values.
            Op::Attention { .. } => bounds[input].map(|[_, _, values]| [values; 3]),
            _ => None,
        };
        let usable = |bound: &Thirds| bound.iter().all(|&third| third < 1e16);
        if let Some(bound) = bounds[output].filter(usable).filter(|_| graph.columns(node.output).is_multiple_of(OCTET))
        {
            forms[output] = match (read_whole[output], read_in_thirds[output]) {
                _ if !has_whole_heads(node) => Form::Bounded(gain(peak(&bound))),
                (true, _) => Form::Halves([gain(peak(&bound)); 3]),
                (_, true) => Form::Halves(bound.map(gain)),
                _ => Form::Bounded(gain(peak(&bound))),
            };
        }
    }
    forms
}
