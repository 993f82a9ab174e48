//! The weights in an ONNX file. Its graph is not read.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use prost::Message;

use super::{Element, Mapping, Storage, Tensor, Tensors, reject_impostor};

const FLOAT: i32 = 1;

// These have the fields of onnx.proto that we need, under their numbers there.
#[derive(Message)]
struct ModelProto {
    #[prost(message, required, tag = "7")]
    graph: GraphProto,
}

#[derive(Message)]
struct GraphProto {
    #[prost(message, repeated, tag = "5")]
    initializer: Vec<TensorProto>,
}

#[derive(Message)]
struct TensorProto {
    #[prost(uint64, repeated, tag = "1")]
    dims: Vec<u64>,
    #[prost(int32, tag = "2")]
    data_type: i32,
    #[prost(string, tag = "8")]
    name: String,
    #[prost(bytes, tag = "9")]
    raw_data: Vec<u8>,
}

/// Gives the f32 initialisers.
pub(crate) fn read_onnx(path: &Path) -> Result<Tensors> {
    let file = Mapping::open(path)?;
    reject_impostor(file.bytes())?;
    let model = ModelProto::decode(file.bytes())
        .map_err(|_| anyhow!("this is not an ONNX file, or it is truncated or damaged: download it again"))?;
    let tensor = |TensorProto { dims, name, raw_data, .. }| {
        let bytes = dims.iter().try_fold(size_of::<f32>() as u64, |bytes, &size| bytes.checked_mul(size));
        ensure!(bytes == Some(raw_data.len() as u64), "tensor {name} does not hold the values of its shape {dims:?}");
        let (shape, range) = (dims.iter().map(|&size| size as usize).collect(), 0..raw_data.len());
        Ok((name, Tensor { element: Element::F32, shape, range, storage: Storage::Memory(raw_data.into()) }))
    };
    let floats = model.graph.initializer.into_iter().filter(|own| own.data_type == FLOAT);
    floats.map(tensor).collect::<Result<HashMap<_, _>>>().map(Tensors)
}

#[cfg(test)]
pub(crate) fn onnx_of<'a>(tensors: impl IntoIterator<Item = (&'a str, &'a Tensor)>) -> Vec<u8> {
    let proto = |(name, tensor): (&str, &Tensor)| TensorProto {
        dims: tensor.shape.iter().map(|&size| size as u64).collect(),
        data_type: FLOAT,
        name: name.into(),
        raw_data: tensor.bytes().into(),
    };
    ModelProto { graph: GraphProto { initializer: tensors.into_iter().map(proto).collect() } }.encode_to_vec()
}
