//! Small generated graphs that reach every kernel, with sizes just past each tile, vector and block.

mod transducer;

use std::sync::Arc;

use anyhow::Result;

use super::{Divergence, Trace, Tracer, compare};
use crate::backend::Backend;
use crate::graph::Activation::{self, Gelu, LeakyRelu, Relu};
use crate::graph::{
    Builder, CacheRows, CacheShape, DenseId, Excitation, Filter, Job, Mask, Norm, Onto, PositionEncoding, Runner,
    Stencil, TableId, Taps, Value, Weights,
};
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

/// Builds a graph on finished weights. Gives its result, and the content of each input but the first, which is noise.
type Sample = Box<dyn Fn(&mut Builder) -> (Value, Vec<Vec<f32>>)>;

impl Samples {
    pub(crate) fn new() -> Self {
        let mut maker = Maker::default();
        let samples = [
            encoder,
            deep_rows,
            convolutions,
            odd_heads,
            large_vocabulary,
            decoder,
            one_row,
            embeddings,
            sharp_attention,
            dense_block,
            recurrent,
            transducer::conformer,
            transducer::steps,
            shallow_rows,
        ]
        .map(|sample| sample(&mut maker));
        let (weights, tracer) = (Arc::new(maker.weights), Tracer::default());
        for sample in samples {
            let mut builder = Builder::new(&weights);
            let (result, mut inputs) = sample(&mut builder);
            let graph = builder.finish(&[result]);
            inputs.insert(0, noise(1).take(graph.len(graph.inputs[0])).collect());
            let job = Job::whole(&graph, inputs.iter().map(|input| vec![&input[..]]).collect());
            tracer.run(&job).expect("the reference cannot fail");
        }
        Self { weights, traces: tracer.into_traces() }
    }

