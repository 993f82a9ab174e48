//! One pass within a batch. Its first step tells the language, the next feed the opening tokens, and the rest search.
//! A fallback opens and searches again.

use std::ops::Range;
use std::sync::Arc;

use super::attention::Attention;
use super::fallback::{Attempt, Fallback};
use super::languages::Verdict;
use super::network::{ROW_FRAMES, TokenClass, Whisper};
use super::pass::{Hypothesis, Outcome, Pass};
use super::scripts;
use super::search::{Beam, Limits, Offer};
use super::step::{Row, SLOT_ROWS, Step, StepResults};
use crate::graph::MAX_CANDIDATES;
use crate::model::network::Request;

/// A long prompt is fed over several steps, so that it neither holds up the others nor needs a graph of its own.
const OPENING_ROWS: usize = 16;

pub(super) struct Sequence<'a> {
    model: &'a Whisper,
    pub request: Arc<Request>,
    /// Its share of the audio caches, and of the text caches while it is open.
    pub slot: usize,
    pub lanes: Vec<usize>,
    /// The text cache's rows in the first lane.
    first_lane: Vec<u32>,
    stage: Stage,
    fallback: Fallback,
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
    /// Its next search needs lanes anew.
    Restarted,
    NotFinite,
    Done(Outcome),
}

impl<'a> Sequence<'a> {
    pub(super) fn new(model: &'a Whisper, request: Arc<Request>, slot: usize) -> Self {
        let (fallback, lanes, first_lane) = (Fallback::new(request.content()), Vec::new(), Vec::new());
        let (stage, language) = (Stage::Detecting, None);
        Self { model, request, slot, lanes, first_lane, stage, fallback, language, no_speech_probability: 0.0 }
    }

    /// The lanes that its search needs.
    pub(super) fn beam(&self) -> usize {
        self.fallback.beam(self.request.content())
    }

    /// How many tokens the head must offer it at each step.
    pub(super) fn candidates(&self) -> usize {
        if self.beam() > 1 { MAX_CANDIDATES } else { 1 }
    }

    pub(super) fn take_lanes(&mut self, lanes: Vec<usize>) {
        let positions = self.model.positions();
        self.first_lane = (0..positions).map(|row| (lanes[0] * positions + row) as u32).collect();
        self.lanes = lanes;
    }

    /// Its rows of the audio caches.
    pub(super) fn window_rows(&self) -> Range<usize> {
        self.slot * SLOT_ROWS..self.slot * SLOT_ROWS + self.request.size.rows
    }

    /// How many steps it can take before the host has to look. A greedy search needs nothing but its last token.
    pub(super) fn unattended_steps(&self) -> usize {
        match &self.stage {
            Stage::Searching(beam) if self.beam() == 1 => beam.steps_left(),
            _ => 1,
        }
    }

    /// Lets go of the scores of its last `steps`.
    pub(super) fn digest_attention(&self, steps: usize) {
        if let Stage::Searching(beam) = &self.stage {
            beam.latest_attention(steps).for_each(Attention::digest);
        }
    }

    /// For the step that is so many `ahead` of the next.
    pub(super) fn feed(&self, step: &mut Step, ahead: usize) {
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
                for (token, past) in beam.inputs() {
                    let past = if ahead == 0 { past } else { &self.first_lane[..past.len() + ahead] };
                    push(token, past, window.clone(), beam.forbidden(ahead));
                }
            }
        }
    }

    /// `rows` are those that [`Self::feed`] added.
    pub(super) fn advance(&mut self, results: &StepResults, rows: Range<usize>) -> Progress {
        if !rows.clone().all(|row| results.candidates(row)[0].log_probability.is_finite()) {
            return Progress::NotFinite;
        }
        let (pass, tokenizer) = (self.request.content::<Pass>(), &self.model.tokenizer);
        let (attempt, candidates) = (self.fallback.attempt, self.candidates());
        let chosen = self.language.as_ref().map(|verdict| verdict.chosen);
        match &mut self.stage {
            Stage::Detecting => {
                self.no_speech_probability = results.candidates(rows.start)[0].log_probability.exp().min(1.0);
                let choice = &pass.settings.languages;
                self.language = choice.detect(results.language_logits(rows.start), pass.audio_frames, &pass.prior);
                if let Some(language) = self.language.take_if(|_| pass.limits.max_tokens == 0) {
                    return Progress::Done(Outcome::Detected {
                        language,
                        no_speech_probability: self.no_speech_probability,
                    });
                }
                if let Some(overall) = self.language.as_ref().map(|verdict| verdict.chosen) {
                    let phrases = rows.skip(1).zip(&pass.phrases);
                    let are_foreign =
                        Vec::from_iter(phrases.map(|(row, phrase)| {
                            choice.is_foreign(results.language_logits(row), phrase.len(), overall)
                        }));
                    if are_foreign.contains(&true) && are_foreign.contains(&false) {
                        return Progress::Done(Outcome::Mixed { overall, are_foreign });
                    }
                }
                self.stage = self.opening();
            }
            Stage::Opening { tokens, fed } => {
                *fed += rows.len();
                if *fed + 1 == tokens.len() {
                    let positions = self.model.positions();
                    let lanes = self.lanes.iter().map(|lane| (lane * positions) as u32).collect();
                    let limits =
                        Limits { max_tokens: pass.limits.max_tokens.min(positions - tokens.len()), ..pass.limits };
                    let latin = if attempt == Attempt::WithoutLatin { scripts::LATIN } else { 0 };
                    let foreign_scripts = pass.settings.foreign_scripts(tokenizer, chosen) | latin;
                    self.stage = Stage::Searching(Beam::new(tokens, lanes, limits, foreign_scripts));
                }
            }
            Stage::Searching(beam) => {
                let offers = rows.map(|row| Offer {
                    candidates: &results.candidates(row)[..candidates],
                    attention: results.attention(row, pass.audio_rows()),
                });
                let hotwords = pass.settings.hotwords.as_ref().filter(|_| attempt == Attempt::WithHotwords);
                if let Some(text) = beam.advance(&offers.collect::<Vec<_>>(), tokenizer, hotwords) {
                    let (language, no_speech_probability) = (self.language.as_ref(), self.no_speech_probability);
                    let Some(text) = self.fallback.conclude(text, pass, tokenizer, language, no_speech_probability)
                    else {
                        self.stage = self.opening();
                        return Progress::Restarted;
                    };
                    let hypothesis = Hypothesis { language: self.language.take(), no_speech_probability, text };
                    return Progress::Done(Outcome::Decoded(hypothesis));
                }
            }
        }
        Progress::Open
    }

    fn opening(&self) -> Stage {
        let (settings, language) = (&self.request.content::<Pass>().settings, self.language.as_ref());
        let with_glossary = self.fallback.attempt == Attempt::WithHotwords;
        let tokens = settings.opening(&self.model.tokenizer, language.map(|verdict| verdict.chosen), with_glossary);
        Stage::Opening { tokens, fed: 0 }
    }
}
