//! Decides which values may be held as f16, and by what they are scaled first.
//!
//! Nothing is measured or clamped. A norm's output is bounded whatever its input, and that bound carries through one
//! matmul and through attention, which covers the operands of an encoder and of a decoder. An input's stated bound carries
//! through convolutions. Each is scaled by a power of two so that even its bound fits f16. A value without a bound stays f32,
//! and its matmul runs on the portable kernel.

use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::backend::vulkan::weights::magnitudes::{Magnitudes, Thirds, peak};
use crate::backend::vulkan::weights::packing::power_of_two_within;
use crate::graph::{DenseId, Graph, Node, Norm, Op, Prologue, RelativePositions, Value};

/// Half of f16's range: the rest absorbs the rounding of the operands that a bound was worked out from.
const SCALED_BOUND: f32 = 32_768.0;
/// Beyond this, products of gains would leave f32's range.
const MAX_BOUND: f32 = 1e16;
/// Halves are read eight at a time.
const OCTET: usize = 8;

/// How a value lies in the arena.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Precision {
    F32,
    /// Kept as floats, but a matmul may convert a copy to f16 with this gain.
    Bounded(f32),
    /// Multiplied by these gains.
    F16(Thirds),
}

impl Precision {
    pub fn element_bytes(self) -> usize {
        if matches!(self, Self::F16(_)) { size_of::<f16>() } else { size_of::<f32>() }
    }

    pub fn gains(self) -> Thirds {
        if let Self::F16(gains) = self { gains } else { [1.0; 3] }
    }

    /// `values` are whole rows.
    pub fn encode(self, values: &[f32], columns: usize, bytes: &mut [u8]) {
        let Self::F16(gains) = self else { return bytes.copy_from_slice(bytemuck::cast_slice(values)) };
        let column_gains = Vec::from_iter((0..columns).map(|column| gains[column * 3 / columns]));
        let mut scaled = vec![0.0; columns];
        for (row, halves) in values.chunks(columns).zip(bytemuck::cast_slice_mut::<_, f16>(bytes).chunks_mut(columns)) {
            scaled.iter_mut().zip(row.iter().zip(&column_gains)).for_each(|(scaled, (x, gain))| *scaled = x * gain);
            halves.convert_from_f32_slice(&scaled);
        }
    }

    /// Appends to `values`.
    pub fn decode(self, bytes: &[u8], columns: usize, values: &mut Vec<f32>) {
        let Self::F16(gains) = self else {
            return values.extend(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes));
        };
        let halves = bytes.as_chunks().0.iter().map(|bytes| f16::from_le_bytes(*bytes).to_f32());
        values.extend(halves.enumerate().map(|(index, half)| half / gains[index % columns * 3 / columns]));
    }
}

pub(super) fn gain(bound: f32) -> f32 {
    power_of_two_within(SCALED_BOUND, bound)
}

/// The gain with which a norm's output may be held as f16.
pub(crate) fn norm_gain(norm: Norm, columns: usize, magnitudes: &Magnitudes) -> Option<f32> {
    let (bound, _) = magnitudes.norms[norm.table.index()];
    (bound < MAX_BOUND && columns.is_multiple_of(OCTET)).then(|| gain(bound))
}

