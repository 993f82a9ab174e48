//! Holds SenseVoice to the languages that were asked for.

use anyhow::{Result, ensure};

use super::network::{QUERY_ROWS, Query, SenseVoice};
use super::scripts::{Language, Scripts};
use super::tags::Tags;
use crate::decode::ctc::Hypothesis;
use crate::decode::{Scores, seconds};
use crate::segment::Speech;
use crate::{Warning, WarningCode};

/// A second pass is far less sure when its probability halves for each token of the first.
const FAR_LESS_SURE: f32 = std::f32::consts::LN_2;

/// What is kept of a pass that went outside the allowed languages.
pub(super) struct FirstPass {
    /// Its language, unless that was allowed and only its script was not.
    guess: Option<String>,
    chosen: Language,
    negative_log_likelihood: f32,
    tokens: usize,
}

/// The allowed languages, each with its place among the model's. Empty allows any.
pub(super) struct Languages(Vec<(usize, Language)>);

impl Languages {
    pub(super) fn new(model: &SenseVoice, wanted: &[String]) -> Result<Self> {
        let allowed =
            crate::text::language::allowed(wanted, &Vec::from_iter(model.languages.iter().map(|own| own.code)))?;
        let allowed: Vec<_> = allowed.into_iter().map(|place| (place, model.languages[place])).collect();
        ensure!(
            allowed.len() < 2 || model.vocabulary.has_text(),
            "the model has no vocabulary (key sv.vocab), so it cannot choose among languages: name one, or none"
        );
        Ok(Self(allowed))
    }

    /// With several languages nothing is masked yet, so that the pass shows how sure the model can be.
    pub(super) fn first_query(&self, free: Query) -> Query {
        match self.0[..] {
            [(_, language)] => Query { language: Some(language), forbidden: language.foreign_scripts, ..free },
            _ => free,
        }
    }

    /// `None` if the first pass stands.
    pub(super) fn second_query(
        &self,
        first: Query,
        tags: &Tags,
        hypothesis: &Hypothesis,
        scores: &Scores,
        logits: &[f32],
    ) -> Option<(Query, FirstPass)> {
        if self.0.len() < 2 {
            return None;
        }
        let (chosen, forbidden, guess) = match self.find(tags.language.as_deref()) {
            Some(language) => {
                let foreign = self.0.iter().map(|(_, language)| language.foreign_scripts);
                let foreign = foreign.reduce(Scripts::shared_with)?;
                (Scripts::of(&hypothesis.text).shared_with(foreign) != Scripts::NONE)
                    .then_some((language, foreign, None))?
            }
            None => {
                let &(_, best) = self.0.iter().max_by(|left, right| logits[left.0].total_cmp(&logits[right.0]))?;
                (best, best.foreign_scripts, tags.language.clone())
            }
        };
        let pass = FirstPass {
            guess,
            chosen,
            negative_log_likelihood: negative_log_likelihood(scores),
            tokens: hypothesis.tokens.len(),
        };
        Some((Query { language: Some(chosen), forbidden, ..first }, pass))
    }

    /// A segment's language, and the model's guess if that was overruled.
    pub(super) fn labels(&self, tag: Option<String>, first: Option<FirstPass>) -> (Option<String>, Option<String>) {
        match (first, &self.0[..]) {
            (Some(first), _) => (Some(first.chosen.code.into()), first.guess),
            (None, [(_, only)]) => (Some(only.code.into()), tag.filter(|tag| tag != only.code)),
            (None, _) => (tag, None),
        }
    }

    fn find(&self, code: Option<&str>) -> Option<Language> {
        self.0.iter().map(|&(_, language)| language).find(|language| Some(language.code) == code)
    }
}

impl FirstPass {
    pub(super) fn warning(&self, second: &Scores, speech: &Speech) -> Option<Warning> {
        let guess = self.guess.as_ref()?;
        (negative_log_likelihood(second) - self.negative_log_likelihood > FAR_LESS_SURE * self.tokens as f32).then(
            || {
                let (start, end, chosen) = (seconds(speech.start), seconds(speech.end), self.chosen.code);
                let message = format!(
                    "the speech from {start:.2} s to {end:.2} s is probably {guess}, which is not among the allowed \
                 languages; it was read as {chosen}"
                );
                Warning::new(WarningCode::Language, message).during(start..end)
            },
        )
    }
}

/// How unlikely the best path is, in nats. Blank rows count, since masking a row's token often leaves the blank.
fn negative_log_likelihood(scores: &Scores) -> f32 {
    -scores.each_row().skip(QUERY_ROWS).map(|row| row[0].log_probability).sum::<f32>()
}
