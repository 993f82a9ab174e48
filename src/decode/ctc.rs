//! Connectionist temporal classification (CTC): one candidate is chosen for each row, repeats collapse and blanks drop
//! out.

use anyhow::{Result, ensure};

use super::hotwords::Hotwords;
use super::lattice::{self, Slot};
use super::scores::{Candidate, Scores, Token, mean_probability};
use super::timing::{self, RowTimes};
use super::vocabulary::Vocabulary;
use super::{seconds, words};
use crate::graph::MAX_CANDIDATES;
use crate::segment::Speech;
use crate::{Message, Segment};

/// The options that every CTC model honours in the same way.
#[derive(Default)]
pub(crate) struct CtcOptions<'a> {
    pub hotwords: &'a [String],
    pub keeps_lattice: bool,
    pub keep_tags: bool,
    pub ids: bool,
}

pub(crate) struct CtcDecoder {
    hotwords: Option<Hotwords>,
    keeps_lattice: bool,
    keep_tags: bool,
    ids: bool,
}

/// The best path through one segment's scores.
pub(crate) struct Hypothesis<'a> {
    scores: &'a Scores,
    tag_rows: usize,
    /// One candidate for each row, tag rows included.
    pub path: Vec<Candidate>,
    /// Those of the speech rows.
    pub tokens: Vec<Token>,
    pub text: String,
    pub has_words: bool,
}

impl CtcDecoder {
    pub(crate) fn new(vocabulary: &Vocabulary, options: CtcOptions) -> Self {
        let CtcOptions { hotwords, keeps_lattice, keep_tags, ids } = options;
        let hotwords = (!hotwords.is_empty()).then(|| Hotwords::new(vocabulary, hotwords));
        Self { hotwords, keeps_lattice, keep_tags, ids }
    }

    pub(crate) fn warnings(&self) -> Vec<Message> {
        self.hotwords.iter().flat_map(Hotwords::warnings).map(Message::from).collect()
    }

    /// How many candidates the head must give for each row.
    pub(crate) fn candidates(&self) -> usize {
        if self.hotwords.is_some() || self.keeps_lattice { MAX_CANDIDATES } else { 1 }
    }

    pub(crate) fn search<'a>(
        &self,
        scores: &'a Scores,
        vocabulary: &Vocabulary,
        tag_rows: usize,
        speech: &Speech,
    ) -> Result<Hypothesis<'a>> {
        let start = seconds(speech.start);
        ensure!(scores.is_finite(), "the model gave a NaN or an infinity for the segment at {start:.2} s");
        let best = scores.each_row().map(|row| row[0]);
        let path: Vec<_> = match &self.hotwords {
            None => best.collect(),
            Some(hotwords) => {
                best.take(tag_rows).chain(hotwords.search(scores.each_row().skip(tag_rows), vocabulary)).collect()
            }
        };
        let tokens = collapse(&path[tag_rows..], vocabulary.blank());
        let text = words::line(&tokens, vocabulary, false);
        let has_words = if vocabulary.has_text() { text.contains(char::is_alphanumeric) } else { !tokens.is_empty() };
        Ok(Hypothesis { scores, tag_rows, path, tokens, text, has_words })
    }

    /// Also gives its lattice, if a known text is to be aligned.
    pub(crate) fn segment(
        &self,
        hypothesis: Hypothesis,
        vocabulary: &Vocabulary,
        times: RowTimes,
        speech: &Speech,
    ) -> (Segment, Vec<Slot>) {
        let Hypothesis { scores, tag_rows, path, tokens, text, .. } = hypothesis;
        let with_tags = collapse(&path, vocabulary.blank());
        let ids: Vec<u32> = with_tags.iter().map(|token| token.id).collect();
        let spelt = tokens.iter().map(|token| (token, vocabulary.text(token.id)));
        let mut segment = Segment {
            start: seconds(speech.start),
            end: seconds(speech.end),
            text: match (self.ids, self.keep_tags) {
                (true, _) => words::line_of_ids(&ids),
                (false, true) => words::line(&with_tags, vocabulary, true),
                (false, false) => text,
            },
            ids,
            confidence: mean_probability(&tokens),
            words: timing::place(words::group(spelt), times, speech),
            ..Segment::default()
        };
        let lattice =
            |own: &Segment| lattice::of_rows(path.iter().zip(scores.each_row()).skip(tag_rows), vocabulary, times, own);
        if self.keeps_lattice {
            let slots = lattice(&segment);
            return (segment, slots);
        }
        if let Some(hotwords) = self.hotwords.as_ref().filter(|_| !self.ids) {
            let slots = lattice(&segment);
            hotwords.spot(&mut segment, &slots);
        }
        (segment, Vec::new())
    }
}

/// A token is as likely as in its best row. At its edges it shares the probability with the blank, however sure the
/// model is of it.
pub(super) fn collapse(path: &[Candidate], blank: u32) -> Vec<Token> {
    let mut next_row = 0;
    let token = |run: &[Candidate]| {
        let rows = next_row..next_row + run.len();
        next_row = rows.end;
        let log_probability = run.iter().map(|candidate| candidate.log_probability).fold(f32::MIN, f32::max);
        Token { id: run[0].id, rows, log_probability }
    };
    path.chunk_by(|left, right| left.id == right.id).map(token).filter(|token| token.id != blank).collect()
}
