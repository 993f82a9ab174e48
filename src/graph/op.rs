//! The operations that every backend runs. `backend/reference` spells out their arithmetic.

use super::transducer::Transducer;
use super::weights::{CacheId, DenseId, TableId};

/// A matrix within one graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Value(pub(super) usize);

impl Value {
    pub(crate) fn index(self) -> usize {
        self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activation {
    None,
    Relu,
    /// The exact form, with the error function.
    Gelu,
    /// x · sigmoid(x)
    Silu,
    /// With PyTorch's slope of 0.01 below zero.
    LeakyRelu,
}

/// A table of gains followed by as many biases.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Norm {
    pub table: TableId,
    pub epsilon: f32,
}

/// A per-channel filter over time: a table of `taps` rows, of which tap j weighs row t + j − `lookback`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Filter {
    pub table: TableId,
    pub taps: usize,
    pub lookback: usize,
}

/// A convolution's taps along one axis. They are odd in number and centred, and read zeros beyond both ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Taps {
    pub count: usize,
    pub stride: usize,
    pub dilation: usize,
}

impl Taps {
    pub(crate) const ONE: Self = Self { count: 1, stride: 1, dilation: 1 };
    pub(crate) const HALVING: Self = Self { count: 3, stride: 2, dilation: 1 };

    pub(crate) fn outputs(self, inputs: usize) -> usize {
        inputs.div_ceil(self.stride)
    }

    /// How far the outermost taps lie from the centre.
    pub(crate) fn reach(self) -> usize {
        self.count / 2 * self.dilation
    }

    /// What each tap of an output reads, or `None` beyond the ends.
    pub(crate) fn sources(self, output: usize, inputs: usize) -> impl Iterator<Item = Option<usize>> {
        let source = move |tap: usize| (output * self.stride + tap * self.dilation).checked_sub(self.reach());
        (0..self.count).map(move |tap| source(tap).filter(|&source| source < inputs))
    }
}

/// A convolution over time and frequency. A row holds one bin of `channels` values after another, and a weight row
/// holds the same for each tap in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stencil {
    pub time: Taps,
    pub frequency: Taps,
    pub channels: usize,
}

impl Stencil {
    /// Whether it is a plain matmul for each bin.
    pub(crate) fn is_pointwise(self) -> bool {
        self.time == Taps::ONE && self.frequency == Taps::ONE
    }

    pub(crate) fn taps(self) -> usize {
        self.time.count * self.frequency.count
    }
}

/// One filter for each channel. The table has a row for each tap, in a [`Stencil`]'s order, and then a row of biases.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Filters {
    pub table: TableId,
    pub stencil: Stencil,
    /// The largest sum of one filter's magnitudes, and the largest bias.
    pub(super) peaks: [f32; 2],
}

impl Filters {
    /// The magnitude that no result exceeds, if no input exceeds this one.
    pub(crate) fn bound(self, input: f32) -> f32 {
        self.peaks[0] * input + self.peaks[1]
    }
}

/// What a depthwise convolution makes of x as it reads it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Prologue {
    None,
    /// A gated linear unit (GLU): the left half of a row of one bin, times the sigmoid of its right half.
    Glu,
    /// relu(these filters over x, which has one channel). That is too large to be worth storing. All taps of both
    /// convolutions are [`Taps::HALVING`].
    Stem(Filters),
}

/// Adds (query + bias) · key to each score, where the key stands for the distance between the two rows (Transformer-XL).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RelativePositions {
    /// The middle row is for a row's own key, and each later one for a key that lies one row later.
    pub keys: Value,
    pub bias: TableId,
}

/// Where the values of a long short-term memory (LSTM) layer start within a row of state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LstmColumns {
    pub outputs: usize,
    pub cells: usize,
    /// A row with zero here is left as it is.
    pub switch: usize,
}

/// A value that an op updates in place, from this channel on. A densely connected block grows this way, without copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Onto {
    pub value: Value,
    pub channel: usize,
}

/// Two small layers in one table. Each is a row of weights for each input, and then a row of biases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Excitation {
    pub table: TableId,
    pub hidden: usize,
    pub outputs: usize,
}

impl Excitation {
    pub(crate) const MAX_WIDTH: usize = 128;
}

