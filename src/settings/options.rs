//! The choices that may differ from one input to the next.

use std::ops::RangeInclusive;

use super::definition::define_settings;
use super::kind::{choice, count_range, integer, switch, text, texts};
use crate::decode::parse_hotwords;
use crate::error::OfKind;
use crate::segment::{MAX_SEGMENT_MS, MIN_SEGMENT_LIMIT_MS};
use crate::{ChineseScript, Error, ErrorKind, KnownText, Replacements, Voice};

/// Each hypothesis needs that many candidates from a step.
pub(crate) const MAX_BEAM_SIZE: usize = crate::graph::MAX_CANDIDATES;
const SCRIPTS: [(&str, ChineseScript); 2] =
    [("simplified", ChineseScript::Simplified), ("traditional", ChineseScript::Traditional)];

define_settings! {
    /// How audio is segmented and recognised. Start from [`Options::default`] and set what differs.
    Options in options {
        /// A code such as en, or several to choose from; by default any.
        ///
        /// English names, locales and `auto` work too. A model of one language ignores it.
        languages: Vec<String> = Vec::new() => Recognition,
            texts("a language's code, or several", &[',']).named("language").short('l').shown_as("CODE,…");
        /// Write English, whatever is spoken (Whisper).
        translate: bool = false => Recognition, switch();
        /// Text taken as spoken before, for its spellings and style (Whisper).
        prompt: String = String::new() => Recognition, text();
        /// Hypotheses that the search keeps; 1 is greedy (Whisper).
        beam_size: usize = 1 => Recognition, integer(1, MAX_BEAM_SIZE as u64);
        /// Convert Chinese text to this script.
        chinese: Option<ChineseScript> = None => Recognition, choice("SCRIPT", SCRIPTS).optional();
        /// Phrases to favour; `phrase :2.5` gives one a weight.
        ///
        /// The weight is at most 5.
        hotwords: Vec<String> = Vec::new() => Recognition,
            texts("a phrase, or several", &[]).flag("hotword").shown_as("PHRASE");
        /// Corrections to make in the text.
        replacements: Replacements = Replacements::default();
        /// The words that are said. The segments are then its lines with their times, and all come at an input's end.
        /// Live sessions ignore it.
        known_text: Option<KnownText> = None;
        /// Write punctuation, capitals and digits (SenseVoice).
        itn: bool = true => Recognition, switch();
        /// Normalise the features (SenseVoice).
        ///
        /// FunASR's own code does, and llama-funasr-sensevoice does not.
        cmvn: bool = true => Recognition, switch();
        /// Keep the model's `<|…|>` tags in the text.
        keep_tags: bool = false => Tokens, switch();
        /// Give token ids in place of text.
        ids: bool = false => Tokens, switch();
        /// Drops what is not speech. Without it, audio is cut only at quiet points, to keep segments short.
        detect_speech: bool = true;
        /// The longest segment in milliseconds.
        max_segment_ms: u32 = 30_000 => Segments,
            // To llama-funasr-sensevoice, 0 means a minute.
            integer(MIN_SEGMENT_LIMIT_MS.into(), u64::from(MAX_SEGMENT_MS)).or("0", 60_000)
                .named("vad_maxseg").shown_as("MS");
        /// The milliseconds of silence that end a segment.
        silence_ms: u32 = 800 => Segments, integer(0, None).named("vad_silence").shown_as("MS");
        /// Label the speakers, and find their number.
        ///
        /// This needs [`Config::speaker_model`](crate::Config::speaker_model). An input's segments then all come at its
        /// end. Live sessions ignore it.
        diarize: bool = false => Speakers, switch();
        /// Label this many speakers, or a number within a range.
        ///
        /// It counts for each channel, and only with `diarize`.
        speakers: RangeInclusive<usize> = 1..=usize::MAX => Speakers, count_range();
        /// The people whom `diarize` labels by name.
        voices: Vec<Voice> = Vec::new();
    }
}

impl Options {
    /// Adds the hotwords of a text file's content, one phrase a line.
    ///
    /// # Errors
    ///
    /// When the list is neither UTF-8 nor UTF-16.
    pub fn add_hotword_list(&mut self, list: &[u8]) -> Result<(), Error> {
        self.hotwords.extend(parse_hotwords(list).of_kind(ErrorKind::Usage)?);
        Ok(())
    }
}
