//! The choices that may differ from one input to the next.

use std::fmt;
use std::ops::RangeInclusive;

use crate::segment::Limits;
use crate::{KnownText, Replacements, Voice};

/// How audio is segmented and recognised. Start from [`Options::default`] and set what differs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// One language, by code or English name, or those that detection may choose from. Empty or `auto` allows any.
    /// A model of one language ignores it.
    pub languages: Vec<String>,
    /// Writes English, whatever is spoken. Only Whisper can.
    pub translate: bool,
    /// Text that Whisper takes as spoken before each window, whose spellings and style it tends to follow.
    pub prompt: String,
    /// The hypotheses that Whisper keeps as it decodes, from 1 to 8. Default 1, which is greedy.
    pub beam_size: usize,
    /// The script for Chinese text. Left out, it stays as the model wrote it.
    pub chinese: Option<ChineseScript>,
    /// Phrases to favour where something like them was said. `phrase :2.5` gives one a weight, of at most 5.
    pub hotwords: Vec<String>,
    /// Corrections to make in the text.
    pub replacements: Replacements,
    /// The words that are said. The segments are then its lines with their times, and all come at an input's end.
    /// Live sessions ignore it.
    pub known_text: Option<KnownText>,
    /// Writes punctuation, capitals and digits, where the model can. Default true.
    pub itn: bool,
    /// Normalises SenseVoice's features, as FunASR's own code does. Default true.
    pub cmvn: bool,
    /// Keeps the model's `<|…|>` tags in each segment's text.
    pub keep_tags: bool,
    /// Makes each segment's text its token ids.
    pub ids: bool,
    /// Drops what is not speech. Without it, audio is cut only at quiet points, to keep segments short. Default true.
    pub detect_speech: bool,
    /// The longest segment, from 1,000 to 120,000. Default 30,000.
    pub max_segment_ms: u32,
    /// The silence that ends a segment. Default 800.
    pub silence_ms: u32,
    /// Labels the speakers, which needs [`Config::speaker_model`](crate::Config::speaker_model). An input's segments
    /// then all come at its end. Live sessions ignore it.
    pub diarize: bool,
    /// How many speakers `diarize` may find on each channel. Default one or more.
    pub speakers: RangeInclusive<usize>,
    /// The people whom `diarize` labels by name.
    pub voices: Vec<Voice>,
}

impl Default for Options {
    fn default() -> Self {
        let limits = Limits::default();
        Self {
            languages: Vec::new(),
            translate: false,
            prompt: String::new(),
            beam_size: 1,
            chinese: None,
            hotwords: Vec::new(),
            replacements: Replacements::default(),
            known_text: None,
            itn: true,
            cmvn: true,
            keep_tags: false,
            ids: false,
            detect_speech: true,
            max_segment_ms: limits.longest_ms,
            silence_ms: limits.silence_ms,
            diarize: false,
            speakers: 1..=usize::MAX,
            voices: Vec::new(),
        }
    }
}

/// A way to write Chinese.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ChineseScript {
    /// As in mainland China and Singapore.
    Simplified,
    /// In the forms that are standard in Taiwan.
    Traditional,
}

/// Options that ask for what the model cannot do.
#[derive(Debug)]
pub(crate) struct Unsupported(pub String);

impl fmt::Display for Unsupported {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Unsupported {}
