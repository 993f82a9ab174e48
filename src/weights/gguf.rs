//! The GGUF container: keys, then tensor descriptions, then aligned data. No count in it is trusted.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::{Element, Mapping, Tensor, Tensors, reject_impostor};

const MAX_ENTRIES: usize = 1 << 16;
const MAX_ARRAY_ITEMS: usize = 1 << 21;
const MAX_AXES: u32 = 4;
pub(super) const DEFAULT_ALIGNMENT: usize = 32;
pub(super) const TEXT: u32 = 8;
pub(super) const ARRAY: u32 = 9;
pub(super) const ELEMENT_TYPES: [(u32, Element); 3] = [(0, Element::F32), (1, Element::F16), (8, Element::Q8)];

pub(crate) struct Gguf {
    file: Arc<Mapping>,
    /// Each value's type and where it starts. Only those that a model asks for are decoded.
    keys: HashMap<String, (u32, usize)>,
    /// Where the tensors' descriptions start, and their count.
    descriptions: (usize, usize),
    pub architecture: String,
    pub tensors: Tensors,
}

impl Gguf {
    /// Reads the keys alone, so that a file of another architecture is named as that, whatever its tensors are.
    pub(crate) fn open_keys(path: &Path) -> Result<Self> {
        let file = Arc::new(Mapping::open(path)?);
        reject_impostor(file.bytes())?;
        ensure!(
            file.bytes().starts_with(b"GGUF"),
            "this is not a model: it does not begin as a GGUF file does; `sensevox models` lists those that can be run"
        );
        let mut cursor = Cursor { bytes: file.bytes(), position: 4 };
        let version = cursor.u32()?;
        ensure!(matches!(version, 2 | 3), "GGUF version {version} is not supported, only little-endian 2 and 3");
        let tensor_count = cursor.count("tensors", MAX_ENTRIES)?;
        let key_count = cursor.count("keys", MAX_ENTRIES)?;

        let (keys, descriptions, architecture, tensors) = Default::default();
        let mut gguf = Self { file: file.clone(), keys, descriptions, architecture, tensors };
        for _ in 0..key_count {
            let (name, kind) = (cursor.name()?, cursor.u32()?);
            gguf.keys.insert(name.to_owned(), (kind, cursor.position));
            cursor.skip_value(kind).with_context(|| format!("key {name}"))?;
        }
        gguf.descriptions = (cursor.position, tensor_count);
        gguf.architecture = gguf.text("general.architecture")?.to_owned();
        Ok(gguf)
    }

    pub(crate) fn with_tensors(self) -> Result<Self> {
        let (position, count) = self.descriptions;
        Ok(Self { tensors: self.read_tensors(Cursor { bytes: self.file.bytes(), position }, count)?, ..self })
    }

    pub(crate) fn text(&self, key: &str) -> Result<&str> {
        self.read(key, Cursor::typed_text)
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.keys.contains_key(key)
    }

    pub(crate) fn number(&self, key: &str) -> Result<usize> {
        self.read(key, |cursor, kind| cursor.number(kind))
    }

    /// A number that sizes something, and so is neither zero nor vast.
    pub(crate) fn size(&self, key: &str) -> Result<usize> {
        let size = self.number(key)?;
        ensure!((1..=MAX_ARRAY_ITEMS).contains(&size), "key {key} has the impossible value {size}");
        Ok(size)
    }

    pub(crate) fn numbers(&self, key: &str) -> Result<Vec<usize>> {
        self.read(key, |cursor, kind| cursor.array(kind, Cursor::number))
    }

    pub(crate) fn texts(&self, key: &str) -> Result<Vec<String>> {
        self.read(key, |cursor, kind| cursor.array(kind, |cursor, kind| cursor.typed_text(kind).map(str::to_owned)))
    }

    fn read<'a, T>(&'a self, key: &str, decode: impl FnOnce(&mut Cursor<'a>, u32) -> Result<T>) -> Result<T> {
        let &(kind, position) = self.keys.get(key).with_context(|| format!("key {key} is missing"))?;
        decode(&mut Cursor { bytes: self.file.bytes(), position }, kind).with_context(|| format!("key {key}"))
    }

