//! The operations that every backend runs. `backend/reference.rs` spells out their arithmetic.

use super::{DenseId, TableId, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activation {
    None,
    Relu,
    /// The exact form, with the error function.
    Gelu,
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

/// Keeps tokens out of a head's candidates: those whose class shares a bit with the row's value in `forbidden`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mask {
    pub classes: TableId,
    pub forbidden: Value,
}

/// An operation on its node's input, x. None of them looks beyond a segment's own rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Op {
    /// x · scale, plus sin(p · rate) in the left half and cos(p · rate) in the right, for p = 1, 2, …
    Positions { scale: f32, rates: TableId },
    /// residual + activation(x · Wᵀ + bias)
    Linear { dense: DenseId, activation: Activation, residual: Option<Value> },
    /// An unpadded convolution over time. A weight row holds `kernel` input rows side by side.
    Conv { dense: DenseId, kernel: usize, stride: usize, activation: Activation },
    /// x + gelu(grouped convolution of x), with `kernel / 2` rows of zeros before each segment.
    GroupConv { dense: DenseId, kernel: usize, groups: usize },
    /// Normalises each row.
    LayerNorm { norm: Norm, activation: Activation },
    /// Normalises each column over its segment, then applies GELU.
    ChannelNorm { norm: Norm },
    /// Unmasked attention, scaled by 1/√head width, of x = [queries | keys | values].
    Attention { heads: usize },
    /// residual + v + filter(v), where v is the last columns of x.
    Fsmn { filter: Filter, residual: Option<Value> },
    /// The best tokens of softmax(x · Wᵀ + bias): pairs of id and log-probability, best first, ties to the lower id.
    /// Masked tokens still count in the softmax. A row with a logit that is not finite gets NaN log-probabilities.
    Head { dense: DenseId, candidates: usize, mask: Option<Mask> },
}

impl Op {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Positions { .. } => "positions",
            Self::Linear { .. } => "linear",
            Self::Conv { .. } => "conv",
            Self::GroupConv { .. } => "group_conv",
            Self::LayerNorm { .. } => "layer_norm",
            Self::ChannelNorm { .. } => "channel_norm",
            Self::Attention { .. } => "attention",
            Self::Fsmn { .. } => "fsmn",
            Self::Head { .. } => "head",
        }
    }

    pub(crate) fn dense(&self) -> Option<DenseId> {
        match *self {
            Self::Linear { dense, .. }
            | Self::Conv { dense, .. }
            | Self::GroupConv { dense, .. }
            | Self::Head { dense, .. } => Some(dense),
            _ => None,
        }
    }
}
