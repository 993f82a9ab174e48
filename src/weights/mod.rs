//! Tensors in GGUF, safetensors and PyTorch files, mapped into memory and fetched by name and expected shape.

mod element;
mod gguf;
mod gguf_writer;
mod mapping;
mod pickle;
mod pytorch;
mod safetensors;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

pub(crate) use element::{Element, Q8_BLOCK_VALUES, split_q8_block};
pub(crate) use gguf::Gguf;
pub(crate) use gguf_writer::{GgufValue, write_gguf};
pub(crate) use mapping::Mapping;
pub(crate) use pytorch::read_pytorch;
pub(crate) use safetensors::read_safetensors;

pub(crate) const USE_TRANSFORMERS: &str =
    "use a name from `sensevox models`, or the folder that transformers saves, with model.safetensors";

const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

#[derive(Clone)]
enum Storage {
    File(Arc<Mapping>),
    Memory(Arc<[u8]>),
}

/// A row-major array whose bytes are known to lie within its storage.
#[derive(Clone)]
pub(crate) struct Tensor {
    element: Element,
    /// Slowest axis first.
    shape: Vec<usize>,
    storage: Storage,
    range: Range<usize>,
}

impl Tensor {
    pub(crate) fn from_values(element: Element, shape: &[usize], values: &[f32]) -> Self {
        assert_eq!(shape.iter().product::<usize>(), values.len());
        let mut bytes = Vec::new();
        element.encode(values, &mut bytes);
        Self { element, shape: shape.to_vec(), range: 0..bytes.len(), storage: Storage::Memory(bytes.into()) }
    }

    fn in_file(file: &Arc<Mapping>, element: Element, shape: Vec<usize>, offset: usize) -> Result<Self> {
        let count = shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size));
        let size = count.and_then(|count| element.checked_bytes(count));
        let end = size.and_then(|size| offset.checked_add(size));
        let end = end.with_context(|| format!("its shape {shape:?} or offset is impossible"))?;
        ensure!(
            element != Element::Q8 || shape.last().is_some_and(|columns| columns % Q8_BLOCK_VALUES == 0),
            "its shape {shape:?} does not divide into Q8_0 blocks"
        );
        let length = file.bytes().len();
        ensure!(end <= length, "it ends at byte {end} of {length}: the file is truncated, download it again");
        Ok(Self { element, shape, storage: Storage::File(file.clone()), range: offset..end })
    }

    pub(crate) fn element(&self) -> Element {
        self.element
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        match &self.storage {
            Storage::File(file) => &file.bytes()[self.range.clone()],
            Storage::Memory(bytes) => &bytes[self.range.clone()],
        }
    }

    /// One slice along the slowest axis, as a tensor of one row that shares this one's bytes.
    pub(crate) fn row(&self, index: usize) -> Self {
        assert!(index < self.shape[0]);
        let size = self.range.len() / self.shape[0];
        let start = self.range.start + index * size;
        Self { shape: [&[1], &self.shape[1..]].concat(), range: start..start + size, ..self.clone() }
    }

    pub(crate) fn values(&self) -> Vec<f32> {
        let mut values = vec![0.0; self.shape.iter().product()];
        self.element.decode(self.bytes(), &mut values);
        values
    }

    /// Drops these bytes of the tensor from the process's resident memory. They can still be read.
    pub(crate) fn release(&self, bytes: Range<usize>) {
        if let Storage::File(file) = &self.storage {
            file.release(self.range.start + bytes.start..self.range.start + bytes.end);
        }
    }
}

/// The tensors of one model.
#[derive(Default)]
pub(crate) struct Tensors(HashMap<String, Tensor>);

impl Tensors {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn extend(&mut self, shard: Self) {
        self.0.extend(shard.0);
    }

    /// By name.
    pub(crate) fn sorted(&self) -> Vec<(&str, &Tensor)> {
        let mut tensors: Vec<_> = self.0.iter().map(|(name, tensor)| (&name[..], tensor)).collect();
        tensors.sort_by_key(|(name, _)| *name);
        tensors
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Tensor> {
        self.0.get(name)
    }

    pub(crate) fn get(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        let tensor = self.require(name)?;
        ensure!(tensor.shape == shape, "tensor {name} has shape {:?}, expected {shape:?}", tensor.shape);
        Ok(tensor.clone())
    }

    /// The length of the slowest axis, for sizes that no key states.
    pub(crate) fn rows(&self, name: &str) -> Result<usize> {
        match self.require(name)?.shape.first() {
            Some(&rows) if rows > 0 => Ok(rows),
            _ => bail!("tensor {name} is empty"),
        }
    }

    /// A small tensor as finite f32 values.
    pub(crate) fn values(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let values = self.get(name, shape)?.values();
        ensure!(values.iter().all(|value| value.is_finite()), NotFinite(name.into()));
        Ok(values)
    }

    fn require(&self, name: &str) -> Result<&Tensor> {
        self.find(name).with_context(|| format!("tensor {name} is missing"))
    }
}

/// A tensor, by name, that no backend can run.
#[derive(Debug, thiserror::Error)]
#[error("tensor {0} holds a NaN or an infinity: the model is damaged, download it again")]
pub(crate) struct NotFinite(pub String);

/// Names the things that people commonly save in a model's place.
fn reject_impostor(bytes: &[u8]) -> Result<()> {
    ensure!(!bytes.is_empty(), "the file is empty, not a model: download it again");
    let opening = String::from_utf8_lossy(&bytes[..bytes.len().min(256)]).to_lowercase();
    let opening = opening.trim_start_matches(|first: char| first.is_whitespace() || first == '\u{feff}');
    if opening.starts_with("version https://git-lfs") {
        bail!("this is a Git LFS pointer, not the model: run `git lfs pull`, or download the file itself");
    }
    if ["<!doctype", "<html", "<head", "<?xml", "<!--"].iter().any(|tag| opening.starts_with(tag)) {
        bail!("this is an HTML page, not a model: download the file from its /resolve/ address, not from /blob/");
    }
    if bytes.starts_with(b"lmgg") {
        bail!("this is a whisper.cpp (ggml) file, which is not supported: {USE_TRANSFORMERS}");
    }
    if bytes.starts_with(ZIP_MAGIC) {
        bail!("this is a PyTorch checkpoint or a zip archive, which is not supported: {USE_TRANSFORMERS}");
    }
    Ok(())
}
