//! SenseVoiceSmall: a CTC model that also tags each segment's language, emotion and sound events.

mod decoder;
mod languages;
mod load;
mod network;
mod scripts;
mod tags;
#[cfg(test)]
pub(crate) mod tests;

use std::sync::Arc;

use super::{Capabilities, Family};
use network::SenseVoice;

pub(super) const FAMILY: Family = Family {
    name: "sensevoice",
    capabilities: || capabilities(&scripts::LANGUAGES),
    gguf: Some(("sensevoice-small", |file, quantization| {
        Ok((Arc::new(SenseVoice::load(file, quantization)?), file.tensors.len()))
    })),
    folder: None,
    convert: None,
};

fn capabilities(languages: &[scripts::Language]) -> Capabilities {
    let languages = languages.iter().map(|language| language.code.into()).collect();
    Capabilities { languages, cmvn: true, ..Capabilities::default() }
}
