//! One pass within a batch. Its first step tells the language, the next feed the opening tokens, and the rest search.

use std::ops::Range;
use std::sync::Arc;

use super::languages::Verdict;
use super::network::{ROW_FRAMES, TokenClass, Whisper};
use super::pass::{Hypothesis, Outcome, Pass};
use super::search::{Beam, Offer};
use super::step::{Row, SLOT_ROWS, Step, StepResults};
use crate::model::network::Request;

/// A long prompt is fed over several steps, so that it neither holds up the others nor needs a graph of its own.
const OPENING_ROWS: usize = 16;

/// A sequence's share of the caches.
pub(super) struct Place {
    pub slot: usize,
    pub lanes: Vec<usize>,
}

pub(super) struct Sequence<'a> {
    model: &'a Whisper,
    pub request: Arc<Request>,
    pub place: Place,
    /// The text cache's rows in the first lane.
    first_lane: Vec<u32>,
    stage: Stage,
    language: Option<Verdict>,
    no_speech_probability: f32,
}

enum Stage {
    /// The start token alone: once over the whole window, and once over each phrase.
    Detecting,
    /// All the opening tokens but the last, with which the search begins.
    Opening {
        tokens: Vec<u32>,
        fed: usize,
    },
    Searching(Beam),
}

pub(super) enum Progress {
    Open,
    NotFinite,
    Done(Outcome),
}

impl<'a> Sequence<'a> {
    pub(super) fn new(model: &'a Whisper, request: Arc<Request>, place: Place) -> Self {
        let first_lane = (0..model.positions()).map(|row| (place.lanes[0] * model.positions() + row) as u32).collect();
        Self { model, request, place, first_lane, stage: Stage::Detecting, language: None, no_speech_probability: 0.0 }
    }

    /// Its rows of the audio caches.
    pub(super) fn window_rows(&self) -> Range<usize> {
        self.place.slot * SLOT_ROWS..self.place.slot * SLOT_ROWS + self.request.size.rows
    }

    pub(super) fn feed(&self, step: &mut Step) {
        let (pass, window) = (self.request.content::<Pass>(), self.window_rows());
        let mut push = |token, past, heard, forbidden| step.push(Row { token, past, heard, forbidden });
        match &self.stage {
            Stage::Detecting => {
                let row = |frame: usize| window.start + frame / ROW_FRAMES;
                let phrases = pass.phrases.iter().map(|phrase| row(phrase.start)..row(phrase.end));
                for (heard, past) in [window.clone()].into_iter().chain(phrases).zip(self.first_lane.chunks(1)) {
                    push(self.model.tokenizer.start, past, heard, TokenClass::ALL_BUT_NO_SPEECH);
                }
            }
            Stage::Opening { tokens, fed } => {
                for (at, &token) in tokens[..tokens.len() - 1].iter().enumerate().skip(*fed).take(OPENING_ROWS) {
                    push(token, &self.first_lane[..=at], window.clone(), 0);
                }
            }
            Stage::Searching(beam) => {
                beam.inputs().for_each(|(token, past)| push(token, past, window.clone(), beam.forbidden()));
            }
        }
    }

    /// `rows` are those that [`Self::feed`] added.
    pub(super) fn advance(&mut self, results: &StepResults, rows: Range<usize>) -> Progress {
        if !rows.clone().all(|row| results.candidates(row)[0].log_probability.is_finite()) {
            return Progress::NotFinite;
        }
        let (pass, tokenizer) = (self.request.content::<Pass>(), &self.model.tokenizer);
        match &mut self.stage {
            Stage::Detecting => {
                self.no_speech_probability = results.candidates(rows.start)[0].log_probability.exp().min(1.0);
                let choice = &pass.settings.languages;
                self.language = choice.detect(results.language_logits(rows.start), pass.audio_frames, &pass.prior);
                let overall = self.language.as_ref().map(|verdict| verdict.chosen);
                let logits = rows.skip(1).map(|row| results.language_logits(row));
                if let Some(overall) = overall
                    && let Some(phrases) = choice.mixture(overall, logits)
                {
                    return Progress::Done(Outcome::Mixed(phrases));
                }
                self.stage = Stage::Opening { tokens: pass.settings.opening(tokenizer, overall), fed: 0 };
            }
            Stage::Opening { tokens, fed } => {
                *fed += rows.len();
                if *fed + 1 == tokens.len() {
                    let positions = self.model.positions();
                    let lanes = self.place.lanes.iter().map(|lane| (lane * positions) as u32).collect();
                    let limits = pass.limits.within(positions - tokens.len());
                    self.stage = Stage::Searching(Beam::new(tokens, lanes, limits));
                }
            }
            Stage::Searching(beam) => {
                let offers = rows.map(|row| Offer {
                    candidates: &results.candidates(row)[..pass.candidates()],
                    attention: results.attention(row, pass.audio_rows()),
                });
                let hotwords = pass.settings.hotwords.as_ref();
                if let Some((tokens, ending)) = beam.advance(&offers.collect::<Vec<_>>(), tokenizer, hotwords) {
                    let (language, no_speech_probability) = (self.language.take(), self.no_speech_probability);
                    let hypothesis = Hypothesis { language, no_speech_probability, tokens, ending };
                    return Progress::Done(Outcome::Decoded(hypothesis));
                }
            }
        }
        Progress::Open
    }
}
