//! The zip archive that `torch.save` writes: a pickle that names the tensors, and a file for each one's storage.

use std::collections::HashMap;
use std::io::Cursor;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use zip::{CompressionMethod, ZipArchive};

use super::pickle::{View, read_views};
use super::{Element, Mapping, Tensor, Tensors, ZIP_MAGIC, reject_impostor};

/// CAM++ needs 0.1 MB, and the reader holds tens of bytes for each one.
const MAX_PICKLE: usize = 1 << 20;

pub(crate) fn read_pytorch(path: &Path) -> Result<Tensors> {
    let file = Arc::new(Mapping::open(path)?);
    if !file.bytes().starts_with(ZIP_MAGIC) {
        reject_impostor(file.bytes())?;
        return Err(anyhow!("this is not an archive of PyTorch 1.6 or later"));
    }
    let entries = entries(file.bytes()).context("the archive is truncated or damaged: download it again")?;
    let pickle = entries.get("data.pkl").context("this zip archive is not PyTorch's: it has no data.pkl")?;
    ensure!(pickle.len() <= MAX_PICKLE, "its data.pkl is too large for a dict of tensors");
    let mut tensors = HashMap::new();
    for (name, view) in read_views(&file.bytes()[pickle.clone()]).context("its data.pkl is refused")? {
        if let Some(element) = view.element {
            let tensor = locate(&file, &entries, element, &view).with_context(|| format!("tensor {name}"))?;
            tensors.insert(name.to_owned(), tensor);
        }
    }
    Ok(Tensors(tensors))
}

/// Where each file lies, by its name within the archive's one folder. Their checksums are tested.
fn entries(bytes: &[u8]) -> Result<HashMap<String, Range<usize>>> {
    let mut archive = ZipArchive::new(Cursor::new(bytes))?;
    let indices = 0..archive.len();
    let entry = |index| {
        let mut entry = archive.by_index(index)?;
        ensure!(entry.compression() == CompressionMethod::Stored, "it is compressed");
        let size = std::io::copy(&mut entry, &mut std::io::sink())? as usize;
        let start = entry.data_start().context("an entry has no data")? as usize;
        // An empty entry passes its checksum wherever it claims to be.
        ensure!(start <= bytes.len(), "an entry lies beyond its end");
        Ok((entry.name()?.split_once('/').map_or("", |(_, name)| name).to_owned(), start..start + size))
    };
    indices.map(entry).collect()
}

fn locate(
    file: &Arc<Mapping>,
    entries: &HashMap<String, Range<usize>>,
    element: Element,
    view: &View,
) -> Result<Tensor> {
    let storage = entries.get(&format!("data/{}", view.storage)).context("its storage is missing")?;
    let start = element.checked_bytes(view.offset).and_then(|offset| offset.checked_add(storage.start));
    let tensor = Tensor::in_file(file, element, view.shape.clone(), start.context("its offset is impossible")?)?;
    ensure!(tensor.range.end <= storage.end, "it is larger than its storage");
    let mut step = 1usize;
    let is_row_major = view.shape.len() == view.strides.len()
        && view.shape.iter().zip(&view.strides).rev().all(|(&size, &stride)| {
            let expected = step;
            step = step.saturating_mul(size);
            size == 1 || stride == expected
        });
    ensure!(is_row_major, "it is not contiguous");
    Ok(tensor)
}
