//! Decides the language of some speech, from the model's guess and from what has been spoken so far.
//!
//! A language is a place among the tokenizer's.

use super::window::seconds_in;

/// A language that has been spoken all along is favoured by one plus this, divided by the seconds in question: the
/// model's guess is poor for a word or two, and good for a whole window.
const PRIOR_SECONDS: f32 = 10.0;
/// A phrase whose window's language is less likely than this may be in another, and is in one that is more than sure.
const DOUBTFUL: f32 = 0.1;
const SURE: f32 = 0.7;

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
        let weight = |language: usize| {
            let share = prior.iter().find(|(known, _)| *known == language).map_or(0.0, |(_, share)| *share);
            probabilities[language] * (1.0 + share * PRIOR_SECONDS / seconds_in(frames) as f32)
        };
        self.0.iter().copied().max_by(|&left, &right| weight(left).total_cmp(&weight(right)))
    }

    /// The language of each phrase, from its logits, if they are not all the same. `None` is some other language.
    pub(super) fn mixture<'a>(
        &self,
        overall: usize,
        phrases: impl Iterator<Item = &'a [f32]>,
    ) -> Option<Vec<Option<usize>>> {
        let languages = phrases.map(|logits| {
            let probabilities = softmax(&self.0.iter().map(|&language| logits[language]).collect::<Vec<_>>());
            let above = |least: f32| self.0.iter().zip(&probabilities).filter(move |(_, odds)| **odds > least);
            let mut fitting = above(SURE).chain(above(DOUBTFUL).filter(|(language, _)| **language == overall));
            fitting.next().map(|(language, _)| *language)
        });
        Some(languages.collect::<Vec<_>>()).filter(|languages| languages.windows(2).any(|pair| pair[0] != pair[1]))
    }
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
