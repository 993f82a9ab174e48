//! Tensors in GGUF, safetensors, ONNX and PyTorch files, mapped into memory and fetched by name and expected shape.

mod element;
mod gguf;
mod gguf_writer;
mod mapping;
mod onnx;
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
#[cfg(test)]
pub(crate) use onnx::onnx_of;
pub(crate) use onnx::read_onnx;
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

    /// Matrices of one height as one matrix.
    pub(crate) fn side_by_side(parts: &[Self]) -> Self {
        let (rows, is_mixed) = (parts[0].shape[0], parts.iter().any(|part| part.element != parts[0].element));
        if is_mixed {
            let floats = parts.iter().map(|part| Self::from_values(Element::F32, &part.shape, &part.values()));
            return Self::side_by_side(&Vec::from_iter(floats));
        }
        let mut bytes = Vec::with_capacity(parts.iter().map(|part| part.range.len()).sum());
        for row in 0..rows {
            parts.iter().for_each(|part| bytes.extend_from_slice(part.row(row).bytes()));
        }
        let shape = vec![rows, parts.iter().map(|part| part.shape[1]).sum()];
        Self { element: parts[0].element, shape, range: 0..bytes.len(), storage: Storage::Memory(bytes.into()) }
    }

    /// A matrix with rows of zeros below it, up to this many in all.
    pub(crate) fn padded(&self, rows: usize) -> Self {
        let mut bytes = self.bytes().to_vec();
        bytes.resize(bytes.len() / self.shape[0] * rows, 0);
        let shape = vec![rows, self.shape[1]];
        Self { element: self.element, shape, range: 0..bytes.len(), storage: Storage::Memory(bytes.into()) }
    }

    /// Some slices along the slowest axis, which share this tensor's bytes.
    pub(crate) fn rows(&self, rows: Range<usize>) -> Self {
        assert!(rows.end <= self.shape[0]);
        let size = self.range.len() / self.shape[0];
        let range = self.range.start + rows.start * size..self.range.start + rows.end * size;
        Self { shape: [&[rows.len()], &self.shape[1..]].concat(), range, ..self.clone() }
    }

    pub(crate) fn row(&self, index: usize) -> Self {
        self.rows(index..index + 1)
    }

    /// A convolution of one tap as the matrix that it is. Any other tensor stays as it is.
    pub(crate) fn squeezed(&self) -> Self {
        let is_pointwise = self.shape.len() > 2 && self.shape[2..].iter().all(|&taps| taps == 1);
        Self { shape: self.shape[..if is_pointwise { 2 } else { self.shape.len() }].to_vec(), ..self.clone() }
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

    pub(crate) fn squeezed(&self) -> Self {
        Self(self.0.iter().map(|(name, tensor)| (name.clone(), tensor.squeezed())).collect())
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
