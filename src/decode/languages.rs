//! Holds a model to the languages that were asked for.

use std::fmt;

use anyhow::{Result, ensure};

use super::seconds;
use super::tags::Tags;
use crate::model::{Language, Model, Query, Scores, Scripts};
use crate::segment::Speech;

/// A second reading is far less sure when its probability halves for each token of the first.
const FAR_LESS_SURE: f32 = std::f32::consts::LN_2;

#[derive(Debug)]
pub(crate) struct UnknownLanguage {
    code: String,
    known: Vec<&'static str>,
}

impl fmt::Display for UnknownLanguage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let choices = ["auto"].iter().chain(&self.known).copied().collect::<Vec<_>>().join(", ");
        write!(formatter, "the model does not know the language {:?}: choose from {choices}", self.code)
    }
}

impl std::error::Error for UnknownLanguage {}

/// What is kept of a reading that went outside the allowed languages.
pub(crate) struct FirstReading {
    /// Its language, unless that was allowed and only its script was not.
    guess: Option<String>,
    chosen: Language,
    doubt: f32,
    tokens: usize,
}

/// The allowed languages, each with its place among the model's. Empty allows any.
pub(super) struct Languages(Vec<(usize, Language)>);

impl Languages {
    pub(super) fn new(model: &Model, codes: &[String]) -> Result<Self> {
        let Some(known) = model.languages() else { return Ok(Self(Vec::new())) };
        let codes: Vec<String> = codes.iter().map(|code| code.trim().to_lowercase()).collect();
        let known_codes: Vec<_> = known.iter().map(|language| language.code).collect();
        if let Some(code) = codes.iter().find(|code| *code != "auto" && !known_codes.contains(&code.as_str())) {
            return Err(UnknownLanguage { code: code.clone(), known: known_codes }.into());
        }
        let names = |wanted: &str| codes.iter().any(|code| code == wanted);
        let allowed = known.iter().copied().enumerate().filter(|(_, language)| names(language.code) && !names("auto"));
        let allowed: Vec<_> = allowed.collect();
        ensure!(
            allowed.len() < 2 || model.vocabulary().has_text(),
            "the model has no vocabulary (key sv.vocab), so it cannot choose among languages: name one, or none"
        );
        Ok(Self(allowed))
    }

    /// With several languages nothing is masked yet, so that the reading shows how sure the model can be.
    pub(super) fn first_query(&self, free: Query) -> Query {
        match self.0[..] {
            [(_, language)] => Query { language: Some(language), forbidden: language.foreign_scripts, ..free },
            _ => free,
        }
    }

    /// `None` if the first reading stands.
    pub(super) fn second_query(
        &self,
        first: Query,
        tags: &Tags,
        (text, tokens): (&str, usize),
        scores: &Scores,
        tag_rows: usize,
    ) -> Option<(Query, FirstReading)> {
        if self.0.len() < 2 {
            return None;
        }
        let (chosen, forbidden, guess) = match self.find(tags.language.as_deref()) {
            Some(language) => {
                let foreign = self.0.iter().map(|(_, language)| language.foreign_scripts);
                let foreign = foreign.reduce(Scripts::shared_with)?;
                (Scripts::of(text).shared_with(foreign) != Scripts::NONE).then_some((language, foreign, None))?
            }
            None => {
                let logits = scores.language_logits();
                let &(_, best) = self.0.iter().max_by(|left, right| logits[left.0].total_cmp(&logits[right.0]))?;
                (best, best.foreign_scripts, tags.language.clone())
            }
        };
        let reading = FirstReading { guess, chosen, doubt: doubt(scores, tag_rows), tokens };
        Some((Query { language: Some(chosen), forbidden, ..first }, reading))
    }

    /// A segment's language, and the model's guess if that was overruled.
    pub(super) fn labels(&self, tag: Option<String>, first: Option<FirstReading>) -> (Option<String>, Option<String>) {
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

impl FirstReading {
    pub(super) fn warning(&self, second: &Scores, tag_rows: usize, speech: &Speech) -> Option<String> {
        let guess = self.guess.as_ref()?;
        (doubt(second, tag_rows) - self.doubt > FAR_LESS_SURE * self.tokens as f32).then(|| {
            let (start, end, chosen) = (seconds(speech.start), seconds(speech.end), self.chosen.code);
            format!(
                "the speech from {start:.2} s to {end:.2} s is probably {guess}, which is not among the allowed \
                 languages; it was read as {chosen}"
            )
        })
    }
}

/// How unlikely the best path is, in nats. Blank rows count, since masking a row's token often leaves the blank.
fn doubt(scores: &Scores, tag_rows: usize) -> f32 {
    -scores.each_row().skip(tag_rows).map(|row| row[0].log_probability).sum::<f32>()
}