/// Keeps tokens out of a head's candidates: those whose class shares a bit with the row's value in `forbidden`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mask {
    pub classes: TableId,
    pub forbidden: Value,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PositionEncoding {
    /// x · scale, plus sin(p · rate) in the left half and cos(p · rate) in the right, for p = 1, 2, …
    Sinusoidal { scale: f32, rates: TableId },
    /// x plus the table's row for each position.
    Learned(TableId),
}

/// The rows of a key-value cache that each query attends to: at least one, and at most a slot's worth. They are
/// data rather than shape, so every step of a decoder runs the same graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CacheRows {
    /// For each query, a count and the first row.
    Range(Value),
    /// For each query, a count and then that many rows. Hypotheses share their past this way, and nothing is copied.
    List(Value),
}

impl CacheRows {
    pub(crate) fn value(self) -> Value {
        let (Self::Range(value) | Self::List(value)) = self;
        value
    }

    /// The cache rows that one row of the value names.
    pub(crate) fn resolve(self, entry: &[f32]) -> impl ExactSizeIterator<Item = usize> {
        (0..entry[0] as usize).map(move |index| match self {
            Self::Range(_) => entry[1] as usize + index,
            Self::List(_) => entry[1 + index] as usize,
        })
    }
}

/// An operation on its node's input, x. None of them mixes the rows of different segments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Op {
    Positions(PositionEncoding),
    /// sin(x · rate) and cos(x · rate) for each rate in turn, of an x with one column.
    Sinusoids {
        rates: TableId,
    },
    /// `onto` + the row of W that the first column of x names, so x can be a head's result. An id past the last adds
    /// nothing.
    Embedding {
        dense: DenseId,
        onto: Value,
    },
    /// residual + activation(x · Wᵀ + bias), where `norm` first normalises each row of x.
    Linear {
        /// Where the columns that it reads start, in an x that is wider than W.
        first_column: usize,
        norm: Option<Norm>,
        dense: DenseId,
        activation: Activation,
        residual: Option<Value>,
    },
    /// A convolution over time, with `padding` rows of zeros at both ends of each segment. A weight row holds `kernel`
    /// input rows side by side.
    Conv {
        dense: DenseId,
        kernel: usize,
        stride: usize,
        padding: usize,
        activation: Activation,
    },
    /// x + activation(grouped convolution of x), with `kernel / 2` rows of zeros before each segment.
    GroupConv {
        dense: DenseId,
        kernel: usize,
        groups: usize,
        activation: Activation,
    },
    /// activation(convolution of x + what `onto` holds there).
    Conv2d {
        dense: DenseId,
        stencil: Stencil,
        activation: Activation,
        onto: Option<Onto>,
    },
    /// activation(a convolution of each channel by itself).
    Depthwise {
        prologue: Prologue,
        filters: Filters,
        activation: Activation,
    },
    /// activation(x · gain + bias), for as many columns as the table has gains and then biases. The rest are zero.
    Affine {
        table: TableId,
        activation: Activation,
    },
    /// Squeeze and excitation: multiplies `onto` by sigmoid(layer(relu(layer(x's mean over the segment)))).
    Gate {
        excitation: Excitation,
        onto: Onto,
    },
    /// One row for each segment: the columns' means, and then their sample standard deviations.
    Statistics,
    /// Each column's largest value, or magnitude, in each `size` rows. Rows that are left over are dropped.
    MaxPool {
        size: usize,
        of_magnitudes: bool,
    },
    /// Normalises each row.
    LayerNorm {
        norm: Norm,
        activation: Activation,
    },
    /// Normalises each column over its segment.
    ChannelNorm {
        norm: Norm,
        activation: Activation,
    },
    /// Unmasked self-attention, scaled by 1/√head width, of x = [queries | keys | values].
    Attention {
        heads: usize,
        positions: Option<RelativePositions>,
    },
    /// Copies each row's last columns, [keys | values], to the cache row that `rows` gives for it. The result is x.
    CacheWrite {
        cache: CacheId,
        rows: Value,
    },
    /// Attention of the queries in x's first columns over cached keys and values: causal or cross, as `keys` says.
    CachedAttention {
        cache: CacheId,
        keys: CacheRows,
    },
    /// That attention's scaled scores before the softmax, for each head whose bit is set in `heads`. Each head has a
    /// slot's worth of columns, which are zero past the last key.
    CachedScores {
        cache: CacheId,
        keys: CacheRows,
        heads: u32,
    },
    /// residual + v + filter(v), where v is the last columns of x.
    Fsmn {
        filter: Filter,
        residual: Option<Value>,
    },
    /// The best tokens of softmax(x · Wᵀ + bias): pairs of id and log-probability, best first, ties to the lower id.
    /// Masked tokens still count in the softmax. A row with a logit that is not finite gets NaN log-probabilities.
    Head {
        dense: DenseId,
        candidates: usize,
        mask: Option<Mask>,
    },
    /// One step of an LSTM layer on `state`, where x is the gates' sums: [input | forget | cell | output].
    LstmCell {
        state: Value,
        columns: LstmColumns,
    },
    /// A whole LSTM layer, which gives [forward | backward]. For each direction, x has its inputs' part of the gates'
    /// sums, and the table a row of weights for each unit's previous output.
    BidirectionalLstm {
        recurrent: TableId,
    },
    /// [`Transducer::advance`] on each row of `state`, with the best token and the best duration among the logits in x.
    Advance {
        transducer: Transducer,
        state: Value,
        encoded: Value,
        slot: usize,
    },
}

