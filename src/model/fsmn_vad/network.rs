//! FSMN-VAD's weights and graph.

use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::audio::features::MEL_BINS;
use crate::graph::{Activation, Builder, DenseId, Filter, Job, Mask, Runner, TableId, Weights};
use crate::model::loader::Loader;
use crate::model::network::{Network, Request, Requests, Response, Size, answer_with_outputs};
use crate::weights::{Element, Gguf, Tensor};

pub(crate) struct FsmnVad {
    weights: Arc<Weights>,
    /// Frames that a row reads before its own, and after it.
    pub reach: (usize, usize),
    /// Rows before its own that a row's result depends on.
    pub history: usize,
    /// LFR stacking and CMVN are folded into this one, which is thus a convolution over the frames.
    first: DenseId,
    second: DenseId,
    layers: Vec<Layer>,
    head: DenseId,
    /// Set for every class but silence.
    speech_classes: TableId,
}

struct Layer {
    project: DenseId,
    memory: Filter,
    expand: DenseId,
}

/// A matrix and its bias, held as plain values so that it can be rewritten.
struct Affine {
    matrix: Vec<f32>,
    bias: Vec<f32>,
    inputs: usize,
}

impl FsmnVad {
    pub(crate) fn load(file: &Gguf) -> Result<Self> {
        let size = |key: &str| file.size(&format!("vad.{key}"));
        let (stacked, columns) = (size("lfr_m")?, size("input_dim")?);
        ensure!(
            size("n_mels")? == MEL_BINS && size("lfr_n")? == 1 && columns == stacked * MEL_BINS,
            "keys vad.n_mels, vad.lfr_n and vad.input_dim must describe a row for each frame of {MEL_BINS} mel bins"
        );
        let (inner, width, projected) = (size("input_affine_dim")?, size("linear_dim")?, size("proj_dim")?);
        let (outer, classes, taps) = (size("output_affine_dim")?, size("output_dim")?, size("lorder")?);

        let mut loader = Loader::new(&file.tensors, false);
        let [shift, scale] = ["cmvn.shift", "cmvn.scale"].map(|name| file.tensors.values(name, &[columns]));
        let first = Affine::read(&loader, "encoder.in_linear1.linear", inner, columns)?.after_cmvn(&shift?, &scale?);
        let first = first.add("encoder.in_linear1.linear", &mut loader.weights);
        let second = loader.linear("encoder.in_linear2.linear", width, inner)?;
        let load_layer = |index| {
            let part = |part: &str| format!("encoder.fsmn.{index}.{part}");
            let matrix = loader.matrix(&part("linear.linear"), projected, width)?;
            Ok(Layer {
                project: loader.weights.add_dense(&part("linear.linear"), vec![matrix], vec![0.0; projected]),
                memory: loader.filter(&part("fsmn_block.conv_left"), taps, projected, taps - 1)?,
                expand: loader.linear(&part("affine.linear"), width, projected)?,
            })
        };
        let layers: Vec<Layer> = (0..size("fsmn_layers")?).map(load_layer).collect::<Result<_>>()?;
        let last_but_one = Affine::read(&loader, "encoder.out_linear1.linear", outer, width)?;
        let last = Affine::read(&loader, "encoder.out_linear2.linear", classes, outer)?;
        let head = last.after(&last_but_one).add("encoder.out_linear2.linear", &mut loader.weights);
        let speech_classes = (0..classes).map(|class| f32::from(class > 0)).collect();
        Ok(Self {
            speech_classes: loader.weights.add_table("speech classes", speech_classes),
            weights: Arc::new(loader.weights.exact()),
            reach: ((stacked - 1) / 2, stacked / 2),
            history: layers.len() * (taps - 1),
            first,
            second,
            layers,
            head,
        })
    }

