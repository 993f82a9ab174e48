//! What the detector made of some speech, and how much a model needs of that.

use super::table::{ROWS, proper_name};
use crate::audio::SAMPLE_RATE;
use crate::model::HeardLanguages;

/// A model suits speech that is in one of its languages with this probability.
const TO_CHOOSE: f32 = 0.5;
/// Below this, any but the first model comes after those that know more languages.
const TO_PREFER: f32 = 0.7;
/// Once chosen, it stays down to this.
const TO_STAY: f32 = 0.2;
/// Above this, the detector has been guessing at noise or music.
const MAX_NO_SPEECH: f32 = 0.6;
/// An input fails for want of a model only if its language is at least this likely.
const SURE: f32 = 0.5;
/// The detector is often wrong about fewer samples, however sure it is.
const BRIEF: usize = 2 * SAMPLE_RATE as usize;

pub(super) struct Evidence {
    /// Each language's probability, for each channel. One model must suit them all.
    channels: Vec<Vec<(String, f32)>>,
    /// The most that a channel was judged by.
    pub samples: usize,
}

impl Evidence {
    /// From each channel's samples and languages. `None` if no speech was heard.
    pub fn of(mut heard: Vec<(usize, HeardLanguages)>) -> Option<Self> {
        heard.retain(|(_, languages)| languages.no_speech_probability <= MAX_NO_SPEECH);
        let samples = heard.iter().map(|(samples, _)| *samples).max()?;
        heard.retain(|(own, _)| *own >= samples.min(BRIEF));
        Some(Self { channels: heard.into_iter().map(|(_, languages)| languages.probabilities).collect(), samples })
    }

    pub fn suits(&self, row: usize) -> bool {
        self.support(row) >= TO_CHOOSE
    }

    pub fn favours(&self, row: usize) -> bool {
        self.support(row) >= TO_PREFER
    }

    pub fn keeps(&self, row: usize) -> bool {
        self.support(row) >= TO_STAY
    }

    pub fn is_brief(&self) -> bool {
        self.samples < BRIEF
    }

    pub fn is_sure(&self) -> bool {
        !self.is_brief() && self.likeliest().all(|(_, probability)| *probability >= SURE)
    }

    /// The code of the language that every channel is probably in.
    pub fn sure_code(&self) -> Option<String> {
        let (code, _) = self.likeliest().next()?;
        self.likeliest().all(|(own, probability)| own == code && *probability >= SURE).then(|| code.clone())
    }

    pub fn language(&self) -> String {
        let mut names = Vec::from_iter(self.likeliest().map(|(code, _)| proper_name(code)));
        names.dedup();
        names.join(" and ")
    }

    fn support(&self, row: usize) -> f32 {
        let is_known = |(code, _): &&(String, f32)| ROWS[row].capabilities.languages.contains(code);
        self.channels
            .iter()
            .map(|languages| languages.iter().filter(is_known).map(|own| own.1).sum())
            .fold(1.0, f32::min)
    }

    fn likeliest(&self) -> impl Iterator<Item = &(String, f32)> {
        self.channels.iter().filter_map(|languages| languages.iter().max_by(|left, right| left.1.total_cmp(&right.1)))
    }
}
