//! Writes a Whisper folder as one GGUF file with 8-bit matrices, which loads without any conversion.

use std::io::Write;

use anyhow::Result;

use super::ARCHITECTURE;
use super::config::Description;
use super::load::load;
use crate::Quantization;
use crate::model::folder::ModelFolder;
use crate::weights::{Element, Q8_BLOCK_VALUES, write_gguf};

pub(super) fn to_gguf(folder: &ModelFolder, output: &mut dyn Write) -> Result<()> {
    let (description, tensors) = (Description::of_folder(folder)?, folder.tensors()?);
    load(&description, &tensors, Quantization::Q8)?;
    // The output matrix, which some folders store too, is the embedding again.
    let stored = tensors.sorted().into_iter().filter(|(name, _)| name.starts_with("model.")).map(|(name, tensor)| {
        let element = match (tensor.shape(), tensor.element()) {
            (&[_, inputs], _) if inputs.is_multiple_of(Q8_BLOCK_VALUES) && !name.contains("positions") => Element::Q8,
            (_, Element::Bf16) => Element::F32,
            (_, element) => element,
        };
        (name, tensor, element)
    });
    Ok(write_gguf(output, ARCHITECTURE, &description.gguf_keys(), &stored.collect::<Vec<_>>())?)
}
