//! Parakeet TDT: a FastConformer `encoder`, and a transducer that chooses a token and a duration at each step.
//!
//! On the caller's side, `pending` turns a window of speech into passes, and their tokens into `segments` with their
//! `languages`. On the engine's, `network` decodes a batch on the device, or leaves it to `search` if there are hotwords.

mod config;
mod decoder;
mod encoder;
mod languages;
mod load;
mod mel;
mod network;
mod pending;
mod search;
mod segments;
#[cfg(test)]
pub(crate) mod tests;

use super::{Capabilities, Family};
use crate::audio::features::FRAME_SHIFT;

/// Also its `model_type`.
const ARCHITECTURE: &str = "parakeet_tdt";
const WINDOW_FRAMES: usize = 3000;

pub(super) const FAMILY: Family = Family {
    name: "parakeet",
    capabilities: || capabilities(true),
    gguf: Some((ARCHITECTURE, load::from_gguf)),
    folder: Some((ARCHITECTURE, load::from_folder)),
    convert: Some(load::to_gguf),
};

fn capabilities(is_multilingual: bool) -> Capabilities {
    let languages = languages::codes().into_iter().filter(|_| is_multilingual).map(str::to_owned).collect();
    Capabilities {
        languages,
        window_samples: Some(WINDOW_FRAMES * FRAME_SHIFT),
        packs_for_context: true,
        ..Capabilities::default()
    }
}
