//! SenseVoiceSmall's graph: attention layers with an FSMN branch, over four query rows and the stacked frames.

use std::iter::repeat_n;
use std::sync::Arc;

use anyhow::Result;

use super::scripts::{Language, Scripts};
use crate::audio::are_within;
use crate::audio::features::{Cmvn, Lfr};
use crate::decode::Vocabulary;
use crate::graph::{
    Activation, Builder, DenseId, Filter, Job, Mask, Norm, PositionEncoding, Runner, TableId, Value, Weights,
};
use crate::model::feed_forward::FeedForward;
use crate::model::network::{Network, Request, Requests, Size, answer_with_outputs};

pub(super) const LFR: Lfr = Lfr { frames: 7, step: 6 };
pub(super) const COLUMNS: usize = LFR.columns();
/// Language, two fixed rows, and inverse text normalisation (ITN). Their outputs are the tags.
pub(super) const QUERY_ROWS: usize = 4;
pub(super) const WITHOUT_ITN_ROW: usize = 15;
/// Normalised features of audio stay within a twentieth of this. Those that a caller brings may not.
const FEATURE_BOUND: f32 = 256.0;
pub(super) const HEAD: &str = "ctc.ctc_lo";

/// What is asked of the model for one segment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Query {
    /// `None` lets the model detect it.
    pub language: Option<Language>,
    /// Punctuation, capitals and digits.
    pub itn: bool,
    pub forbidden: Scripts,
    /// The fewest candidates wanted for each row.
    pub candidates: usize,
}

impl Query {
    pub(super) const PLAIN: Self = Self { language: None, itn: true, forbidden: Scripts::NONE, candidates: 1 };
}

struct Input {
    features: Arc<Vec<f32>>,
    query: Query,
    is_bounded: bool,
}

pub(super) struct SenseVoice {
    pub weights: Arc<Weights>,
    pub vocabulary: Vocabulary,
    pub cmvn: Cmvn,
    pub embedding: Vec<f32>,
    pub default_rows: [usize; QUERY_ROWS],
    pub sizes: Sizes,
    pub rates: TableId,
    pub stacks: [Stack; 2],
    pub head: DenseId,
    pub scripts: TableId,
    pub languages: Vec<Language>,
    /// The head's rows for the languages' tags, since an allowed language need not be among the best candidates.
    pub language_head: Option<DenseId>,
}

pub(super) struct Sizes {
    pub width: usize,
    pub hidden: usize,
    pub heads: usize,
    pub taps: usize,
}

/// Layers and the norm that follows them.
pub(super) struct Stack {
    pub layers: Vec<Layer>,
    pub norm_name: Arc<str>,
    pub norm: Norm,
}

pub(super) struct Layer {
    pub name: Arc<str>,
    /// The first layer changes the width, and so cannot add to its input.
    pub adds_to_input: bool,
    pub attention_norm: Norm,
    pub qkv: DenseId,
    pub memory: Filter,
    pub attention_out: DenseId,
    pub feed_forward: FeedForward,
}

impl SenseVoice {
    /// The response is the head's candidates and, where the model has them, the logits of its languages.
    pub(super) fn request(&self, features: Arc<Vec<f32>>, query: Query) -> Arc<Request> {
        let rows = QUERY_ROWS + features.len() / COLUMNS;
        let widest = COLUMNS.max(3 * self.sizes.width).max(self.sizes.hidden);
        let is_within = |values: &[f32]| are_within(values, FEATURE_BOUND);
        let is_bounded = is_within(&features) && self.query_rows(query).into_iter().all(is_within);
        Request::new(
            Size { rows, value_bytes: rows * widest * size_of::<f32>() },
            Input { features, query, is_bounded },
        )
    }

    fn query_rows(&self, query: Query) -> [&[f32]; QUERY_ROWS] {
        let [language, second, third, itn] = self.default_rows;
        let language = query.language.map_or(language, |language| language.query_row);
        let itn = if query.itn { itn } else { WITHOUT_ITN_ROW };
        [language, second, third, itn].map(|row| &self.embedding[row * COLUMNS..][..COLUMNS])
    }
}

impl Network for SenseVoice {
    fn weights(&self) -> &Arc<Weights> {
        &self.weights
    }

    fn run(&self, runner: &dyn Runner, requests: &mut dyn Requests) -> Result<()> {
        let batch = requests.take(usize::MAX);
        let inputs = || batch.iter().map(|request| request.content::<Input>());
        let Some(candidates) = inputs().map(|input| input.query.candidates).max() else { return Ok(()) };
        let lengths = || batch.iter().map(|request| request.size.rows);
        let masked = inputs().any(|input| input.query.forbidden != Scripts::NONE);

        let mut builder = Builder::new(&self.weights);
        let mut x = builder.input(lengths(), COLUMNS);
        if inputs().all(|input| input.is_bounded) {
            builder.bound(x, FEATURE_BOUND);
        }
        let mask = masked.then(|| Mask { classes: self.scripts, forbidden: builder.input(lengths(), 1) });
        x = builder
            .positions(x, PositionEncoding::Sinusoidal { scale: (self.sizes.width as f32).sqrt(), rates: self.rates });
        for stack in &self.stacks {
            x = stack.layers.iter().fold(x, |x, layer| layer.build(&mut builder, x, self.sizes.heads));
            builder.enter(stack.norm_name.clone());
            x = builder.layer_norm(x, stack.norm, Activation::None);
        }
        builder.enter(HEAD);
        let mut outputs = vec![builder.head(x, self.head, candidates, mask)];
        outputs.extend(self.language_head.map(|dense| builder.linear(x, dense, Activation::None)));

        let rows = inputs().flat_map(|input| self.query_rows(input.query).into_iter().chain([&input.features[..]]));
        let forbidden = inputs().filter(|_| masked).flat_map(|Input { features, query, .. }| {
            repeat_n(0.0, QUERY_ROWS).chain(repeat_n(query.forbidden.mask_value(), features.len() / COLUMNS))
        });
        let forbidden: Vec<f32> = forbidden.collect();
        let feeds = std::iter::once(rows.collect()).chain(masked.then(|| vec![&forbidden[..]])).collect();
        answer_with_outputs(&Job::whole(&builder.finish(&outputs), feeds), &batch, runner, requests)
    }
}

impl Layer {
    fn build(&self, builder: &mut Builder, x: Value, heads: usize) -> Value {
        builder.enter(self.name.clone());
        let qkv = builder.norm_linear(x, self.attention_norm, self.qkv, Activation::None);
        let context = builder.attention(qkv, heads);
        let x = builder.fsmn(qkv, self.memory, self.adds_to_input.then_some(x));
        let x = builder.add_linear(x, context, self.attention_out);
        self.feed_forward.build(builder, x)
    }
}