/// The precision of each value, by index.
pub(crate) fn precisions(graph: &Graph, magnitudes: &Magnitudes) -> Vec<Precision> {
    let has_whole_heads = |node: &Node| match node.op {
        Op::Attention { heads, .. } => graph.columns(node.output).is_multiple_of(heads * OCTET),
        _ => true,
    };
    let read_whole = graph.only_read_by(|node| match node.op {
        Op::Linear { norm: None, .. } | Op::Head { .. } => true,
        Op::Conv2d { stencil, onto: None, .. } => stencil.is_pointwise() && stencil.channels.is_multiple_of(OCTET),
        Op::Depthwise { prologue, .. } => prologue == Prologue::Glu,
        _ => false,
    });
    let only_positioned = graph.only_read_by(|node| matches!(node.op, Op::Positions(_)));
    let read_in_thirds = graph.only_read_by(|node| {
        matches!(node.op, Op::Attention { .. } | Op::Fsmn { .. })
            && graph.columns(node.input) == 3 * graph.columns(node.output)
            && has_whole_heads(node)
    });

    let of_matmul = |dense: DenseId, row_sum: f32| {
        let (weights, biases) = magnitudes.denses[dense.index()];
        [0, 1, 2].map(|third| row_sum * weights[third] + biases[third])
    };

    let count = graph.values().count();
    let (mut bounds, mut row_sums) = (vec![None::<Thirds>; count], vec![None::<f32>; count]);
    let mut precisions = vec![Precision::F32; count];
    for &(input, bound) in &graph.bounds {
        bounds[input.index()] = Some([bound; 3]);
        row_sums[input.index()] = Some(graph.columns(input) as f32 * bound);
        if graph.columns(input).is_multiple_of(OCTET) {
            // Halves reach the device in half the time.
            precisions[input.index()] = if only_positioned[input.index()] {
                Precision::F16([gain(bound); 3])
            } else {
                Precision::Bounded(gain(bound))
            };
        }
    }
    for node in &graph.nodes {
        let [input, output] = [node.input, node.output].map(Value::index);
        bounds[output] = match node.op {
            Op::LayerNorm { norm, .. } => {
                let (bound, row_sum) = magnitudes.norms[norm.table.index()];
                row_sums[output] = Some(row_sum);
                Some([bound; 3])
            }
            Op::Linear { norm, dense, residual: None, .. } => {
                let row_sum = norm.map(|norm| magnitudes.norms[norm.table.index()].1).or(row_sums[input]);
                row_sum.map(|row_sum| of_matmul(dense, row_sum))
            }
            Op::Conv { dense, .. } => {
                bounds[input].map(|bound| of_matmul(dense, graph.weights().dense(dense).inputs as f32 * peak(&bound)))
            }
            Op::Sinusoids { .. } => {
                row_sums[output] = Some(graph.columns(node.output) as f32);
                Some([1.0; 3])
            }
            Op::LstmCell { state, .. } | Op::Advance { state, .. } => {
                row_sums[output] = row_sums[state.index()];
                bounds[state.index()]
            }
            Op::Depthwise { prologue, filters, .. } => bounds[input].map(|bound| match prologue {
                Prologue::Stem(stem) => [filters.bound(stem.bound(peak(&bound))); 3],
                Prologue::None | Prologue::Glu => [filters.bound(peak(&bound)); 3],
            }),
            // A weighted mean of the values.
            Op::Attention { .. } => bounds[input].map(|[_, _, values]| [values; 3]),
            Op::CachedAttention { cache, .. } => {
                let (norm, dense) = graph.weights().cache(cache).source;
                Some([peak(&of_matmul(dense, magnitudes.norms[norm.table.index()].1)); 3])
            }
            Op::Linear { residual: Some(_), .. }
            | Op::Positions(_)
            | Op::Embedding { .. }
            | Op::GroupConv { .. }
            | Op::Conv2d { .. }
            | Op::Affine { .. }
            | Op::Gate { .. }
            | Op::Statistics
            | Op::MaxPool { .. }
            | Op::BidirectionalLstm { .. }
            | Op::ChannelNorm { .. }
            | Op::CacheWrite { .. }
            | Op::CachedScores { .. }
            | Op::Fsmn { .. }
            | Op::Head { .. } => None,
        };
        let usable = |bound: &Thirds| bound.iter().all(|&third| third < MAX_BOUND);
        if let Some(bound) = bounds[output].filter(usable).filter(|_| graph.columns(node.output).is_multiple_of(OCTET))
        {
            precisions[output] = match (read_whole[output], read_in_thirds[output]) {
                _ if !has_whole_heads(node) || node.overwrites().is_some() => Precision::Bounded(gain(peak(&bound))),
                (true, _) => Precision::F16([gain(peak(&bound)); 3]),
                (_, true) => Precision::F16(bound.map(gain)),
                _ => Precision::Bounded(gain(peak(&bound))),
            };
        }
        // The keys of relative positions follow the queries.
        if let Op::Attention { positions: Some(RelativePositions { keys, .. }), .. } = node.op
            && let (Precision::F16(_), Precision::Bounded(gain)) = (precisions[input], precisions[keys.index()])
            && graph.is_passed_once(keys)
        {
            precisions[keys.index()] = Precision::F16([gain; 3]);
        }
    }
    precisions
}
