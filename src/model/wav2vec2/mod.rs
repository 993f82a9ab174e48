//! wav2vec2: strided convolutions over the samples, then a transformer.

mod config;
mod load;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use load::open;

use super::{Batch, Input, Query, RowTimes, Size};
use crate::audio::SAMPLE_RATE;
use crate::graph::{Activation, Builder, DenseId, Norm, Value, Weights};

pub(super) const FAMILY: &str = "wav2vec2";
const WEIGHTS_FILE: &str = "model.safetensors";

/// `None` unless the path is a folder or a safetensors file.
pub(super) fn weights_file(path: &Path) -> Option<PathBuf> {
    if path.is_dir() {
        return Some(path.join(WEIGHTS_FILE));
    }
    (path.is_file() && path.extension().is_some_and(|extension| extension == "safetensors")).then(|| path.into())
}

pub(super) struct Wav2Vec2 {
    normalises: bool,
    convs: Vec<Conv>,
    projection_norm: Norm,
    projection: DenseId,
    positions: DenseId,
    position_groups: usize,
    encoder_norm: Norm,
    /// The "stable" variant normalises each branch's input, not the sum after it, and ends with `encoder_norm`.
    norms_first: bool,
    layers: Vec<Layer>,
    heads: usize,
    /// Columns of the transformer's widest value.
    widest: usize,
    head: DenseId,
}

struct Conv {
    name: Arc<str>,
    dense: DenseId,
    channels: usize,
    kernel: usize,
    stride: usize,
    norm: ConvNorm,
}

/// What comes between a convolution and its GELU.
enum ConvNorm {
    None,
    Channels(Norm),
    Rows(Norm),
}

struct Layer {
    name: Arc<str>,
    qkv: DenseId,
    attention_out: DenseId,
    attention_norm: Norm,
    widen: DenseId,
    narrow: DenseId,
    feed_forward_norm: Norm,
}

impl Wav2Vec2 {
    pub(super) fn row_times(&self) -> RowTimes {
        let samples: usize = self.convs.iter().map(|conv| conv.stride).product();
        RowTimes { tag_rows: 0, first: 0.0, step: samples as f64 / f64::from(SAMPLE_RATE), marks_open_words: false }
    }

    /// The fewest samples that give a row.
    fn shortest_input(&self) -> usize {
        self.convs.iter().rev().fold(1, |rows, conv| (rows - 1) * conv.stride + conv.kernel)
    }

    pub(super) fn input_len(&self, samples: usize) -> usize {
        samples.max(self.shortest_input())
    }

    pub(super) fn input(&self, mut samples: Vec<f32>, signal: &[f32]) -> Input {
        samples.extend_from_slice(signal);
        if self.normalises {
            standardise(&mut samples);
        }
        samples.resize(self.input_len(signal.len()), 0.0);
        Input(samples)
    }

    pub(super) fn size(&self, samples: usize) -> Size {
        let mut rows = self.input_len(samples);
        let mut values = rows;
        for conv in &self.convs {
            rows = (rows - conv.kernel) / conv.stride + 1;
            values = values.max(rows * conv.channels);
        }
        Size { rows, value_bytes: values.max(rows * self.widest) * size_of::<f32>() }
    }

    pub(super) fn batch<'a>(
        &self,
        weights: &Arc<Weights>,
        items: &[(&'a Input, Query)],
        candidates: usize,
    ) -> Batch<'a> {
        let rows: Vec<&[f32]> = items.iter().map(|(input, _)| &input.0[..]).collect();
        let mut builder = Builder::new(weights);
        let mut x = builder.input(rows.iter().map(|samples| samples.len()), 1);
        x = self.convs.iter().fold(x, |x, conv| conv.build(&mut builder, x));
        builder.enter("wav2vec2.feature_projection");
        x = builder.layer_norm(x, self.projection_norm, Activation::None);
        x = builder.linear(x, self.projection, Activation::None);
        builder.enter("wav2vec2.encoder");
        x = builder.group_conv(x, self.positions, self.position_groups);
        x = norm_if(!self.norms_first, &mut builder, x, self.encoder_norm);
        x = self.layers.iter().fold(x, |x, layer| layer.build(&mut builder, x, self.heads, self.norms_first));
        builder.enter("lm_head");
        x = norm_if(self.norms_first, &mut builder, x, self.encoder_norm);
        let best = builder.head(x, self.head, candidates, None);
        Batch { graph: builder.finish(&[best]), rows, forbidden: None }
    }
}

impl Conv {
    fn build(&self, builder: &mut Builder, x: Value) -> Value {
        builder.enter(self.name.clone());
        let activation = if matches!(self.norm, ConvNorm::None) { Activation::Gelu } else { Activation::None };
        let x = builder.conv(x, self.dense, self.stride, activation);
        match self.norm {
            ConvNorm::None => x,
            ConvNorm::Channels(norm) => builder.channel_norm(x, norm),
            ConvNorm::Rows(norm) => builder.layer_norm(x, norm, Activation::Gelu),
        }
    }
}

impl Layer {
    fn build(&self, builder: &mut Builder, x: Value, heads: usize, norms_first: bool) -> Value {
        builder.enter(self.name.clone());
        let branch = norm_if(norms_first, builder, x, self.attention_norm);
        let qkv = builder.linear(branch, self.qkv, Activation::None);
        let context = builder.attention(qkv, heads);
        let x = builder.add_linear(x, context, self.attention_out);
        let x = norm_if(!norms_first, builder, x, self.attention_norm);

        let branch = norm_if(norms_first, builder, x, self.feed_forward_norm);
        let hidden = builder.linear(branch, self.widen, Activation::Gelu);
        let x = builder.add_linear(x, hidden, self.narrow);
        norm_if(!norms_first, builder, x, self.feed_forward_norm)
    }
}

fn norm_if(wanted: bool, builder: &mut Builder, x: Value, norm: Norm) -> Value {
    if wanted { builder.layer_norm(x, norm, Activation::None) } else { x }
}

/// Zero mean and unit variance, with the epsilon of transformers' feature extractor.
fn standardise(samples: &mut [f32]) {
    let count = samples.len() as f64;
    let add =
        |(sum, squares): (f64, f64), &sample: &f32| (sum + f64::from(sample), squares + f64::from(sample).powi(2));
    let (sum, squares) = samples.iter().fold((0.0, 0.0), add);
    let mean = sum / count;
    let gain = ((squares / count - mean * mean).max(0.0) + 1e-7).sqrt().recip() as f32;
    samples.iter_mut().for_each(|sample| *sample = (*sample - mean as f32) * gain);
}
