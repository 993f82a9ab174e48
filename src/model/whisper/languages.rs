//! Decides the language of some speech, from the model's guess and from what has been spoken so far.
//!
//! A language is a place among the tokenizer's.

use crate::model::window::seconds_in;

/// What it takes to leave a language that has been spoken all along: odds against it, and a probability for the other.
/// These are for a second of speech. Both fall with the length, since a name or a borrowed phrase misleads the model.
const ODDS_TO_LEAVE: f32 = 700.0;
const PROBABILITY_TO_LEAVE: f32 = 2.0;
const MIN_ODDS_TO_LEAVE: f32 = 3.0;
/// So that even a word can be in another language.
const MAX_PROBABILITY_TO_LEAVE: f32 = 0.9;

/// Each language's share of the speech so far.
pub(super) type Prior = Vec<(usize, f32)>;

#[derive(Clone)]
pub(super) struct Verdict {
    pub chosen: usize,
    /// The model's own, for all its languages.
    pub probabilities: Vec<f32>,
}

/// Never empty, except for an English-only model.
pub(super) struct AllowedLanguages(pub Vec<usize>);

impl AllowedLanguages {
    pub(super) fn leave_a_choice(&self) -> bool {
        self.0.len() > 1
    }

    pub(super) fn detect(&self, logits: &[f32], frames: usize, prior: &Prior) -> Option<Verdict> {
        let probabilities = softmax(logits);
        Some(Verdict { chosen: self.choose(&probabilities, frames, prior)?, probabilities })
    }

    pub(super) fn choose(&self, probabilities: &[f32], frames: usize, prior: &Prior) -> Option<usize> {
        let sure = (PROBABILITY_TO_LEAVE / seconds_in(frames) as f32).min(MAX_PROBABILITY_TO_LEAVE);
        let sure = sure * self.0.iter().map(|&language| probabilities[language]).sum::<f32>();
        let weight = |language: usize| {
            let share = prior.iter().find(|(known, _)| *known == language).map_or(0.0, |(_, share)| *share);
            (probabilities[language] * (1.0 + share * odds_to_leave(frames))).max(share * sure)
        };
        self.0.iter().copied().max_by(|&left, &right| weight(left).total_cmp(&weight(right)))
    }

    /// Whether a phrase is worth detecting by itself.
    pub(super) fn is_foreign(&self, logits: &[f32], frames: usize, overall: usize) -> bool {
        self.0.iter().any(|&language| logits[language] - logits[overall] > odds_to_leave(frames).ln())
    }
}

fn odds_to_leave(frames: usize) -> f32 {
    MIN_ODDS_TO_LEAVE + ODDS_TO_LEAVE / (seconds_in(frames) as f32).powi(3)
}

impl Verdict {
    /// The model's first guess and its probability, whether or not that language is allowed.
    pub(super) fn guess(&self) -> (usize, f32) {
        let probabilities = self.probabilities.iter().copied().enumerate();
        probabilities.max_by(|left, right| left.1.total_cmp(&right.1)).expect("a verdict has languages")
    }
}

fn softmax(logits: &[f32]) -> Vec<f32> {
    let largest = logits.iter().copied().fold(f32::MIN, f32::max);
    let mut weights: Vec<f32> = logits.iter().map(|logit| (logit - largest).exp()).collect();
    let scale = weights.iter().sum::<f32>().recip();
    weights.iter_mut().for_each(|weight| *weight *= scale);
    weights
}
