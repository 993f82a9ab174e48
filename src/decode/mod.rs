//! Turns a model's scores into a segment's text, words and tags.
//!
//! `ctc` collapses rows into tokens, after `hotwords` has chosen among each row's candidates. `tags` and `words` read
//! the tokens, and `timing` places the words. `languages` decides whether a segment needs a second reading.

mod ctc;
mod hotwords;
mod languages;
mod tags;
mod tally;
#[cfg(test)]
pub(crate) mod tests;
mod timing;
mod words;

use std::sync::Arc;

use anyhow::{Result, ensure};

use ctc::Token;
pub(crate) use hotwords::{Hotwords, parse_hotwords};
use languages::Languages;
pub(crate) use languages::{FirstReading, UnknownLanguage};
use tags::Tags;
pub(crate) use tally::SpeechTally;

use crate::Segment;
use crate::audio::SAMPLE_RATE;
use crate::graph::MOST_CANDIDATES;
use crate::model::{Candidate, Model, Query, Scores};
use crate::segment::Speech;

#[derive(Clone)]
pub(crate) struct ReadOptions {
    /// The codes that detection may choose from. Empty or `auto` allows any.
    pub languages: Vec<String>,
    pub itn: bool,
    pub keep_tags: bool,
    pub ids: bool,
    pub hotwords: Option<Arc<Hotwords>>,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self { languages: Vec::new(), itn: true, keep_tags: false, ids: false, hotwords: None }
    }
}

pub(crate) struct Reader {
    model: Arc<Model>,
    languages: Languages,
    options: ReadOptions,
}

pub(crate) enum Step {
    Done {
        /// `None` if nothing was said.
        segment: Option<Segment>,
        warning: Option<String>,
    },
    /// Run the segment with this query, and read the result together with the first reading.
    Again(Query, FirstReading),
}

impl Reader {
    /// Fails with [`UnknownLanguage`], or because the model lacks the vocabulary that the options need.
    pub(crate) fn new(model: &Arc<Model>, options: ReadOptions) -> Result<Self> {
        let languages = Languages::new(model, &options.languages)?;
        ensure!(
            options.ids || model.vocabulary().has_text(),
            "the model has no vocabulary (key sv.vocab), so it can give only token ids: use --ids, or a newer file"
        );
        Ok(Self { model: model.clone(), languages, options })
    }

    /// For a segment's first reading.
    pub(crate) fn query(&self) -> Query {
        let candidates = if self.options.hotwords.is_some() { MOST_CANDIDATES } else { 1 };
        self.languages.first_query(Query { itn: self.options.itn, candidates, ..self.model.default_query() })
    }

    pub(crate) fn read(&self, speech: &Speech, scores: &Scores, first: Option<FirstReading>) -> Result<Step> {
        let start = seconds(speech.start);
        ensure!(scores.is_finite(), "the model gave a NaN or an infinity for the segment at {start:.2} s");
        let (vocabulary, tag_rows) = (self.model.vocabulary(), self.model.row_times().tag_rows);
        let path = self.path(scores);
        let (tag_path, speech_path) = path.split_at(tag_rows);
        let tokens = ctc::collapse(speech_path, vocabulary.blank());
        let tags = Tags::read(tag_path, &tokens, vocabulary);
        let text = words::line(&tokens, vocabulary, false);
        let says_something = match vocabulary.has_text() {
            true => !tags.no_speech && text.contains(char::is_alphanumeric),
            false => !tokens.is_empty(),
        };

        if first.is_none()
            && says_something
            && let Some((query, first)) =
                self.languages.second_query(self.query(), &tags, (&text, tokens.len()), scores, tag_rows)
        {
            return Ok(Step::Again(query, first));
        }
        let warning = first.as_ref().and_then(|first| first.warning(scores, tag_rows, speech));
        let segment = says_something.then(|| {
            let (language, detected_language) = self.languages.labels(tags.language, first);
            let all_tokens = ctc::collapse(&path, vocabulary.blank());
            Segment {
                start,
                end: seconds(speech.end),
                channel: None,
                text: self.raw_text(&all_tokens).unwrap_or(text),
                ids: all_tokens.iter().map(|token| token.id).collect(),
                language,
                detected_language,
                emotion: tags.emotion,
                events: tags.events,
                confidence: ctc::mean_probability(&tokens),
                words: timing::place(words::group(&tokens, vocabulary), self.model.row_times(), speech),
            }
        });
        Ok(Step::Done { segment, warning })
    }

    /// One candidate for each row.
    fn path(&self, scores: &Scores) -> Vec<Candidate> {
        let best = scores.each_row().map(|row| row[0]);
        let Some(hotwords) = &self.options.hotwords else { return best.collect() };
        let tag_rows = self.model.row_times().tag_rows;
        best.take(tag_rows).chain(hotwords.search(scores.each_row().skip(tag_rows), self.model.vocabulary())).collect()
    }

    /// What stands in for the plain text, if ids or tags were asked for.
    fn raw_text(&self, tokens: &[Token]) -> Option<String> {
        if self.options.ids {
            return Some(tokens.iter().map(|token| token.id.to_string()).collect::<Vec<_>>().join(" "));
        }
        self.options.keep_tags.then(|| words::line(tokens, self.model.vocabulary(), true))
    }
}

fn seconds(samples: u64) -> f64 {
    samples as f64 / f64::from(SAMPLE_RATE)
}
