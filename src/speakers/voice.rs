//! Known voices, and the label that each speaker gets.

use std::fmt;

use anyhow::{Result, ensure};

use super::cluster::find_speakers;
use super::{Embedding, Stretch};
use crate::pool::Pool;

/// From another recording of a reader we measured 0.43 and more, and from other readers 0.38 and less.
const SAME_VOICE: f32 = 0.4;
const FEWEST_SECONDS: f64 = 1.2;

/// A person's voice with their name, from [`Transcriber::voice`](crate::Transcriber::voice).
///
/// It can be used with any transcriber that has the same speaker model.
#[derive(Clone, PartialEq)]
pub struct Voice {
    name: String,
    centre: Embedding,
}

impl Voice {
    /// The label that its speaker gets.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Of whoever speaks most.
    pub(crate) fn learn(name: &str, stretches: &[Stretch], pool: &Pool) -> Result<Self> {
        let seconds: f64 = stretches.iter().map(|stretch| stretch.time.end - stretch.time.start).sum();
        ensure!(!stretches.is_empty(), "it holds no speech: a voice needs a few seconds of it");
        ensure!(seconds >= FEWEST_SECONDS, "it holds only {seconds:.1} s of speech: a voice needs a few seconds");
        let centre = find_speakers(&Vec::from_iter(stretches), &(1..=usize::MAX), pool).remove(0);
        Ok(Self { name: name.to_owned(), centre })
    }
}

impl fmt::Debug for Voice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Voice").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Each speaker's name, if it is known. A voice goes to one speaker at most, and the closest matches are made first.
pub(super) fn recognise<'a>(centres: &[Embedding], voices: &'a [Voice]) -> Vec<Option<&'a str>> {
    let pairs = (0..centres.len()).flat_map(|speaker| (0..voices.len()).map(move |voice| (speaker, voice)));
    let mut matches = Vec::from_iter(pairs.map(|pair| (centres[pair.0].similarity(&voices[pair.1].centre), pair)));
    matches.retain(|&(similarity, _)| similarity >= SAME_VOICE);
    matches.sort_by(|one, other| other.0.total_cmp(&one.0));
    let mut names = vec![None; centres.len()];
    for (_, (speaker, voice)) in matches {
        let name = Some(voices[voice].name.as_str());
        if names[speaker].is_none() && !names.contains(&name) {
            names[speaker] = name;
        }
    }
    names
}

/// Those without a name are numbered as they first speak. One who never does has an empty label.
pub(super) fn labels(names: Vec<Option<&str>>, speaking: impl Iterator<Item = usize>, voices: &[Voice]) -> Vec<String> {
    let numbered = (1..).map(|number| format!("Speaker {number}"));
    let mut unused = numbered.filter(|label| voices.iter().all(|voice| voice.name != *label));
    let mut labels: Vec<_> = names.into_iter().map(|name| name.map(str::to_owned)).collect();
    for speaker in speaking {
        labels[speaker] = labels[speaker].take().or_else(|| unused.next());
    }
    labels.into_iter().map(Option::unwrap_or_default).collect()
}
