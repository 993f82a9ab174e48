//! What goes into a graph of packed segments, and what comes out for each of them.

use super::{Language, Scripts};
use crate::backend::Job;
use crate::graph::Graph;

/// One segment's rows, ready for the graph.
pub(crate) struct Input(pub(super) Vec<f32>);

/// What is asked of the model for one segment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Query {
    /// `None` lets the model detect it.
    pub language: Option<Language>,
    /// Punctuation, capitals and digits.
    pub itn: bool,
    pub forbidden: Scripts,
    /// The fewest candidates wanted for each row.
    pub candidates: usize,
}

/// A segment's share of a graph. Both figures add up over a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Size {
    /// Rows of the encoder.
    pub rows: usize,
    /// Bytes of the largest value.
    pub value_bytes: usize,
}

/// A graph with its inputs. Its outputs are the head's candidates and, where the model has them, language logits.
pub(crate) struct Batch<'a> {
    pub graph: Graph,
    pub(super) rows: Vec<&'a [f32]>,
    /// Each row's forbidden scripts, if the head is masked.
    pub(super) forbidden: Option<Vec<f32>>,
}

impl Batch<'_> {
    pub(crate) fn job(&self) -> Job<'_> {
        let mask = self.forbidden.as_deref().map(|forbidden| vec![forbidden]);
        Job::whole(&self.graph, std::iter::once(self.rows.clone()).chain(mask).collect())
    }

    /// Divides the job's results among the items.
    pub(crate) fn split(&self, results: Vec<Vec<f32>>) -> Vec<Scores> {
        let (graph, outputs) = (&self.graph, &self.graph.outputs);
        let columns = graph.columns(outputs[0]);
        let scores = graph.segments(outputs[0]).iter().map(|rows| {
            let pairs = results[0][rows.start * columns..rows.end * columns].as_chunks().0;
            let candidates = pairs.iter().map(|&[id, log_probability]| Candidate { id: id as u32, log_probability });
            let language_logits = outputs
                .get(1)
                .map_or(&[][..], |&logits| &results[1][rows.start * graph.columns(logits)..][..graph.columns(logits)]);
            Scores::new(candidates.collect(), columns / 2, language_logits.to_vec())
        });
        scores.collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Candidate {
    pub id: u32,
    pub log_probability: f32,
}

/// The best tokens of each of a segment's rows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Scores {
    candidates: Vec<Candidate>,
    per_row: usize,
    language_logits: Vec<f32>,
}

impl Scores {
    pub(crate) fn new(candidates: Vec<Candidate>, per_row: usize, language_logits: Vec<f32>) -> Self {
        Self { candidates, per_row, language_logits }
    }

    pub(crate) fn is_finite(&self) -> bool {
        // Only places for which no token was left hold −∞.
        let sound = |row: &[Candidate]| {
            row[0].log_probability.is_finite() && row.iter().all(|other| other.log_probability < f32::INFINITY)
        };
        self.each_row().all(sound) && self.language_logits.iter().all(|logit| logit.is_finite())
    }

    /// Each row's candidates, best first.
    pub(crate) fn each_row(&self) -> impl Iterator<Item = &[Candidate]> {
        self.candidates.chunks(self.per_row)
    }

    pub(crate) fn best_ids(&self) -> Vec<u32> {
        self.each_row().map(|row| row[0].id).collect()
    }

    /// The logit of each of the model's languages in the language row.
    pub(crate) fn language_logits(&self) -> &[f32] {
        &self.language_logits
    }
}
