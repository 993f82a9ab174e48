//! The searches of one pass. They share the encoder's work, and each further one runs only if the last gave cause.

use super::languages::Verdict;
use super::pass::Pass;
use super::scripts;
use super::search::{Ending, Text};
use super::tokenizer::Tokenizer;

/// A wider one gained nothing. It also keeps a hotword in the running until its last letter pays for it.
const BEAM: usize = 4;
/// Above this mean log-probability, a beam seldom finds other words.
const CONFIDENT: f32 = -0.25;
/// Where there is probably no speech, a beam would only find a likelier hallucination.
const PROBABLY_NO_SPEECH: f32 = 0.6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Attempt {
    /// Its text stands only if it holds a hotword, so that a list changes no other speech.
    WithHotwords,
    Plain,
    /// After text that was unsure, or a loop.
    Wider,
    /// After text that was all in Latin letters, though its language has a script of its own.
    WithoutLatin,
}

pub(super) struct Fallback {
    pub attempt: Attempt,
    earlier: Option<Text>,
}

impl Fallback {
    pub(super) fn new(pass: &Pass) -> Self {
        Self {
            attempt: if pass.settings.hotwords.is_some() { Attempt::WithHotwords } else { Attempt::Plain },
            earlier: None,
        }
    }

    pub(super) fn beam(&self, pass: &Pass) -> usize {
        pass.limits.beam.max(if self.attempt == Attempt::Plain { 1 } else { BEAM })
    }

    /// Takes the present attempt's text, and gives the final one if no other attempt follows.
    pub(super) fn conclude(
        &mut self,
        text: Text,
        pass: &Pass,
        tokenizer: &Tokenizer,
        language: Option<&Verdict>,
        no_speech: f32,
    ) -> Option<Text> {
        let may_be_speech = pass.falls_back && no_speech < PROBABLY_NO_SPEECH;
        let is_unsure = text.ending == Ending::Loop || text.mean_log_probability() < CONFIDENT;
        let is_romanised = |text: &Text| {
            language.is_some_and(|verdict| !pass.settings.translate && scripts::is_romanised(text, verdict, tokenizer))
        };
        let rank = |text: &Text| (!is_romanised(text), text.ending != Ending::Loop, text.mean_log_probability());
        self.attempt = match self.attempt {
            Attempt::WithHotwords if text.bonus > 0.0 && text.ending != Ending::Loop => return Some(text),
            Attempt::WithHotwords => Attempt::Plain,
            Attempt::Plain if may_be_speech && is_romanised(&text) => Attempt::WithoutLatin,
            Attempt::Plain if may_be_speech && is_unsure && pass.limits.beam < BEAM => Attempt::Wider,
            _ => return Some(self.earlier.take().filter(|earlier| rank(earlier) > rank(&text)).unwrap_or(text)),
        };
        self.earlier = Some(text).filter(|_| self.attempt != Attempt::Plain);
        None
    }
}
