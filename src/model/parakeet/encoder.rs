//! The FastConformer's graph: convolutions that subsample the features, and then conformer layers.

use std::sync::Arc;

use super::mel::FEATURE_BOUND;
use crate::graph::{
    Activation, Builder, DenseId, Filters, Norm, Prologue, RelativePositions, Stencil, TableId, Taps, Value,
};
use crate::model::feed_forward::FeedForward;
use crate::model::network::Size;

pub(super) struct Encoder {
    pub bins: usize,
    pub stem: Filters,
    /// Each depthwise convolution with the pointwise one after it.
    pub stages: Vec<(Filters, DenseId)>,
    pub projection: DenseId,
    /// Of the sinusoids that stand for distances.
    pub rates: TableId,
    pub layers: Vec<Layer>,
    pub heads: usize,
    /// Columns of the layers' widest value.
    pub widest: usize,
}

pub(super) struct Layer {
    pub name: Arc<str>,
    pub feed_forwards: [FeedForward; 2],
    pub attention_norm: Norm,
    pub qkv: DenseId,
    pub position_keys: DenseId,
    pub position_bias: TableId,
    pub attention_out: DenseId,
    pub conv_norm: Norm,
    pub conv_in: DenseId,
    pub depthwise: Filters,
    pub conv_out: DenseId,
    pub out_norm: Norm,
}

impl Encoder {
    /// Frames of the spectrogram in one row.
    pub(super) fn row_frames(&self) -> usize {
        2 << self.stages.len()
    }

    pub(super) fn size(&self, frames: usize) -> Size {
        let (rows, subsampled) = (frames.div_ceil(self.row_frames()), frames.div_ceil(4) * self.bins.div_ceil(4));
        let values = (subsampled * self.stem.stencil.channels).max(rows * self.widest).max(frames * self.bins);
        Size { rows, value_bytes: values * size_of::<f32>() }
    }

    /// Adds two inputs: the segments' features, and the distances that it gives with its result.
    pub(super) fn build(&self, builder: &mut Builder, frames: &[usize]) -> (Value, Vec<f32>) {
        let reach = frames.iter().map(|frames| frames.div_ceil(self.row_frames()) - 1).fold(0, usize::max);
        let mut x = builder.input(frames.iter().copied(), self.bins);
        builder.bound(x, FEATURE_BOUND);
        let distances = builder.input([2 * reach + 1], 1);

        builder.enter("encoder.subsampling");
        let waves = builder.sinusoids(distances, self.rates);
        let mut prologue = Prologue::Stem(self.stem);
        for &(depthwise, pointwise) in &self.stages {
            x = builder.depthwise(x, std::mem::replace(&mut prologue, Prologue::None), depthwise, Activation::None);
            let stencil = Stencil { time: Taps::ONE, frequency: Taps::ONE, ..depthwise.stencil };
            x = builder.conv2d(x, pointwise, stencil, Activation::Relu, None);
        }
        x = builder.linear(x, self.projection, Activation::None);
        x = self.layers.iter().fold(x, |x, layer| layer.build(builder, x, waves, self.heads));
        // The model counts a distance from the key to the query.
        (x, (0..=2 * reach).map(|row| reach as f32 - row as f32).collect())
    }
}

impl Layer {
    fn build(&self, builder: &mut Builder, x: Value, waves: Value, heads: usize) -> Value {
        builder.enter(self.name.clone());
        let x = self.feed_forwards[0].build(builder, x);

        let keys = builder.linear(waves, self.position_keys, Activation::None);
        let qkv = builder.norm_linear(x, self.attention_norm, self.qkv, Activation::None);
        let context = builder.relative_attention(qkv, heads, RelativePositions { keys, bias: self.position_bias });
        let x = builder.add_linear(x, context, self.attention_out);

        let gated = builder.norm_linear(x, self.conv_norm, self.conv_in, Activation::None);
        let filtered = builder.depthwise(gated, Prologue::Glu, self.depthwise, Activation::Silu);
        let x = builder.add_linear(x, filtered, self.conv_out);

        let x = self.feed_forwards[1].build(builder, x);
        builder.layer_norm(x, self.out_norm, Activation::None)
    }
}