    /// `backend` holds `self.weights`.
    pub(crate) fn first_divergence(&self, backend: &dyn Backend) -> Result<Option<Divergence>> {
        Ok(compare(&self.traces, backend)?.err())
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

/// Operands with a bound, which a backend may hold as f16 or quantise.
fn encoder(maker: &mut Maker) -> Sample {
    let rates = maker.values(25, 0.5, 0.5);
    let rates = maker.table(rates);
    let (norms, memory) = ([50, 160, 160, 160].map(|width| maker.norm(width)), maker.filter(160, 11, 5));
    let [project, qkv, merge, up, down, small_qkv, small_merge] = [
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
        let x = graph.positions(x, PositionEncoding::Sinusoidal { scale: 2.0, rates });
        let x = graph.layer_norm(x, norms[0], PLAIN);
        let x = graph.linear(x, project, PLAIN);

        let branch = graph.norm_linear(x, norms[1], qkv, PLAIN);
        let context = graph.attention(branch, 2);
        let x = graph.fsmn(branch, memory, Some(x));
        let x = graph.add_linear(x, context, merge);

        let branch = graph.norm_linear(x, norms[2], up, Relu);
        let x = graph.add_linear(x, branch, down);

        // This norm's output is a residual too, so only a copy of it becomes f16.
        let x = graph.layer_norm(x, norms[3], PLAIN);
        let branch = graph.linear(x, small_qkv, PLAIN);
        let context = graph.attention(branch, 1);
        (graph.add_linear(x, context, small_merge), vec![])
    })
}

/// Many rows, each within a round of any tile, so that a matmul can normalise them as it reads.
fn shallow_rows(maker: &mut Maker) -> Sample {
    const DEPTH: usize = 96;
    let (norm, dense) = (maker.norm(DEPTH), maker.dense(Q8, DEPTH, 36));
    Box::new(move |graph| {
        graph.enter("the sample of shallow rows");
        let x = graph.input([129], DEPTH);
        (graph.norm_linear(x, norm, dense, PLAIN), vec![])
    })
}

/// Deeper than a round of any tile, in the many rows and the few that a backend may take apart.
fn deep_rows(maker: &mut Maker) -> Sample {
    const DEPTH: usize = 544;
    const FEW: usize = 19;
    let (norm, matrices) = (maker.norm(DEPTH), [Q8, F16].map(|element| maker.dense(element, DEPTH, 36)));
    let positions = maker.values(FEW * DEPTH, 0.0, 1.0);
    let positions = PositionEncoding::Learned(maker.table(positions));
    Box::new(move |graph| {
        graph.enter("the sample of deep rows");
        let (many, few) = (graph.input([129], DEPTH), graph.input([FEW], DEPTH));
        graph.norm_linear(many, norm, matrices[0], PLAIN);
        graph.bound(few, 1.0);
        let few = graph.positions(few, positions);
        let [_, result] = matrices.map(|dense| graph.norm_linear(few, norm, dense, PLAIN));
        (result, vec![noise(2).take(FEW * DEPTH).collect()])
    })
}

fn convolutions(maker: &mut Maker) -> Sample {
    let [first, second, grouped, up, quantized] =
        [(F32, 10, 70), (F16, 210, 36), (F32, 72, 36), (F32, 36, 96), (Q8, 192, 67)]
            .map(|(element, inputs, outputs)| maker.dense(element, inputs, outputs));
    let (norm, positions) = (maker.norm(70), maker.values(70 * 36, 0.0, 1.0));
    let positions = maker.table(positions);
    Box::new(move |graph| {
        graph.enter("the sample convolutions");
        let x = graph.input([703, 47], 1);
        let x = graph.conv(x, first, 5, 0, PLAIN);
        let x = graph.channel_norm(x, norm, Gelu);
        let x = graph.conv(x, second, 2, 1, Gelu);
        let x = graph.positions(x, PositionEncoding::Learned(positions));
        let x = graph.group_conv(x, grouped, 3, Gelu);
        let x = graph.linear(x, up, Gelu);
        (graph.conv(x, quantized, 1, 2, PLAIN), vec![])
    })
}

/// Convolutions over time and frequency, and then a gated one that adds channels to its own input.
fn dense_block(maker: &mut Maker) -> Sample {
    let [first, shortcut, second, across, local] =
        [(F32, 9 * 4, 32), (Q8, 32, 32), (Q8, 9 * 32, 32), (F16, 5 * 64, 36), (F32, 3 * 36, 12)]
            .map(|(element, inputs, outputs)| maker.dense(element, inputs, outputs));
    let (norm, layers) = (maker.norm(36), maker.values(37 * 10 + 11 * 12, 0.0, 0.5));
    let excitation = Excitation { table: maker.table(layers), hidden: 10, outputs: 12 };
    let taps = |count, stride, dilation| Taps { count, stride, dilation };
    let stencil = |time, frequency, channels| Stencil { time, frequency, channels };
    Box::new(move |graph| {
        graph.enter("the sample dense block");
        let x = graph.input([41, 1, 6], 3 * 4);
        let x = graph.conv2d(x, first, stencil(taps(3, 1, 1), taps(3, 1, 1), 4), Relu, None);
        let value = graph.conv2d(x, shortcut, stencil(Taps::ONE, taps(1, 2, 1), 32), PLAIN, None);
        let onto = Some(Onto { value, channel: 0 });
        let x = graph.conv2d(x, second, stencil(taps(3, 1, 1), taps(3, 2, 1), 32), Relu, onto);
        let x = graph.conv2d(x, across, stencil(taps(5, 2, 1), Taps::ONE, 64), PLAIN, None);

        let onto = Onto { value: graph.affine(x, norm.table, Relu, 52), channel: 36 };
        let value = graph.conv2d(x, local, stencil(taps(3, 1, 2), Taps::ONE, 36), PLAIN, Some(onto));
        let x = graph.gate(x, excitation, Onto { value, ..onto });
        let x = graph.affine(x, norm.table, PLAIN, 36);
        (graph.statistics(x), vec![])
    })
}

/// Pooling, and an LSTM of a few units and one of many.
fn recurrent(maker: &mut Maker) -> Sample {
    let norm = maker.norm(20);
    let layers = [(20, 24), (48, 104)].map(|(inputs, hidden)| {
        let weights = maker.values(8 * hidden * hidden, 0.0, 2.0 / (hidden as f32).sqrt());
        (maker.dense(F32, inputs, 8 * hidden), maker.table(weights))
    });
    Box::new(move |graph| {
        graph.enter("the sample LSTM");
        let x = graph.input([83, 6, 14], 20);
        let x = graph.max_pool(x, 3, true);
        let x = graph.channel_norm(x, norm, LeakyRelu);
        let x = graph.max_pool(x, 2, false);
        let layer = |x, (dense, recurrent)| {
            let gates = graph.linear(x, dense, LeakyRelu);
            graph.bidirectional_lstm(gates, recurrent)
        };
        (layers.into_iter().fold(x, layer), vec![])
    })
}

/// Heads that no cooperative matrix fits: one wider than a workgroup's span, and several narrow ones.
fn odd_heads(maker: &mut Maker) -> Sample {
    let memory = maker.filter(15, 20, 19);
    Box::new(move |graph| {
        graph.enter("the sample attention");
        let x = graph.input([70, 3], 3 * 135);
        let x = graph.attention(x, 1);
        let x = graph.attention(x, 5);
        (graph.fsmn(x, memory, None), vec![])
    })
}

fn large_vocabulary(maker: &mut Maker) -> Sample {
    const TOKENS: usize = 4203;
    let (norms, down) = ([530, 32].map(|width| maker.norm(width)), maker.dense(F16, 530, 32));
    let (head, classes) =
        (maker.dense(Q8, 32, TOKENS), maker.table((0..TOKENS).map(|token| (token % 3) as f32).collect()));
    Box::new(move |graph| {
        graph.enter("the sample head");
        let (x, forbidden) = (graph.input([2, 33], 530), graph.input([2, 33], 1));
        let x = graph.layer_norm(x, norms[0], Gelu);
        let x = graph.linear(x, down, PLAIN);
        let x = graph.layer_norm(x, norms[1], PLAIN);
        (graph.head(x, head, 3, Some(Mask { classes, forbidden })), vec![(0..35).map(|row| (row % 4) as f32).collect()])
    })
}

/// A lone row, through each weight format with a norm and without. One norm is too wide to fold into its matmul.
fn one_row(maker: &mut Maker) -> Sample {
    let norms = [96, 1568, 104].map(|width| maker.norm(width));
    let [up, down, wide, narrow, last] =
        [(Q8, 96, 1568), (Q8, 1568, 96), (F16, 1568, 104), (F32, 104, 96), (F16, 96, 12)]
            .map(|(element, inputs, outputs)| maker.dense(element, inputs, outputs));
    Box::new(move |graph| {
        graph.enter("the sample row");
        let x = graph.input([1], 96);
        let hidden = graph.norm_linear(x, norms[0], up, Relu);
        let x = graph.add_linear(x, hidden, down);
        let hidden = graph.conv(x, up, 1, 0, PLAIN);
        let x = graph.norm_linear(hidden, norms[1], wide, PLAIN);
        let x = graph.norm_linear(x, norms[2], narrow, PLAIN);
        (graph.linear(x, last, PLAIN), vec![])
    })
}

/// Ids in two panels and past the last, in each weight format.
fn embeddings(maker: &mut Maker) -> Sample {
    let matrices = [Q8, F16, F32].map(|element| maker.dense(element, 544, 37));
    Box::new(move |graph| {
        graph.enter("the sample embeddings");
        let (x, ids) = (graph.input([4], 544), graph.input([4], 2));
        let result = matrices.into_iter().fold(x, |x, dense| graph.embedding(ids, dense, x));
        (result, vec![vec![0.0, 9.0, 36.0, 9.0, 37.0, 9.0, 17.0, 9.0]])
    })
}

/// Scores so far apart that later keys outweigh the first by more than f16's range.
fn sharp_attention(maker: &mut Maker) -> Sample {
    let gains = [maker.values(32, 2.0, 0.5), vec![0.0; 32]].concat();
    let norm = Norm { table: maker.table(gains), epsilon: 1e-5 };
    let [qkv, merge, aside] = [(F16, 32, 3 * 72), (F16, 72, 32), (Q8, 32, 36)]
        .map(|(element, inputs, outputs)| maker.dense(element, inputs, outputs));
    Box::new(move |graph| {
        graph.enter("the sample of sharp attention");
        let x = graph.input([101], 32);
        graph.norm_linear(x, norm, aside, PLAIN);
        let branch = graph.norm_linear(x, norm, qkv, PLAIN);
        let context = graph.attention(branch, 1);
        (graph.linear(context, merge, PLAIN), vec![])
    })
}

/// A few rows that attend to a cache, by range and by list, with matmuls in each weight format.
fn decoder(maker: &mut Maker) -> Sample {
    const SLOT: usize = 600;
    const QUERIES: usize = 5;
    const LISTED: usize = 9;
    let norms = [64, 1640, 32].map(|width| maker.norm(width));
    let [first, up, down, query, remember, aside] =
        [(Q8, 64, 64), (Q8, 64, 1640), (F16, 1640, 72), (F32, 72, 72), (Q8, 32, 2 * 72), (F16, 64, 40)]
            .map(|(element, inputs, outputs)| maker.dense(element, inputs, outputs));
    let cache = maker.weights.add_cache(CacheShape {
        heads: 3,
        head_size: 24,
        slot_rows: SLOT,
        min_slots: 2,
        is_coarse: false,
        source: (norms[2], remember),
    });
    Box::new(move |graph| {
        graph.enter("the sample decoder");
        let (memory, places) = (graph.input([SLOT], 32), graph.input([SLOT], 1));
        let (x, ranges, lists) =
            (graph.input([QUERIES], 64), graph.input([QUERIES], 2), graph.input([QUERIES], 1 + LISTED));
        let memory = graph.norm_linear(memory, norms[2], remember, PLAIN);
        graph.cache_write(memory, cache, places);
        let x = graph.linear(x, first, PLAIN);
        graph.norm_linear(x, norms[0], aside, PLAIN);
        let normalised = graph.layer_norm(x, norms[0], PLAIN);
        graph.linear(normalised, first, PLAIN);
        let x = graph.norm_linear(x, norms[0], up, Gelu);
        let x = graph.layer_norm(x, norms[1], PLAIN);
        let x = graph.linear(x, down, PLAIN);
        let branch = graph.cached_attention(x, cache, CacheRows::List(lists));
        let x = graph.add_linear(x, branch, query);
        graph.head(x, query, 2, None);
        graph.cached_scores(x, cache, CacheRows::Range(ranges), 0b101);
        let result = graph.cached_attention(x, cache, CacheRows::Range(ranges));

        let places = (0..SLOT).map(|row| SLOT + row * 7 % SLOT);
        let ranges = [SLOT, 1, 130, 515, 33].into_iter().flat_map(|count| [count, 2 * SLOT - count]);
        let list =
            |query: usize| [2 * query + 1].into_iter().chain((0..LISTED).map(move |key| SLOT + 61 * key + query));
        let floats = |indices: Vec<usize>| indices.into_iter().map(|index| index as f32).collect();
        let queries = noise(2).take(QUERIES * 64).collect();
        (
            result,
            vec![
                floats(places.collect()),
                queries,
                floats(ranges.collect()),
                floats((0..QUERIES).flat_map(list).collect()),
            ],
        )
    })
}
