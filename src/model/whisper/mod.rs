//! Whisper: an encoder over windows of 30 s, and a decoder that writes a token at a time.
//!
//! On the caller's side, `pending` turns a `window` of speech into passes until its `coverage` is whole, and their tokens
//! into `segments`. On the engine's, a `batch` of `sequence`s steps through the graphs of `network`, each with its own
//! `search` and `fallback`.
//!
//! Three parts of OpenAI's decoding are left out. Timestamp tokens with seeking lose speech at the ends of windows. Higher
//! temperatures mend nothing that a beam does not. The previous text as a prompt carries errors on, and forbids batching.

mod align;
mod attention;
mod batch;
mod config;
mod coverage;
mod decoder;
mod fallback;
mod hallucination;
mod languages;
mod load;
mod mel;
mod network;
mod pass;
mod pending;
mod scripts;
mod search;
mod segments;
mod sequence;
mod settings;
mod step;
#[cfg(test)]
pub(crate) mod tests;
mod tokenizer;
mod warnings;
mod words;

use super::{Capabilities, Family};
use crate::text::language;

const ARCHITECTURE: &str = "whisper";

pub(super) const FAMILY: Family = Family {
    name: "whisper",
    capabilities: || capabilities(language::codes().map(str::to_owned).into()),
    gguf: Some((ARCHITECTURE, load::from_gguf)),
    folder: Some((ARCHITECTURE, load::from_folder)),
    convert: Some(load::to_gguf),
};

/// A model for English alone has no languages.
fn capabilities(languages: Vec<String>) -> Capabilities {
    let (translation, window_samples) = (!languages.is_empty(), Some(mel::WINDOW_FRAMES * mel::HOP));
    Capabilities { languages, translation, prompts: true, beam_search: true, window_samples, ..Capabilities::default() }
}
