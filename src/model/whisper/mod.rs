//! Whisper: an encoder over windows of 30 s, and a decoder that writes a token at a time.
//!
//! On the caller's side, `decoder` turns a `window` of speech into passes, and their tokens into `segments`. On the
//! engine's, a `batch` of `sequence`s steps through the graphs of `network`, each with its own `search`.

mod align;
mod attention;
mod batch;
mod config;
mod convert;
mod decoder;
mod faults;
mod languages;
mod load;
mod mel;
mod network;
mod pass;
mod search;
mod segments;
mod sequence;
mod settings;
mod step;
#[cfg(test)]
pub(crate) mod tests;
mod tokenizer;
mod window;
mod words;

use super::Family;

const ARCHITECTURE: &str = "whisper";

pub(super) const FAMILY: Family = Family {
    name: "whisper",
    gguf: Some((ARCHITECTURE, load::from_gguf)),
    folder: Some((ARCHITECTURE, load::from_folder)),
    convert: Some(convert::to_gguf),
};
