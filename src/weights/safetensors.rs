//! The safetensors container.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use safetensors::{Dtype, SafeTensors};

use super::{Element, Mapping, Tensor, Tensors, reject_impostor};

pub(crate) fn read_safetensors(path: &Path) -> Result<Tensors> {
    let file = Arc::new(Mapping::open(path)?);
    reject_impostor(file.bytes())?;
    let (header_length, header) = SafeTensors::read_metadata(file.bytes())
        .map_err(|error| anyhow!("this is a truncated or damaged safetensors file ({error}): download it again"))?;
    let data_start = size_of::<u64>() + header_length;
    let mut tensors = HashMap::new();
    for (name, info) in header.tensors() {
        let element = match info.dtype {
            Dtype::F32 => Element::F32,
            Dtype::F16 => Element::F16,
            Dtype::BF16 => Element::Bf16,
            // A batch norm's count of its training steps.
            Dtype::I64 if name.ends_with(".num_batches_tracked") => continue,
            other => bail!("tensor {name} has the type {other:?}: only F32, F16 and BF16 are supported"),
        };
        let tensor = Tensor::in_file(&file, element, info.shape.clone(), data_start + info.data_offsets.0)
            .with_context(|| format!("tensor {name}"))?;
        tensors.insert(name, tensor);
    }
    Ok(Tensors(tensors))
}
