//! wav2vec2, fine-tuned for CTC, from the folders that transformers saves.

mod config;
mod decoder;
mod load;
mod network;

use std::sync::Arc;

use super::{Capabilities, Family};

pub(super) const FAMILY: Family = Family {
    name: "wav2vec2",
    capabilities: Capabilities::default,
    gguf: None,
    folder: Some(("wav2vec2", |folder, quantization| {
        let (model, tensors) = load::load(folder, quantization)?;
        Ok((Arc::new(model), tensors))
    })),
    convert: None,
};
