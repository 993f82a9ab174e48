//! The samples of a conformer's layers, and of a transducer's steps.

use super::{Maker, PLAIN, Sample, noise};
use crate::graph::Activation::{Relu, Silu};
use crate::graph::{Filters, Prologue, RelativePositions, Stencil, Taps, Transducer};
use crate::weights::Element::{F16, F32, Q8};

impl Maker {
    fn filters(&mut self, time: Taps, frequency: Taps, channels: usize) -> Filters {
        let stencil = Stencil { time, frequency, channels };
        let values = self.values((stencil.taps() + 1) * channels, 0.0, 0.5);
        self.weights.add_filters(&format!("filters {}", self.seed), stencil, values)
    }
}

/// Subsampling to 67, 1 and 9 rows, attention with relative positions, and a gated convolution.
pub(super) fn conformer(maker: &mut Maker) -> Sample {
    const DISTANCES: usize = 2 * 70 - 1;
    let [stem, first, second] = [(); 3].map(|()| maker.filters(Taps::HALVING, Taps::HALVING, 32));
    let over_time = maker.filters(Taps { count: 9, ..Taps::ONE }, Taps::ONE, 80);
    let [pointwise, flatten, relative, qkv, merge, widen, narrow] =
        [(Q8, 32, 32), (F32, 64, 80), (F16, 24, 80), (F16, 80, 240), (F16, 80, 80), (F16, 80, 160), (F32, 80, 80)]
            .map(|(element, inputs, outputs)| maker.dense(element, inputs, outputs));
    maker.weights.scale(narrow, 0.5);
    let (norms, tables) = ([80; 2].map(|width| maker.norm(width)), [12, 80].map(|count| maker.values(count, 0.3, 0.7)));
    let [rates, bias] = tables.map(|values| maker.table(values));
    Box::new(move |graph| {
        graph.enter("the sample conformer");
        let (x, distances) = (graph.input([531, 2, 72], 11), graph.input([DISTANCES], 1));
        graph.bound(x, 1.0);
        let x = graph.depthwise(x, Prologue::Stem(stem), first, PLAIN);
        let x = graph.conv2d(x, pointwise, Stencil { time: Taps::ONE, frequency: Taps::ONE, channels: 32 }, Relu, None);
        let x = graph.depthwise(x, Prologue::None, second, PLAIN);
        let x = graph.linear(x, flatten, Silu);

        let waves = graph.sinusoids(distances, rates);
        let positions = RelativePositions { keys: graph.linear(waves, relative, PLAIN), bias };
        let branch = graph.norm_linear(x, norms[0], qkv, PLAIN);
        let context = graph.relative_attention(branch, 2, positions);
        let x = graph.add_linear(x, context, merge);
        // These keys are a residual too, so they stay floats.
        let keys = graph.linear(waves, relative, PLAIN);
        let branch = graph.norm_linear(x, norms[0], qkv, PLAIN);
        let context = graph.relative_attention(branch, 1, RelativePositions { keys, bias });
        let x = graph.add_linear(x, context, merge);
        graph.add_linear(keys, waves, relative);

        // Without a norm this has no bound, so it stays floats.
        let branch = graph.linear(x, widen, PLAIN);
        graph.depthwise(branch, Prologue::Glu, over_time, PLAIN);
        let branch = graph.norm_linear(x, norms[1], widen, PLAIN);
        let branch = graph.depthwise(branch, Prologue::Glu, over_time, Silu);
        let distances = (0..DISTANCES).map(|row| (DISTANCES / 2) as f32 - row as f32);
        (graph.add_linear(x, branch, narrow), vec![distances.collect()])
    })
}

/// Sequences that start, run into the limit of tokens at one row, and end, with and without a mask.
pub(super) fn steps(maker: &mut Maker) -> Sample {
    const LOGITS: usize = 2104;
    const SEQUENCES: usize = 10;
    let embedding = maker.values(2099 * 32, 0.0, 1.0);
    // One class leaves only the blank, and another only the duration 0.
    let class = |column: usize| u8::from(column < 2098) + 2 * u8::from(column > 2099) + 4 * (column % 2) as u8;
    let classes = (0..LOGITS).map(|column| class(column).into()).collect();
    let transducer = Transducer {
        embedding: maker.table(embedding),
        classes: maker.table(classes),
        tokens: 2099,
        durations: 3,
        blank: 2098,
        max_symbols: 2,
        layers: 1,
        hidden: 32,
        encoder_width: 40,
    };
    let [gates, joint, head] = [(Q8, 64, 128), (F32, 72, 32), (F16, 32, LOGITS)]
        .map(|(element, inputs, outputs)| maker.dense(element, inputs, outputs));
    let start = |index: usize| transducer.start(&maker.weights, index..2 * index + 1, [0, 1, 2, 3, 4][index % 5]);
    let mut states: Vec<_> = (0..SEQUENCES).map(start).collect();
    for (state, seed) in states.iter_mut().zip(3..) {
        state[..transducer.cursor_column()].iter_mut().zip(noise(seed)).for_each(|(value, noise)| *value = noise);
    }
    Box::new(move |graph| {
        graph.enter("the sample transducer");
        let encoded = graph.input([2 * SEQUENCES], 40);
        let mut state = graph.input([SEQUENCES], transducer.state_columns());
        graph.bound(state, 1.0);
        for slot in 0..4 {
            let sums = graph.linear_from(state, 0, gates, PLAIN);
            state = graph.lstm_cell(sums, state, transducer.lstm_columns(0));
            let hidden = graph.linear_from(state, 32, joint, Relu);
            let logits = graph.linear(hidden, head, PLAIN);
            state = graph.advance(logits, transducer, state, encoded, slot);
        }
        (state, vec![states.concat()])
    })
}
