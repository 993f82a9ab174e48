//! Parakeet on the engine's side. One graph encodes a batch, and then loops over the transducer's steps.

use std::sync::Arc;

use anyhow::Result;

use super::encoder::Encoder;
use super::mel::LogMel;
use super::search;
use crate::decode::{Hotwords, Token, Vocabulary};
use crate::graph::{Activation, Builder, DenseId, Emission, Job, Runner, TableId, Transducer, Value, Weights};
use crate::model::network::{Network, Request, Requests, Response};

/// The bits by which a pass keeps tokens and durations from being chosen.
pub(super) struct Class;

impl Class {
    pub(super) const LATIN: u32 = 1;
    pub(super) const CYRILLIC: u32 = 2;
    pub(super) const GREEK: u32 = 4;
    /// Tokens that write nothing, other than the blank.
    pub(super) const CONTROL: u32 = 8;
    /// All durations but the one that is usual in speech, so that a benchmark takes as many steps on any sound.
    pub(super) const OFF_PACE: u32 = 16;
}

/// Speech takes about a step for every two rows.
pub(super) const USUAL_DURATION: usize = 2;

pub(super) struct Parakeet {
    pub weights: Arc<Weights>,
    pub vocabulary: Vocabulary,
    pub is_multilingual: bool,
    pub mel: LogMel,
    pub encoder: Encoder,
    pub transducer: Transducer,
    /// No value of its state that a matmul reads is larger.
    pub state_bound: f32,
    /// Each reads its layer's input and its own last output.
    pub lstm: Vec<DenseId>,
    /// The projections of the predictor and of the encoder, side by side.
    pub joint: DenseId,
    pub head: DenseId,
    /// The same head in its two parts, for a search.
    pub token_head: DenseId,
    pub token_classes: TableId,
    pub duration_head: DenseId,
}

/// It is answered with tokens, each at the one row where it was written.
pub(super) struct Pass {
    pub features: Vec<f32>,
    pub forbidden: u32,
    pub hotwords: Option<Arc<Hotwords>>,
    /// The most rows that the transducer goes over.
    pub max_rows: usize,
}

impl Parakeet {
    pub(super) fn request(&self, pass: Pass) -> Arc<Request> {
        Request::new(self.encoder.size(self.frames(&pass)), pass)
    }

    fn frames(&self, pass: &Pass) -> usize {
        pass.features.len() / self.mel.bins()
    }

    /// Takes the predictor a step on where its token is new. Gives the state, and the rows that the head reads.
    pub(super) fn predict(&self, builder: &mut Builder, mut state: Value) -> (Value, Value) {
        let hidden = self.transducer.hidden;
        builder.enter("decoder");
        for (layer, &dense) in self.lstm.iter().enumerate() {
            let gates = builder.linear_from(state, layer * hidden, dense, Activation::None);
            state = builder.lstm_cell(gates, state, self.transducer.lstm_columns(layer));
        }
        builder.enter("joint");
        (state, builder.linear_from(state, self.lstm.len() * hidden, self.joint, Activation::Relu))
    }

    /// The tokens of each pass, or `None` if a result was not finite. Either all have hotwords, or none has.
    fn decode(&self, runner: &dyn Runner, passes: &[&Pass]) -> Result<Vec<Option<Vec<Token>>>> {
        let (transducer, mut builder) = (self.transducer, Builder::new(&self.weights));
        let frames = Vec::from_iter(passes.iter().map(|pass| self.frames(pass)));
        let (encoded, distances) = self.encoder.build(&mut builder, &frames);
        let mut inputs = vec![passes.iter().map(|pass| &pass.features[..]).collect(), vec![&distances[..]]];
        let mut end = 0;
        let start = |(pass, &frames): (&&Pass, &usize)| {
            let first = end;
            end += self.encoder.size(frames).rows;
            transducer.start(&self.weights, first..first + pass.max_rows.min(end - first), pass.forbidden)
        };
        let states = Vec::from_iter(passes.iter().zip(&frames).map(start));
        if passes[0].hotwords.is_some() {
            let encoded = runner.run(&Job::whole(&builder.finish(&[encoded]), inputs))?.remove(0);
            let hotwords = passes.iter().filter_map(|pass| pass.hotwords.as_deref());
            return search::with_hotwords(self, runner, &encoded, states.into_iter().zip(hotwords));
        }

        let (state, columns) = (builder.input([passes.len()], transducer.state_columns()), transducer.state_columns());
        builder.bound(state, self.state_bound);
        let graph = builder.finish_with_loop(state, transducer.rows_left_column(), |builder, state| {
            (0..Transducer::LOGGED_STEPS).fold(state, |state, slot| {
                let (state, hidden) = self.predict(builder, state);
                let logits = builder.linear(hidden, self.head, Activation::None);
                builder.advance(logits, transducer, state, encoded, slot)
            })
        });
        inputs.push(states.iter().map(Vec::as_slice).collect());
        let rounds = runner.run(&Job::whole(&graph, inputs))?.remove(0);
        let tokens = |(index, first): (usize, &Vec<f32>)| {
            let log =
                || rounds.chunks(columns).skip(index).step_by(passes.len()).flat_map(|state| transducer.log(state));
            let first_row = transducer.cursor(first).row;
            let is_finite = log().all(|emission| emission.log_probability.is_finite());
            is_finite.then(|| log().filter_map(|emission| self.token(emission, first_row)).collect())
        };
        Ok(states.iter().enumerate().map(tokens).collect())
    }

    /// `None` for the blank.
    pub(super) fn token(
        &self,
        &Emission { token, log_probability, row, .. }: &Emission,
        first_row: f32,
    ) -> Option<Token> {
        let (id, row) = (token as u32, (row - first_row) as usize);
        (id != self.vocabulary.blank()).then_some(Token { id, rows: row..row + 1, log_probability })
    }
}

impl Network for Parakeet {
    fn weights(&self) -> &Arc<Weights> {
        &self.weights
    }

    fn run(&self, runner: &dyn Runner, requests: &mut dyn Requests) -> Result<()> {
        let batch = requests.take(usize::MAX);
        let (searched, greedy): (Vec<_>, _) = batch.iter().partition(|own| own.content::<Pass>().hotwords.is_some());
        for group in [greedy, searched].into_iter().filter(|group| !group.is_empty()) {
            let tokens = self.decode(runner, &Vec::from_iter(group.iter().map(|request| request.content())))?;
            for (request, tokens) in group.into_iter().zip(tokens) {
                requests.answer(request, tokens.map(Response::new));
            }
        }
        Ok(())
    }
}