    /// `frames` are those to classify, with `reach` more on each side.
    pub(crate) fn request(&self, frames: Vec<f32>) -> Arc<Request> {
        let rows = frames.len() / MEL_BINS - self.reach.0 - self.reach.1;
        let widest = self.weights.denses().iter().map(|dense| dense.outputs).fold(MEL_BINS, usize::max);
        Request::new(Size { rows, value_bytes: frames.len() / MEL_BINS * widest * size_of::<f32>() }, frames)
    }

    /// Each frame's probability of silence.
    pub(crate) fn silence(response: Response) -> Vec<f32> {
        response.into_outputs()[0]
            .values
            .as_chunks()
            .0
            .iter()
            .map(|[_, log_probability]| log_probability.exp())
            .collect()
    }
}

impl Network for FsmnVad {
    fn weights(&self) -> &Arc<Weights> {
        &self.weights
    }

    fn run(&self, runner: &dyn Runner, requests: &mut dyn Requests) -> Result<()> {
        let batch = requests.take(usize::MAX);
        if batch.is_empty() {
            return Ok(());
        }
        let frames: Vec<&[f32]> = batch.iter().map(|request| &request.content::<Vec<f32>>()[..]).collect();
        let rows = || batch.iter().map(|request| request.size.rows);
        let mut builder = Builder::new(&self.weights);
        let mut x = builder.input(frames.iter().map(|frames| frames.len() / MEL_BINS), MEL_BINS);
        // With the other classes masked, the head's one candidate is silence.
        let mask = Mask { classes: self.speech_classes, forbidden: builder.input(rows(), 1) };
        x = builder.conv(x, self.first, 1, 0, Activation::None);
        x = builder.linear(x, self.second, Activation::Relu);
        for layer in &self.layers {
            x = builder.linear(x, layer.project, Activation::None);
            x = builder.fsmn(x, layer.memory, None);
            x = builder.linear(x, layer.expand, Activation::Relu);
        }
        let silence = builder.head(x, self.head, 1, Some(mask));
        let ones = vec![1.0; rows().sum()];
        answer_with_outputs(
            &Job::whole(&builder.finish(&[silence]), vec![frames, vec![&ones]]),
            &batch,
            runner,
            requests,
        )
    }
}

impl Affine {
    fn read(loader: &Loader, name: &str, outputs: usize, inputs: usize) -> Result<Self> {
        let matrix = loader.tensors.values(&format!("{name}.weight"), &[outputs, inputs])?;
        Ok(Self { matrix, bias: loader.bias(name, outputs)?, inputs })
    }

    fn after_cmvn(mut self, shift: &[f32], scale: &[f32]) -> Self {
        for (row, bias) in self.matrix.chunks_mut(self.inputs).zip(&mut self.bias) {
            row.iter_mut().zip(scale).for_each(|(weight, scale)| *weight *= scale);
            *bias += dot(row, shift);
        }
        self
    }

    /// The one map that does `inner` and then this.
    fn after(mut self, inner: &Self) -> Self {
        let mut matrix = vec![0.0; self.bias.len() * inner.inputs];
        let rows = self.matrix.chunks(self.inputs).zip(&mut self.bias);
        for ((row, bias), folded) in rows.zip(matrix.chunks_mut(inner.inputs)) {
            for (weight, inner_row) in row.iter().zip(inner.matrix.chunks(inner.inputs)) {
                folded.iter_mut().zip(inner_row).for_each(|(sum, value)| *sum += weight * value);
            }
            *bias += dot(row, &inner.bias);
        }
        Self { matrix, bias: self.bias, inputs: inner.inputs }
    }

    fn add(self, name: &str, weights: &mut Weights) -> DenseId {
        let matrix = Tensor::from_values(Element::F32, &[self.bias.len(), self.inputs], &self.matrix);
        weights.add_dense(name, vec![matrix], self.bias)
    }
}

fn dot(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(&left, &right)| f64::from(left) * f64::from(right)).sum::<f64>() as f32
}
