//! wav2vec2's graph: strided convolutions over the samples, then a transformer.

use std::sync::Arc;

use anyhow::Result;

use crate::audio::SAMPLE_RATE;
use crate::decode::Vocabulary;
use crate::decode::timing::RowTimes;
use crate::graph::{Activation, Builder, DenseId, Job, Norm, Runner, Value, Weights};
use crate::model::network::{Network, Request, Requests, Size, answer_with_outputs};

/// One segment.
struct Input {
    samples: Vec<f32>,
    /// The fewest candidates wanted for each row.
    candidates: usize,
}

pub(super) struct Wav2Vec2 {
    pub weights: Arc<Weights>,
    pub vocabulary: Vocabulary,
    pub normalises: bool,
    pub convs: Vec<Conv>,
    pub projection_norm: Norm,
    pub projection: DenseId,
    pub positions: DenseId,
    pub position_groups: usize,
    pub encoder_norm: Norm,
    /// The "stable" variant normalises each branch's input, not the sum after it, and ends with `encoder_norm`.
    pub norms_first: bool,
    pub layers: Vec<Layer>,
    pub heads: usize,
    /// Columns of the transformer's widest value.
    pub widest: usize,
    pub head: DenseId,
}

pub(super) struct Conv {
    pub name: Arc<str>,
    pub dense: DenseId,
    pub channels: usize,
    pub kernel: usize,
    pub stride: usize,
    pub norm: ConvNorm,
}

/// What comes between a convolution and its GELU.
pub(super) enum ConvNorm {
    None,
    Channels(Norm),
    Rows(Norm),
}

pub(super) struct Layer {
    pub name: Arc<str>,
    pub qkv: DenseId,
    pub attention_out: DenseId,
    pub attention_norm: Norm,
    pub ffn_up: DenseId,
    pub ffn_down: DenseId,
    pub feed_forward_norm: Norm,
}

impl Wav2Vec2 {
    pub(super) fn row_times(&self) -> RowTimes {
        let samples: usize = self.convs.iter().map(|conv| conv.stride).product();
        RowTimes { first: 0.0, step: samples as f64 / f64::from(SAMPLE_RATE), marks_open_words: false }
    }

    /// The fewest samples that give a row.
    fn shortest_input(&self) -> usize {
        self.convs.iter().rev().fold(1, |rows, conv| (rows - 1) * conv.stride + conv.kernel)
    }

    pub(super) fn input_len(&self, samples: usize) -> usize {
        samples.max(self.shortest_input())
    }

    pub(super) fn request(&self, mut samples: Vec<f32>, signal: &[f32], candidates: usize) -> Arc<Request> {
        samples.extend_from_slice(signal);
        if self.normalises {
            standardise(&mut samples);
        }
        samples.resize(self.input_len(signal.len()), 0.0);
        Request::new(self.size(signal.len()), Input { samples, candidates })
    }

    fn size(&self, samples: usize) -> Size {
        let mut rows = self.input_len(samples);
        let mut values = rows;
        for conv in &self.convs {
            rows = (rows - conv.kernel) / conv.stride + 1;
            values = values.max(rows * conv.channels);
        }
        Size { rows, value_bytes: values.max(rows * self.widest) * size_of::<f32>() }
    }
}

impl Network for Wav2Vec2 {
    fn weights(&self) -> &Arc<Weights> {
        &self.weights
    }

    fn run(&self, runner: &dyn Runner, requests: &mut dyn Requests) -> Result<()> {
        let batch = requests.take(usize::MAX);
        let inputs = || batch.iter().map(|request| request.content::<Input>());
        let Some(candidates) = inputs().map(|input| input.candidates).max() else { return Ok(()) };
        let rows: Vec<&[f32]> = inputs().map(|input| &input.samples[..]).collect();
        let mut builder = Builder::new(&self.weights);
        let mut x = builder.input(rows.iter().map(|samples| samples.len()), 1);
        x = self.convs.iter().fold(x, |x, conv| conv.build(&mut builder, x));
        builder.enter("wav2vec2.feature_projection");
        x = builder.layer_norm(x, self.projection_norm, Activation::None);
        x = builder.linear(x, self.projection, Activation::None);
        builder.enter("wav2vec2.encoder");
        x = builder.group_conv(x, self.positions, self.position_groups, Activation::Gelu);
        x = norm_if(!self.norms_first, &mut builder, x, self.encoder_norm);
        x = self.layers.iter().fold(x, |x, layer| layer.build(&mut builder, x, self.heads, self.norms_first));
        builder.enter("lm_head");
        x = norm_if(self.norms_first, &mut builder, x, self.encoder_norm);
        let best = builder.head(x, self.head, candidates, None);
        answer_with_outputs(&Job::whole(&builder.finish(&[best]), vec![rows]), &batch, runner, requests)
    }
}

impl Conv {
    fn build(&self, builder: &mut Builder, x: Value) -> Value {
        builder.enter(self.name.clone());
        let activation = if matches!(self.norm, ConvNorm::None) { Activation::Gelu } else { Activation::None };
        let x = builder.conv(x, self.dense, self.stride, 0, activation);
        match self.norm {
            ConvNorm::None => x,
            ConvNorm::Channels(norm) => builder.channel_norm(x, norm, Activation::Gelu),
            ConvNorm::Rows(norm) => builder.layer_norm(x, norm, Activation::Gelu),
        }
    }
}

impl Layer {
    fn build(&self, builder: &mut Builder, x: Value, heads: usize, norms_first: bool) -> Value {
        builder.enter(self.name.clone());
        let project = |builder: &mut Builder, x, norm, dense, activation| match norms_first {
            true => builder.norm_linear(x, norm, dense, activation),
            false => builder.linear(x, dense, activation),
        };
        let qkv = project(builder, x, self.attention_norm, self.qkv, Activation::None);
        let context = builder.attention(qkv, heads);
        let x = builder.add_linear(x, context, self.attention_out);
        let x = norm_if(!norms_first, builder, x, self.attention_norm);

        let hidden = project(builder, x, self.feed_forward_norm, self.ffn_up, Activation::Gelu);
        let x = builder.add_linear(x, hidden, self.ffn_down);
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
