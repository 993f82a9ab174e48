//! CAM++'s graph: residual convolutions over time and frequency, three densely connected blocks, and statistics.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use crate::audio::features::{Frame, MEL_BINS};
use crate::graph::Activation::{self, Relu};
use crate::graph::{Builder, DenseId, Excitation, Job, Onto, Runner, Stencil, TableId, Value, Weights};
use crate::model::network::{Network, Request, Requests, Response, Size, answer_with_outputs};

/// The channels of the head's convolutions.
pub(super) const HEAD_CHANNELS: usize = 32;

/// Windows overlap, so they share their stretch's frames.
struct Window {
    frames: Arc<Vec<Frame>>,
    range: Range<usize>,
}

pub(crate) struct CamPlusPlus {
    pub(super) weights: Arc<Weights>,
    pub(super) first: Conv,
    pub(super) residuals: Vec<Residual>,
    pub(super) last: Conv,
    pub(super) tdnn: Conv,
    pub(super) blocks: Vec<Block>,
    pub(super) embedding: DenseId,
}

/// With the batch norm after it folded in, as all matmuls here have.
pub(super) struct Conv {
    pub dense: DenseId,
    pub stencil: Stencil,
}

pub(super) struct Residual {
    pub name: Arc<str>,
    pub convs: [Conv; 2],
    pub shortcut: Option<Conv>,
}

pub(super) struct Block {
    pub name: Arc<str>,
    /// An affine map that changes nothing, and only makes space for the layers' channels.
    pub identity: TableId,
    pub layers: Vec<Layer>,
    pub channels: usize,
    pub transit_norm: TableId,
    pub transit: DenseId,
}

pub(super) struct Layer {
    pub name: Arc<str>,
    /// Its input's channels, after which its own go.
    pub channels: usize,
    pub norm: TableId,
    pub bottleneck: DenseId,
    pub local: Conv,
    pub context: Excitation,
}

impl CamPlusPlus {
    /// Beyond this, the model would pool its context in pieces too, which the graph does not.
    pub(crate) const MAX_FRAMES: usize = 200;

    pub(crate) fn request(&self, frames: &Arc<Vec<Frame>>, range: Range<usize>) -> Arc<Request> {
        assert!((1..=Self::MAX_FRAMES).contains(&range.len()));
        let value_bytes = range.len() * HEAD_CHANNELS * size_of::<Frame>();
        Request::new(Size { rows: range.len().div_ceil(2), value_bytes }, Window { frames: frames.clone(), range })
    }

    /// Not normalised.
    pub(crate) fn embedding(response: Response) -> Vec<f32> {
        response.into_outputs().remove(0).values
    }
}

impl Network for CamPlusPlus {
    fn weights(&self) -> &Arc<Weights> {
        &self.weights
    }

    fn run(&self, runner: &dyn Runner, requests: &mut dyn Requests) -> Result<()> {
        let batch = requests.take(usize::MAX);
        if batch.is_empty() {
            return Ok(());
        }
        let windows: Vec<_> = batch.iter().map(|request| request.content::<Window>().centred()).collect();
        let mut builder = Builder::new(&self.weights);
        let mut x = builder.input(windows.iter().map(Vec::len), MEL_BINS);
        builder.enter("head");
        x = self.first.build(&mut builder, x, Relu, None);
        x = self.residuals.iter().fold(x, |x, residual| residual.build(&mut builder, x));
        builder.enter("xvector.tdnn");
        x = self.last.build(&mut builder, x, Relu, None);
        x = self.tdnn.build(&mut builder, x, Relu, None);
        for (index, block) in self.blocks.iter().enumerate() {
            x = block.build(&mut builder, x, if index + 1 == self.blocks.len() { Relu } else { Activation::None });
        }
        builder.enter("xvector.dense");
        x = builder.statistics(x);
        x = builder.linear(x, self.embedding, Activation::None);
        let rows = windows.iter().map(|frames| frames.as_flattened()).collect();
        answer_with_outputs(&Job::whole(&builder.finish(&[x]), vec![rows]), &batch, runner, requests)
    }
}

impl Window {
    /// Each filter less its mean.
    fn centred(&self) -> Vec<Frame> {
        let (frames, mut sums) = (&self.frames[self.range.clone()], [0.0; MEL_BINS]);
        for frame in frames {
            sums.iter_mut().zip(frame).for_each(|(sum, energy)| *sum += energy);
        }
        let means = sums.map(|sum| sum / frames.len() as f32);
        frames.iter().map(|frame| std::array::from_fn(|bin| frame[bin] - means[bin])).collect()
    }
}

impl Conv {
    fn build(&self, builder: &mut Builder, x: Value, activation: Activation, onto: Option<Onto>) -> Value {
        builder.conv2d(x, self.dense, self.stencil, activation, onto)
    }
}

impl Residual {
    fn build(&self, builder: &mut Builder, x: Value) -> Value {
        builder.enter(self.name.clone());
        let branch = self.convs[0].build(builder, x, Relu, None);
        let value = self.shortcut.as_ref().map_or(x, |shortcut| shortcut.build(builder, x, Activation::None, None));
        self.convs[1].build(builder, branch, Relu, Some(Onto { value, channel: 0 }))
    }
}

impl Block {
    fn build(&self, builder: &mut Builder, x: Value, activation: Activation) -> Value {
        builder.enter(self.name.clone());
        let stack = builder.affine(x, self.identity, Activation::None, self.channels);
        let stack = self.layers.iter().fold(stack, |stack, layer| layer.build(builder, stack));
        builder.enter(self.name.clone());
        let x = builder.affine(stack, self.transit_norm, Relu, self.channels);
        builder.linear(x, self.transit, activation)
    }
}

impl Layer {
    fn build(&self, builder: &mut Builder, stack: Value) -> Value {
        builder.enter(self.name.clone());
        let x = builder.affine(stack, self.norm, Relu, self.channels);
        let hidden = builder.linear(x, self.bottleneck, Relu);
        let onto = Onto { value: stack, channel: self.channels };
        let value = self.local.build(builder, hidden, Activation::None, Some(onto));
        builder.gate(hidden, self.context, Onto { value, ..onto })
    }
}
