//! What recognition yields. Times are seconds on the media's own timeline.

mod warning;

use std::collections::BTreeMap;

use serde::Serialize;

pub use warning::{Warning, WarningCode};

/// Everything heard in one input.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Transcript {
    /// The stretches of speech, in order of their start.
    pub segments: Vec<Segment>,
    /// Who speaks when, in order of the start, if [`Options::diarize`](crate::Options::diarize) was set.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<Turn>,
    /// What was wrong with the options, the audio or the result. With any of these, text may be missing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
    /// Facts about the input as a whole.
    pub summary: Summary,
}

impl Transcript {
    /// All the segments on one line, with spaces between them except in Chinese and Japanese.
    pub fn text(&self) -> String {
        crate::text::script::join(self.segments.iter().map(|segment| segment.text.as_str()))
    }

    /// Gives each speaker the name that `rename` has for the old one, if any. Speakers who get one name become one.
    pub fn rename_speakers<'a>(&mut self, rename: impl Fn(&str) -> Option<&'a str>) {
        let segments = self.segments.iter_mut().filter_map(|segment| segment.speaker.as_mut());
        for name in segments.chain(self.turns.iter_mut().map(|turn| &mut turn.speaker)) {
            *name = rename(name).unwrap_or(name).to_owned();
        }
        let (mut merged, mut latest) = (Vec::<Turn>::new(), BTreeMap::<_, usize>::new());
        for turn in self.turns.drain(..) {
            let own = latest.entry((turn.channel, turn.speaker.clone())).or_insert(merged.len());
            match merged.get_mut(*own).filter(|last| turn.start <= last.end) {
                Some(last) => last.end = last.end.max(turn.end),
                None => {
                    *own = merged.len();
                    merged.push(turn);
                }
            }
        }
        self.turns = merged;
    }

    /// The codes of the languages that the model named, starting with the one that is spoken longest.
    pub fn languages(&self) -> Vec<&str> {
        languages(&self.segments)
    }
}

pub(crate) fn languages(segments: &[Segment]) -> Vec<&str> {
    let mut seconds = BTreeMap::<&str, f64>::new();
    for segment in segments {
        if let Some(language) = &segment.language {
            *seconds.entry(language).or_default() += segment.end - segment.start;
        }
    }
    let mut languages: Vec<_> = seconds.keys().rev().copied().collect();
    languages.sort_by(|one, other| seconds[other].total_cmp(&seconds[one]));
    languages
}

/// Facts about a finished input.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Where the audio ends.
    pub duration: f64,
    /// The family of the model that read most of it: `sensevoice`, `parakeet`, `whisper` or `wav2vec2`.
    pub model: String,
    /// The backend that finished the work: `cpu` or `vulkan`.
    pub backend: String,
}

/// One stretch of speech.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Segment {
    /// Where the stretch starts, a little before its first word.
    pub start: f64,
    /// Where the stretch ends.
    pub end: f64,
    /// The channel, when channels are transcribed apart.
    pub channel: Option<usize>,
    /// Who says all of it, when speakers are labelled: `Speaker 1`, or the name of a [`Voice`](crate::Voice).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speaker: Option<String>,
    /// The words as one line. With raw tags or ids asked for, it holds those and no longer mirrors `words`.
    pub text: String,
    /// For a line of a [`KnownText`](crate::KnownText), whether it was found in the audio. If not, its times are guesses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aligned: Option<bool>,
    /// For a cue of a subtitle file, `text` as it was written, with line breaks and SRT's markup. It stays one cue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cue: Option<String>,
    /// Token ids with repeats collapsed and blanks dropped, tags included. Where a segment was split between speakers,
    /// the first part has them all.
    pub ids: Vec<u32>,
    /// The language code, for models that name one.
    pub language: Option<String>,
    /// The model's first guess, when it lay outside the allowed languages.
    pub detected_language: Option<String>,
    /// The emotion in lower case, such as `neutral`, for models that name one.
    pub emotion: Option<String>,
    /// Sound events in lower case, such as `speech` or `bgm`.
    pub events: Vec<String>,
    /// The geometric mean of the tokens' probabilities.
    pub confidence: f32,
    /// Whisper's mean log-probability of the tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub avg_logprob: Option<f32>,
    /// Whisper's probability that the window which held this stretch had no speech.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_speech_prob: Option<f32>,
    /// For Whisper, the text's size divided by its size in zlib's format. Text that repeats has a high one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compression_ratio: Option<f32>,
    /// The words in order; they do not overlap and lie within the segment.
    pub words: Vec<Word>,
}

impl Segment {
    /// Where each word starts in the text, which may open with tags and space its words otherwise. `None` for token ids.
    pub(crate) fn word_offsets(&self) -> Option<Vec<usize>> {
        let mut written = self.text.char_indices().rev().filter(|(_, character)| !character.is_whitespace());
        let mut offset = self.text.len();
        let mut offsets = vec![0; self.words.len()];
        for (word, start) in self.words.iter().zip(&mut offsets).rev() {
            for wanted in word.text.chars().rev().filter(|character| !character.is_whitespace()) {
                offset = written.next().filter(|&(_, found)| found == wanted)?.0;
            }
            *start = offset;
        }
        Some(offsets)
    }

    /// Each word, and whether a space goes before it. In Thai, only the text can tell.
    pub(crate) fn spaced_words(&self) -> impl Iterator<Item = (bool, &Word)> {
        let offsets = self.word_offsets();
        self.words.iter().enumerate().map(move |(index, word)| match (&offsets, self.words[..index].last()) {
            (_, None) => (false, word),
            (Some(offsets), _) => (self.text[..offsets[index]].ends_with(char::is_whitespace), word),
            (None, Some(before)) => (crate::text::script::space_between_words(&before.text, &word.text), word),
        })
    }
}

/// Unbroken speech of one speaker. It is found in the audio, whether or not that gave any text.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Turn {
    /// Where it starts.
    pub start: f64,
    /// Where it ends.
    pub end: f64,
    /// The channel, when channels are transcribed apart.
    pub channel: Option<usize>,
    /// As in [`Segment::speaker`].
    pub speaker: String,
}

/// A word with its punctuation. In Chinese and Japanese each character is a word. Thai, Lao, Khmer and Burmese
/// are divided by dictionary.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Word {
    /// The word, without surrounding spaces.
    pub text: String,
    /// Where it starts.
    pub start: f64,
    /// Where it ends.
    pub end: f64,
    /// How sure the model is of it, from 0 to 1.
    pub probability: f32,
}
