//! The segmentation model's graph: filters over the waveform (SincNet), bidirectional LSTMs, and a classifier.

use std::sync::Arc;

use anyhow::Result;

use crate::audio::SAMPLE_RATE;
use crate::audio::features::FRAME_SHIFT;
use crate::graph::Activation::{self, LeakyRelu};
use crate::graph::{Builder, DenseId, Job, Norm, Runner, TableId, Weights};
use crate::model::network::{Network, Request, Requests, Response, Size, answer_with_outputs};
use crate::segment::Activity;

/// Nobody, each of three speakers, and each pair of them.
pub(super) const CLASSES: usize = 7;
pub(super) const EPSILON: f32 = 1e-5;
pub(super) const SINC_FILTERS: usize = 80;
const SINC_STRIDE: usize = 10;
const POOL: usize = 3;
/// In samples: how far apart its rows are, and the middle of the first.
const ROW_SHIFT: usize = SINC_STRIDE * POOL * POOL * POOL;
const FIRST_MIDDLE: usize = 495;
/// What a whole window costs, counted in the rows of a recogniser's encoder.
const WINDOW_ROWS: usize = 200;

pub(crate) struct Pyannote {
    pub(super) weights: Arc<Weights>,
    /// The gain and bias of the waveform's norm.
    pub(super) waveform: [f32; 2],
    pub(super) convolutions: Vec<(DenseId, Norm)>,
    /// Each layer's matmul of its inputs, and its recurrent weights.
    pub(super) lstms: Vec<(DenseId, TableId)>,
    pub(super) linears: [DenseId; 2],
    pub(super) classifier: DenseId,
}

impl Pyannote {
    pub(crate) fn request(&self, mut samples: Vec<f32>) -> Arc<Request> {
        assert!(samples.len() <= Activity::WINDOW_FRAMES * FRAME_SHIFT);
        // Its norms need some rows to work on.
        let count = samples.len().max(SAMPLE_RATE as usize);
        let sum = |term: &dyn Fn(&[f32]) -> f32| samples.chunks(256).map(|part| f64::from(term(part))).sum::<f64>();
        let mean = sum(&|part| part.iter().sum()) / count as f64;
        let variance = sum(&|part| part.iter().map(|sample| sample * sample).sum()) / count as f64 - mean * mean;
        let gain = self.waveform[0] / (variance.max(0.0) as f32 + EPSILON).sqrt();
        let bias = self.waveform[1] - gain * mean as f32;
        samples.resize(count, 0.0);
        samples.iter_mut().for_each(|sample| *sample = gain * *sample + bias);
        let value_bytes = count / SINC_STRIDE * SINC_FILTERS * size_of::<f32>();
        Request::new(Size { rows: WINDOW_ROWS, value_bytes }, samples)
    }

    /// For each row.
    pub(super) fn log_probabilities(response: Response) -> Vec<[f32; CLASSES]> {
        let output = response.into_outputs().remove(0);
        let log_softmax = |logits: &[f32]| {
            let top = logits[..CLASSES].iter().copied().fold(f32::MIN, f32::max);
            let log_total = top + logits[..CLASSES].iter().map(|logit| (logit - top).exp()).sum::<f32>().ln();
            std::array::from_fn(|class| logits[class] - log_total)
        };
        output.values.chunks(output.columns).map(log_softmax).collect()
    }

    /// For this many frames from the window's start.
    pub(crate) fn activity(response: Response, frames: usize) -> Vec<Activity> {
        let of_row = |classes: [f32; CLASSES]| {
            let [nobody, first, second, third, pairs @ ..] = classes.map(f32::exp);
            Activity { nobody, alone: [first, second, third], overlap: pairs.iter().sum() }
        };
        let rows = Vec::from_iter(Self::log_probabilities(response).into_iter().map(of_row));
        let middle = |frame: usize| frame * FRAME_SHIFT + FRAME_SHIFT / 2;
        let nearest = |frame| (middle(frame) + ROW_SHIFT / 2).saturating_sub(FIRST_MIDDLE) / ROW_SHIFT;
        (0..frames).map(|frame| rows[nearest(frame).min(rows.len() - 1)]).collect()
    }
}

impl Network for Pyannote {
    fn weights(&self) -> &Arc<Weights> {
        &self.weights
    }

    fn run(&self, runner: &dyn Runner, requests: &mut dyn Requests) -> Result<()> {
        let batch = requests.take(usize::MAX);
        if batch.is_empty() {
            return Ok(());
        }
        let windows = Vec::from_iter(batch.iter().map(|request| &request.content::<Vec<f32>>()[..]));
        let mut builder = Builder::new(&self.weights);
        let mut x = builder.input(windows.iter().map(|samples| samples.len()), 1);
        builder.enter("sincnet");
        for (index, &(dense, norm)) in self.convolutions.iter().enumerate() {
            let is_sinc = index == 0;
            x = builder.conv(x, dense, if is_sinc { SINC_STRIDE } else { 1 }, 0, Activation::None);
            x = builder.max_pool(x, POOL, is_sinc);
            x = builder.channel_norm(x, norm, LeakyRelu);
        }
        builder.enter("lstm");
        for &(inputs, recurrent) in &self.lstms {
            x = builder.linear(x, inputs, Activation::None);
            x = builder.bidirectional_lstm(x, recurrent);
        }
        builder.enter("classifier");
        x = self.linears.iter().fold(x, |x, &dense| builder.linear(x, dense, LeakyRelu));
        x = builder.linear(x, self.classifier, Activation::None);
        answer_with_outputs(&Job::whole(&builder.finish(&[x]), vec![windows]), &batch, runner, requests)
    }
}
