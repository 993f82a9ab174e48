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

use super::Family;
use network::SenseVoice;

pub(super) const FAMILY: Family = Family {
    name: "sensevoice",
    gguf: Some(("sensevoice-small", |file, quantization| {
        Ok((Arc::new(SenseVoice::load(file, quantization)?), file.tensors.len()))
    })),
    folder: None,
    convert: None,
};

pub(crate) fn knows_language(code: &str) -> bool {
    scripts::LANGUAGES.iter().any(|language| language.code == code)
}