/// What an op reads and writes besides x.
pub(super) struct Operands {
    pub dense: Option<DenseId>,
    pub second: Option<Value>,
    pub third: Option<Value>,
    pub output: Output,
}

pub(super) enum Output {
    New,
    OverInput,
    /// Over the second input, if there is one.
    OverSecond,
}

impl Op {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Positions(_) => "positions",
            Self::Sinusoids { .. } => "sinusoids",
            Self::Embedding { .. } => "embedding",
            Self::Linear { .. } => "linear",
            Self::Conv { .. } => "conv",
            Self::GroupConv { .. } => "group_conv",
            Self::Conv2d { .. } => "conv2d",
            Self::Depthwise { .. } => "depthwise",
            Self::Affine { .. } => "affine",
            Self::Gate { .. } => "gate",
            Self::Statistics => "statistics",
            Self::LayerNorm { .. } => "layer_norm",
            Self::ChannelNorm { .. } => "channel_norm",
            Self::Attention { .. } => "attention",
            Self::CacheWrite { .. } => "cache_write",
            Self::CachedAttention { .. } => "kv_attention",
            Self::CachedScores { .. } => "kv_scores",
            Self::Fsmn { .. } => "fsmn",
            Self::Head { .. } => "head",
            Self::LstmCell { .. } => "lstm_cell",
            Self::BidirectionalLstm { .. } => "lstm",
            Self::MaxPool { .. } => "max_pool",
            Self::Advance { .. } => "advance",
        }
    }

    /// The matrix that it multiplies by.
    pub(crate) fn dense(&self) -> Option<DenseId> {
        self.operands().dense
    }

    pub(super) fn operands(&self) -> Operands {
        let (dense, second, output) = match *self {
            Self::Positions(_) | Self::Sinusoids { .. } | Self::LayerNorm { .. } => (None, None, Output::New),
            Self::Attention { positions, .. } => (None, positions.map(|positions| positions.keys), Output::New),
            Self::Embedding { onto, .. } => (None, Some(onto), Output::OverSecond),
            Self::Linear { dense, residual, .. } => (Some(dense), residual, Output::OverSecond),
            Self::Conv { dense, .. } => (Some(dense), None, Output::New),
            Self::GroupConv { dense, .. } => (Some(dense), None, Output::OverInput),
            Self::Conv2d { dense, onto, .. } => (Some(dense), onto.map(|onto| onto.value), Output::OverSecond),
            Self::Depthwise { .. } | Self::Affine { .. } | Self::Statistics => (None, None, Output::New),
            Self::MaxPool { .. } | Self::BidirectionalLstm { .. } => (None, None, Output::New),
            Self::Gate { onto, .. } => (None, Some(onto.value), Output::OverSecond),
            Self::ChannelNorm { .. } => (None, None, Output::OverInput),
            Self::CacheWrite { rows, .. } => (None, Some(rows), Output::OverInput),
            Self::CachedAttention { keys, .. } | Self::CachedScores { keys, .. } => {
                (None, Some(keys.value()), Output::New)
            }
            Self::Fsmn { residual, .. } => (None, residual, Output::OverSecond),
            Self::Head { dense, mask, .. } => (Some(dense), mask.map(|mask| mask.forbidden), Output::New),
            Self::LstmCell { state, .. } | Self::Advance { state, .. } => (None, Some(state), Output::OverSecond),
        };
        let third = if let Self::Advance { encoded, .. } = *self { Some(encoded) } else { None };
        Operands { dense, second, third, output }
    }
}
