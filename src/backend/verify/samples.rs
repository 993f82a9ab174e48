//! Small generated graphs that reach every kernel, with sizes just past each tile, vector and block.

use std::sync::Arc;

use anyhow::Result;

use super::{Divergence, Trace};
use crate::backend::Backend;
use crate::graph::Activation::{self, Gelu, Relu};
use crate::graph::{Builder, DenseId, Filter, Mask, Norm, TableId, Value, Weights};
use crate::weights::Element::{self, F16, F32, Q8};
use crate::weights::Tensor;

const PLAIN: Activation = Activation::None;

pub(crate) struct Samples {
    pub weights: Arc<Weights>,
    traces: Vec<Trace>,
}

/// Uniform in ±1, and the same for a seed on every machine.
pub(crate) fn noise(seed: u64) -> impl Iterator<Item = f32> {
    let next =
        |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407));
    std::iter::successors(Some(seed), next).skip(2).map(|state| (state >> 40) as f32 / (1 << 23) as f32 - 1.0)
}

/// Builds a graph on finished weights and gives its result.
type Recipe = Box<dyn Fn(&mut Builder) -> Value>;

impl Samples {
    pub(crate) fn new() -> Self {
        let mut maker = Maker::default();
        let recipes =
            [encoder(&mut maker), convolutions(&mut maker), odd_heads(&mut maker), large_vocabulary(&mut maker)];
        let weights = Arc::new(maker.weights);
        let traces = recipes.map(|recipe| {
            let mut builder = Builder::new(&weights);
            let result = recipe(&mut builder);
            let graph = builder.finish(&[result]);
            // Any second input is a head's masks.
            let mut inputs = vec![noise(1).take(graph.len(graph.inputs[0])).collect()];
            inputs
                .extend(graph.inputs.get(1).map(|&masks| (0..graph.len(masks)).map(|row| (row % 4) as f32).collect()));
            Trace::new(graph, &inputs)
        });
        Self { weights, traces: traces.into() }
    }

    /// `backend` holds `self.weights`.
    pub(crate) fn first_divergence(&self, backend: &dyn Backend) -> Result<Option<Divergence>> {
        self.traces.iter().find_map(|trace| trace.compare(backend).map(Result::err).transpose()).transpose()
    }
}

#[derive(Default)]
struct Maker {
    weights: Weights,
    seed: u64,
}

impl Maker {
    fn values(&mut self, count: usize, middle: f32, spread: f32) -> Vec<f32> {
        self.seed += 1;
        noise(self.seed << 32).take(count).map(|value| middle + spread * value).collect()
    }

    fn dense(&mut self, element: Element, inputs: usize, outputs: usize) -> DenseId {
        let values = self.values(inputs * outputs, 0.0, 2.0 / (inputs as f32).sqrt());
        let (matrix, bias) =
            (Tensor::from_values(element, &[outputs, inputs], &values), self.values(outputs, 0.0, 0.5));
        self.weights.add_dense(&format!("matrix {}", self.seed), vec![matrix], bias)
    }

    fn table(&mut self, values: Vec<f32>) -> TableId {
        self.weights.add_table(&format!("table {}", self.seed), values)
    }

    fn norm(&mut self, width: usize) -> Norm {
        let values = [self.values(width, 1.0, 0.5), self.values(width, 0.0, 0.5)].concat();
        Norm { table: self.table(values), epsilon: 1e-5 }
    }

    fn filter(&mut self, width: usize, taps: usize, lookback: usize) -> Filter {
        let values = self.values(taps * width, 0.0, 0.5);
        Filter { table: self.table(values), taps, lookback }
    }
}

/// Operands with a bound, which a backend may narrow or quantise.
fn encoder(maker: &mut Maker) -> Recipe {
    let rates = maker.values(25, 0.5, 0.5);
    let rates = maker.table(rates);
    let (norms, memory) = ([50, 160, 160, 160].map(|width| maker.norm(width)), maker.filter(160, 11, 5));
    let [project, qkv, merge, widen, narrow, small_qkv, small_merge] = [
        (F32, 50, 160),
        (Q8, 160, 480),
        (Q8, 160, 160),
        (F16, 160, 296),
        (F16, 296, 160),
        (F32, 160, 120),
        (F16, 40, 160),
    ]
    .map(|(element, inputs, outputs)| maker.dense(element, inputs, outputs));
    Box::new(move |graph| {
        graph.enter("the sample encoder");
        let x = graph.input([1, 131, 18], 50);
        let x = graph.positions(x, 2.0, rates);
        let x = graph.layer_norm(x, norms[0], PLAIN);
        let x = graph.linear(x, project, PLAIN);

        let branch = graph.layer_norm(x, norms[1], PLAIN);
        let branch = graph.linear(branch, qkv, PLAIN);
        let context = graph.attention(branch, 2);
        let x = graph.fsmn(branch, memory, Some(x));
        let x = graph.add_linear(x, context, merge);

        let branch = graph.layer_norm(x, norms[2], PLAIN);
        let branch = graph.linear(branch, widen, Relu);
        let x = graph.add_linear(x, branch, narrow);

        // This norm's output is a residual too, so it is narrowed as a copy.
        let x = graph.layer_norm(x, norms[3], PLAIN);
        let branch = graph.linear(x, small_qkv, PLAIN);
        let context = graph.attention(branch, 1);
        graph.add_linear(x, context, small_merge)
    })
}

fn convolutions(maker: &mut Maker) -> Recipe {
    let [first, second, grouped, widen, quantized] =
        [(F32, 10, 70), (F16, 210, 36), (F32, 72, 36), (F32, 36, 96), (Q8, 96, 67)]
            .map(|(element, inputs, outputs)| maker.dense(element, inputs, outputs));
    let norm = maker.norm(70);
    Box::new(move |graph| {
        graph.enter("the sample convolutions");
        let x = graph.input([703, 47], 1);
        let x = graph.conv(x, first, 5, PLAIN);
        let x = graph.channel_norm(x, norm);
        let x = graph.conv(x, second, 2, Gelu);
        let x = graph.group_conv(x, grouped, 3);
        let x = graph.linear(x, widen, Gelu);
        graph.linear(x, quantized, PLAIN)
    })
}

/// Heads that no cooperative matrix fits: one wider than a workgroup's span, and several narrow ones.
fn odd_heads(maker: &mut Maker) -> Recipe {
    let memory = maker.filter(15, 20, 19);
    Box::new(move |graph| {
        graph.enter("the sample attention");
        let x = graph.input([70, 3], 3 * 135);
        let x = graph.attention(x, 1);
        let x = graph.attention(x, 5);
        graph.fsmn(x, memory, None)
    })
}

fn large_vocabulary(maker: &mut Maker) -> Recipe {
    const TOKENS: usize = 4203;
    let (norms, narrow) = ([530, 32].map(|width| maker.norm(width)), maker.dense(F16, 530, 32));
    let (head, classes) =
        (maker.dense(Q8, 32, TOKENS), maker.table((0..TOKENS).map(|token| (token % 3) as f32).collect()));
    Box::new(move |graph| {
        graph.enter("the sample head");
        let (x, forbidden) = (graph.input([2, 33], 530), graph.input([2, 33], 1));
        let x = graph.layer_norm(x, norms[0], Gelu);
        let x = graph.linear(x, narrow, PLAIN);
        let x = graph.layer_norm(x, norms[1], PLAIN);
        graph.head(x, head, 3, Some(Mask { classes, forbidden }))
    })
}
