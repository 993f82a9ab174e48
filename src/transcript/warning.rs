//! What was wrong with an input or its result, short of an error.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Mention, Message};

/// Something that the reader of a transcript should know, such as that a part of the audio is missing from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Warning {
    /// Its kind. Unlike the message, this stays the same from one release to the next.
    pub code: WarningCode,
    /// What happened, for a person to read.
    pub message: Message,
    /// Where it begins, in seconds on the media's timeline. `None` if it is about the whole input.
    pub start: Option<f64>,
    /// Where it ends. For a single moment this equals `start`.
    pub end: Option<f64>,
}

/// The kinds of [`Warning`]. JSON writes them in snake case, as in `missing_text`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WarningCode {
    /// An option cannot be followed, or not in full.
    Options,
    /// The audio ends before it should.
    TruncatedAudio,
    /// Some audio could not be decoded.
    DamagedAudio,
    /// The audio was read in an unusual way, such as from one channel alone.
    UnusualAudio,
    /// Some speech or sound has no text.
    MissingText,
    /// Some speech is probably in a language that was not allowed.
    Language,
    /// A known text and the speech differ.
    Alignment,
    /// The speakers could not all be told apart.
    Speakers,
    /// The work was stopped before the input's end.
    Interrupted,
    /// It was saved without a code, or with one from a later release.
    #[serde(other)]
    Other,
}

impl Warning {
    /// A warning about a whole input.
    pub fn new(code: WarningCode, message: impl Into<Message>) -> Self {
        Self { code, message: message.into(), start: None, end: None }
    }

    /// The same warning, about these seconds.
    #[must_use]
    pub fn during(self, seconds: Range<f64>) -> Self {
        let [start, end] = [seconds.start, seconds.end].map(|time| Some((time * 1000.0).round() / 1000.0));
        Self { start, end, ..self }
    }

    /// The same warning, with its message [worded](Message::worded).
    #[must_use]
    pub fn worded(&self, spell: impl Fn(&Mention) -> String) -> Self {
        Self { message: self.message.worded(spell).into(), ..*self }
    }

    /// The same warning, about this moment.
    #[must_use]
    pub fn at(self, seconds: f64) -> Self {
        self.during(seconds..seconds)
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}
