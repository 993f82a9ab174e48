//! What SenseVoice says about a segment besides its words.

use crate::decode::{Candidate, Piece, Token, Vocabulary};

const NO_SPEECH: &str = "nospeech";
/// These name nothing.
const UNKNOWN: [&str; 2] = ["EMO_UNKNOWN", "Event_UNK"];
/// The events that count when they appear among the words. The event row may name any.
const EVENTS: [&str; 11] =
    ["Speech", "BGM", "Laughter", "Applause", "Cry", "Sneeze", "Breath", "Cough", "Sing", "Speech_Noise", "GBG"];

pub(super) struct Tags {
    pub no_speech: bool,
    pub language: Option<String>,
    pub emotion: Option<String>,
    pub events: Vec<String>,
}

impl Tags {
    /// The tag rows open with the language, the emotion and the event.
    pub(super) fn read(tag_rows: &[Candidate], spoken: &[Token], vocabulary: &Vocabulary) -> Self {
        let name = |id: u32| match vocabulary.piece(id) {
            Piece::Tag(name) if !UNKNOWN.contains(&name) => Some(name.trim_start_matches('/')),
            _ => None,
        };
        let [language, emotion, event] = [0, 1, 2].map(|row| name(tag_rows.get(row)?.id));
        let among_words = spoken.iter().filter_map(|token| name(token.id)).filter(|name| EVENTS.contains(name));
        let mut events = Vec::new();
        for event in event.into_iter().chain(among_words).map(str::to_lowercase) {
            if !events.contains(&event) {
                events.push(event);
            }
        }
        Self {
            no_speech: language == Some(NO_SPEECH),
            language: language.map(str::to_owned),
            emotion: emotion.map(str::to_lowercase),
            events,
        }
    }
}
