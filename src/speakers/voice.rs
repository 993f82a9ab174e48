//! Known voices, and the label that each speaker gets.

use std::fmt;

use super::embedding::{Embedding, best};

/// From another recording of a reader we measured 0.43 and more, and from other readers 0.38 and less.
const SAME_VOICE: f32 = 0.4;

/// A person's voice with their name, from [`Transcriber::voice`](crate::Transcriber::voice).
///
/// It can be used with any transcriber that has the same speaker model.
#[derive(Clone, PartialEq)]
pub struct Voice {
    pub(super) name: String,
    pub(super) centre: Embedding,
}

impl Voice {
    /// The label that its speaker gets.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Debug for Voice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Voice").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Each speaker's name, if it is known. A voice goes only to the speaker who is most like it.
pub(super) fn recognise<'a>(centres: &[Embedding], voices: &'a [Voice]) -> Vec<Option<&'a str>> {
    let mut matches = vec![(SAME_VOICE, None); centres.len()];
    for voice in voices {
        let speaker = best(centres.iter().map(|centre| centre.similarity(&voice.centre)));
        let similarity = centres.get(speaker).map(|centre| centre.similarity(&voice.centre));
        if let Some(similarity) = similarity.filter(|&own| own > matches[speaker].0) {
            matches[speaker] = (similarity, Some(voice.name()));
        }
    }
    matches.into_iter().map(|(_, name)| name).collect()
}

/// Those without a name are numbered as they first speak. One who never does has an empty label.
pub(super) fn labels(names: Vec<Option<&str>>, speaking: impl Iterator<Item = usize>, voices: &[Voice]) -> Vec<String> {
    let numbered = (1..).map(|number| format!("Speaker {number}"));
    // RTTM writes a space as an underscore.
    let mut unused = numbered.filter(|label| voices.iter().all(|voice| voice.name.replace('_', " ") != *label));
    let mut labels: Vec<_> = names.into_iter().map(|name| name.map(str::to_owned)).collect();
    for speaker in speaking {
        labels[speaker] = labels[speaker].take().or_else(|| unused.next());
    }
    labels.into_iter().map(Option::unwrap_or_default).collect()
}
