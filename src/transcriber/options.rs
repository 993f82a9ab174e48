//! The choices that may differ from one input to the next, and their form once checked against a model.

use std::sync::Arc;

use crate::decode::{Hotwords, ReadOptions, Reader, UnknownLanguage, parse_hotwords};
use crate::engine::{Engine, OfKind};
use crate::segment::{LONGEST_SEGMENT_MS, Limits, SHORTEST_LIMIT_MS, Segmenter, Vad};
use crate::{Error, ErrorKind};

/// A list in another script than the model's would otherwise fill the log.
const MOST_HOTWORDS_NAMED: usize = 10;

/// How audio is cut up and read. Start from [`Options::default`] and set what differs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// One language code, or those that detection may choose from. Empty or `auto` allows any. wav2vec2 ignores it.
    pub languages: Vec<String>,
    /// Phrases to favour where something like them was said.
    pub hotwords: Vec<String>,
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
}

impl Default for Options {
    fn default() -> Self {
        let limits = Limits::default();
        Self {
            languages: Vec::new(),
            hotwords: Vec::new(),
            itn: true,
            cmvn: true,
            keep_tags: false,
            ids: false,
            detect_speech: true,
            max_segment_ms: limits.longest_ms,
            silence_ms: limits.silence_ms,
        }
    }
}

impl Options {
    /// Adds the hotwords of a text file's content, one phrase a line.
    ///
    /// # Errors
    ///
    /// When the list is not UTF-8.
    pub fn add_hotword_list(&mut self, list: &[u8]) -> Result<(), Error> {
        self.hotwords.extend(parse_hotwords(list).of_kind(ErrorKind::Usage)?);
        Ok(())
    }
}

pub(super) struct Recipe {
    pub reader: Reader,
    pub cmvn: bool,
    pub detect_speech: bool,
    limits: Limits,
}

impl Recipe {
    pub fn new(engine: &Engine, options: &Options) -> Result<Self, Error> {
        let longest_ms = options.max_segment_ms;
        if !(SHORTEST_LIMIT_MS..=LONGEST_SEGMENT_MS).contains(&longest_ms) {
            let problem =
                format!("the longest segment must be {SHORTEST_LIMIT_MS} to {LONGEST_SEGMENT_MS} ms, not {longest_ms}");
            return Err(Error::new(ErrorKind::Usage, problem));
        }
        let hotwords =
            (!options.hotwords.is_empty()).then(|| Arc::new(Hotwords::new(&engine.model, &options.hotwords)));
        let unspellable = hotwords.as_ref().map_or(&[][..], |hotwords| hotwords.unspellable());
        for phrase in unspellable.iter().take(MOST_HOTWORDS_NAMED) {
            engine.reporter.warn(format!("the model's vocabulary cannot spell the hotword {phrase:?}; it is left out"));
        }
        if unspellable.len() > MOST_HOTWORDS_NAMED {
            engine.reporter.warn(format!("nor can it spell {} more", unspellable.len() - MOST_HOTWORDS_NAMED));
        }
        let Options { itn, keep_tags, ids, cmvn, detect_speech, silence_ms, .. } = *options;
        let read_options = ReadOptions { languages: options.languages.clone(), itn, keep_tags, ids, hotwords };
        let reader = Reader::new(&engine.model, read_options).map_err(|cause| {
            Error::new(if cause.is::<UnknownLanguage>() { ErrorKind::Usage } else { ErrorKind::Model }, cause)
        })?;
        Ok(Self { reader, cmvn, detect_speech, limits: Limits { longest_ms, silence_ms } })
    }

    pub fn segmenter(&self, engine: &Engine) -> Segmenter {
        let vad = if self.detect_speech { engine.vad.clone() } else { Vad::None };
        Segmenter::new(vad, self.limits, engine.model.signal_kind(), engine.pool.clone())
    }
}
