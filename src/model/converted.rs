//! Writes a folder's tensors as one GGUF file with 8-bit matrices, which loads without any conversion.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::weights::{Element, GgufValue, Q8_BLOCK_VALUES, Tensor, write_gguf};

pub(super) const TOKENS_KEY: &str = "tokenizer.ggml.tokens";

/// Where a folder of the cache has its converted file.
pub(crate) fn converted_in(folder: &Path) -> PathBuf {
    let mut name = folder.file_name().unwrap_or_default().to_owned();
    name.push("-q8.gguf");
    folder.join(name)
}

/// `is_matmul` tells by its name whether a matrix is multiplied as it is stored.
pub(super) fn write<'a>(
    output: &mut dyn Write,
    architecture: &str,
    keys: &[(&str, GgufValue)],
    tensors: impl IntoIterator<Item = (&'a str, &'a Tensor)>,
    is_matmul: impl Fn(&str) -> bool,
) -> Result<()> {
    let stored = tensors.into_iter().map(|(name, tensor)| {
        let element = match (tensor.shape(), tensor.element()) {
            (&[_, inputs], _) if inputs.is_multiple_of(Q8_BLOCK_VALUES) && is_matmul(name) => Element::Q8,
            (_, Element::Bf16) => Element::F32,
            (_, element) => element,
        };
        (name, tensor, element)
    });
    Ok(write_gguf(output, architecture, keys, &Vec::from_iter(stored))?)
}
