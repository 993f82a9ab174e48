//! The rows of one step of the decoder, gathered from all its sequences, and what comes back for each.

use std::ops::Range;
use std::sync::Arc;

use super::attention::Attention;
use super::mel::WINDOW_FRAMES;
use super::network::{ROW_FRAMES, Whisper};
use crate::decode::{Candidate, Scores};
use crate::graph::{Graph, Job};

/// The rows of a slot in the audio caches.
pub(super) const SLOT_ROWS: usize = WINDOW_FRAMES / ROW_FRAMES;

/// One token to feed.
pub(super) struct Row<'a> {
    /// Only a job's first step reads it. A later one takes the best token of the step before.
    pub token: u32,
    /// The text cache's rows for the tokens before it, and last for itself.
    pub past: &'a [u32],
    /// The audio cache's rows that it attends to.
    pub heard: Range<usize>,
    /// A mask of [`TokenClass`](super::network::TokenClass)es.
    pub forbidden: u32,
}

#[derive(Clone)]
pub(super) struct Step<'a> {
    model: &'a Whisper,
    tokens: Vec<f32>,
    positions: Vec<f32>,
    written: Vec<f32>,
    past: Vec<f32>,
    heard: Vec<f32>,
    forbidden: Vec<f32>,
}

impl<'a> Step<'a> {
    pub(super) fn new(model: &'a Whisper) -> Self {
        let (tokens, positions, written, past, heard, forbidden) = Default::default();
        Self { model, tokens, positions, written, past, heard, forbidden }
    }

    pub(super) fn rows(&self) -> usize {
        self.written.len()
    }

    pub(super) fn push(&mut self, row: Row) {
        let (model, position) = (self.model, row.past.len() - 1);
        self.tokens.push(row.token as f32);
        self.positions.extend(&model.text_positions[position * model.width..][..model.width]);
        self.written.push(row.past[position] as f32);
        self.past.push(row.past.len() as f32);
        self.past.extend(row.past.iter().map(|&row| row as f32));
        self.past.resize(self.rows() * (1 + model.positions()), 0.0);
        self.heard.extend([row.heard.len() as f32, row.heard.start as f32]);
        self.forbidden.push(row.forbidden as f32);
    }

    /// For a graph of that many steps.
    pub(super) fn job(steps: &'a [Self], graph: &'a Graph) -> Job<'a> {
        let own =
            steps.iter().flat_map(|step| [&step.positions, &step.written, &step.past, &step.heard, &step.forbidden]);
        Job::whole(graph, [&steps[0].tokens].into_iter().chain(own).map(|input| vec![&input[..]]).collect())
    }
}

pub(super) struct StepResults {
    rows: usize,
    best: Scores,
    language_logits: Vec<f32>,
    /// For each layer that has alignment heads.
    alignment_scores: Arc<[Vec<f32>]>,
}

impl StepResults {
    pub(super) fn of_each(steps: &[Step], outputs: Vec<Vec<f32>>) -> Vec<Self> {
        let (count, mut outputs) = (outputs.len() / steps.len(), outputs.into_iter());
        steps.iter().map(|step| Self::new(step, outputs.by_ref().take(count).collect())).collect()
    }

    fn new(step: &Step, mut outputs: Vec<Vec<f32>>) -> Self {
        let (rows, best) = (step.rows(), outputs.remove(0));
        let language_logits = step.model.language_head.map_or_else(Vec::new, |_| outputs.remove(0));
        Self { rows, best: Scores::new(&best, best.len() / rows), language_logits, alignment_scores: outputs.into() }
    }

    pub(super) fn candidates(&self, row: usize) -> &[Candidate] {
        self.best.each_row().nth(row).expect("the step had this row")
    }

    pub(super) fn language_logits(&self, row: usize) -> &[f32] {
        let columns = self.language_logits.len() / self.rows;
        &self.language_logits[row * columns..][..columns]
    }

    pub(super) fn attention(&self, row: usize, audio_rows: usize) -> Attention {
        Attention::new(self.alignment_scores.clone(), [row, self.rows], [audio_rows, SLOT_ROWS])
    }
}
