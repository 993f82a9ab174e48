//! Writes GGUF files, converting each tensor a row at a time.

use std::io::{self, Write};

use super::gguf::{ARRAY, DEFAULT_ALIGNMENT, ELEMENT_TYPES, TEXT};
use super::{Element, Tensor};

const VERSION: u32 = 3;

pub(crate) enum GgufValue<'a> {
    Text(&'a str),
    Texts(&'a [String]),
}

/// Each tensor comes with its name, and the format to store it in.
pub(crate) fn write_gguf(
    output: &mut dyn Write,
    architecture: &str,
    keys: &[(&str, GgufValue)],
    tensors: &[(&str, &Tensor, Element)],
) -> io::Result<()> {
    let mut header = Header(b"GGUF".to_vec());
    header.u32(VERSION).u64(tensors.len()).u64(1 + keys.len());
    for (name, value) in [("general.architecture", GgufValue::Text(architecture))].iter().chain(keys) {
        match value {
            GgufValue::Text(text) => header.text(name).u32(TEXT).text(text),
            GgufValue::Texts(texts) => {
                let array = header.text(name).u32(ARRAY).u32(TEXT).u64(texts.len());
                texts.iter().fold(array, |array, text| array.text(text))
            }
        };
    }
    let size = |tensor: &Tensor, element: Element| element.bytes(tensor.shape.iter().product());
    let mut offset = 0;
    for &(name, tensor, element) in tensors {
        let (code, _) = ELEMENT_TYPES.into_iter().find(|&(_, known)| known == element).expect("GGUF has this type");
        let described = header.text(name).u32(tensor.shape.len() as u32);
        tensor.shape.iter().rev().fold(described, |header, &axis| header.u64(axis)).u32(code).u64(offset);
        offset += size(tensor, element).next_multiple_of(DEFAULT_ALIGNMENT);
    }
    output.write_all(&header.0)?;
    let mut unpadded = header.0.len();
    for &(_, tensor, element) in tensors {
        output.write_all(&[0; DEFAULT_ALIGNMENT][..unpadded.next_multiple_of(DEFAULT_ALIGNMENT) - unpadded])?;
        write_converted(output, tensor, element)?;
        tensor.release(0..tensor.bytes().len());
        unpadded = size(tensor, element);
    }
    Ok(())
}

fn write_converted(output: &mut dyn Write, tensor: &Tensor, element: Element) -> io::Result<()> {
    if element == tensor.element || tensor.bytes().is_empty() {
        return output.write_all(tensor.bytes());
    }
    let (mut values, mut bytes) = (vec![0.0; tensor.shape.last().copied().unwrap_or(1)], Vec::new());
    tensor.bytes().chunks(tensor.element.bytes(values.len())).try_for_each(|row| {
        tensor.element.decode(row, &mut values);
        element.encode(&values, &mut bytes);
        output.write_all(&bytes)
    })
}

struct Header(Vec<u8>);

impl Header {
    fn u32(&mut self, value: u32) -> &mut Self {
        self.0.extend(value.to_le_bytes());
        self
    }

    fn u64(&mut self, value: usize) -> &mut Self {
        self.0.extend((value as u64).to_le_bytes());
        self
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.u64(text.len()).0.extend(text.as_bytes());
        self
    }
}