    fn read_tensors(&self, mut cursor: Cursor, count: usize) -> Result<Tensors> {
        let alignment = if self.has("general.alignment") { self.size("general.alignment")? } else { DEFAULT_ALIGNMENT };
        let mut described = Vec::new();
        for _ in 0..count {
            let name = cursor.name()?;
            described.push((name, cursor.description().with_context(|| format!("tensor {name}"))?));
        }
        described.sort_by_key(|(_, description)| description.offset);

        let data_start = cursor.position.next_multiple_of(alignment);
        let mut tensors = HashMap::new();
        let mut previous = ("the header", data_start);
        for (name, Description { element, shape, offset }) in described {
            ensure!(offset % alignment == 0, "tensor {name} is misaligned: offset {offset}, alignment {alignment}");
            let tensor = Tensor::in_file(&self.file, element, shape, data_start.saturating_add(offset))
                .with_context(|| format!("tensor {name}"))?;
            ensure!(tensor.range.start >= previous.1, "tensor {name} overlaps {}", previous.0);
            previous = (name, tensor.range.end);
            ensure!(tensors.insert(name.to_owned(), tensor).is_none(), "tensor {name} appears twice");
        }
        Ok(Tensors(tensors))
    }
}

struct Description {
    element: Element,
    shape: Vec<usize>,
    offset: usize,
}

struct Cursor<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Cursor<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        let taken = self.bytes[self.position..].get(..count);
        let taken =
            taken.context("the header runs past the end: the file is truncated or damaged, download it again")?;
        self.position += count;
        Ok(taken)
    }

    fn u32(&mut self) -> Result<u32> {
        Ok(u32::from_le_bytes(self.take(4)?.try_into()?))
    }

    fn u64(&mut self) -> Result<usize> {
        Ok(usize::try_from(u64::from_le_bytes(self.take(8)?.try_into()?))?)
    }

    fn count(&mut self, what: &str, max: usize) -> Result<usize> {
        let count = self.u64()?;
        ensure!(count <= max, "the header claims a count of {count} {what}, above the limit of {max}: it is damaged");
        Ok(count)
    }

    fn text(&mut self) -> Result<&'a str> {
        let length = self.u64()?;
        std::str::from_utf8(self.take(length)?).context("a string is not UTF-8: the file is damaged")
    }

    /// A key's or a tensor's name, which errors will quote.
    fn name(&mut self) -> Result<&'a str> {
        let name = self.text()?;
        ensure!(name.len() <= 1024 && !name.contains(char::is_control), "a name is unreadable: the file is damaged");
        Ok(name)
    }

    fn typed_text(&mut self, kind: u32) -> Result<&'a str> {
        ensure!(kind == TEXT, "expected a string");
        self.text()
    }

    fn number(&mut self, kind: u32) -> Result<usize> {
        let signed = matches!(kind, 1 | 3 | 5 | 11);
        ensure!(signed || matches!(kind, 0 | 2 | 4 | 10), "expected a whole number");
        let bytes = self.take(scalar_size(kind)?)?;
        ensure!(!(signed && bytes[bytes.len() - 1] >= 0x80), "expected a number that is not negative");
        Ok(usize::try_from(bytes.iter().rev().fold(0u64, |value, &byte| value << 8 | u64::from(byte)))?)
    }

    fn array<T>(&mut self, kind: u32, item: impl Fn(&mut Self, u32) -> Result<T>) -> Result<Vec<T>> {
        ensure!(kind == ARRAY, "expected an array");
        let kind = self.u32()?;
        ensure!(kind != ARRAY, "nested arrays are not supported");
        (0..self.count("items", MAX_ARRAY_ITEMS)?).map(|_| item(self, kind)).collect()
    }

    fn skip_value(&mut self, kind: u32) -> Result<()> {
        let length = match kind {
            ARRAY => return self.array(kind, Self::skip_value).map(drop),
            TEXT => self.u64()?,
            _ => scalar_size(kind)?,
        };
        self.take(length).map(drop)
    }

    fn description(&mut self) -> Result<Description> {
        let axes = self.u32()?;
        ensure!(axes <= MAX_AXES, "its shape claims {axes} axes: the file is damaged");
        let mut shape = (0..axes).map(|_| self.u64()).collect::<Result<Vec<_>>>()?;
        shape.reverse();
        let code = self.u32()?;
        let Some((_, element)) = ELEMENT_TYPES.into_iter().find(|&(known, _)| known == code) else {
            bail!("its type {code} is not supported: use a file of F32, F16 or Q8_0 tensors");
        };
        Ok(Description { element, shape, offset: self.u64()? })
    }
}

fn scalar_size(kind: u32) -> Result<usize> {
    Ok(match kind {
        0 | 1 | 7 => 1,
        2 | 3 => 2,
        4..=6 => 4,
        10..=12 => 8,
        _ => bail!("unknown value type {kind}: the file is damaged"),
    })
}
