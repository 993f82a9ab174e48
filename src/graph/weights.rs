//! The weights and key-value caches that a model's graphs may name.
//!
//! Only a [`Weights`] issues ids, and a backend can only be made by taking in a whole `Weights`, so a graph has no
//! way to point at memory that its backend lacks.

use std::ops::Range;

use anyhow::{Result, ensure};

use super::op::{Filters, Norm, Stencil};
use crate::weights::{Element, NotFinite, Q8_BLOCK_VALUES, Tensor};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DenseId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TableId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CacheId(usize);

impl CacheId {
    pub(crate) fn index(self) -> usize {
        self.0
    }
}

impl DenseId {
    pub(crate) fn index(self) -> usize {
        self.0
    }
}

impl TableId {
    pub(crate) fn index(self) -> usize {
        self.0
    }
}

/// A matrix of `outputs` rows by `inputs` columns, with a bias for each row.
pub(crate) struct Dense {
    pub name: String,
    pub outputs: usize,
    pub inputs: usize,
    /// The format that backends hold, which is the file's unless the matrix is quantised as it loads.
    pub element: Element,
    /// Whether a backend must keep f32 values as they are, where it would otherwise round them to f16.
    pub is_exact: bool,
    /// Multiplies each sum before its bias is added, which spares a copy of the matrix.
    pub gain: f32,
    pub bias: Vec<f32>,
    /// Stacked one below another; all of one shape.
    parts: Vec<Tensor>,
}

/// Space for converting a row.
#[derive(Default)]
pub(crate) struct RowBuffer {
    values: Vec<f32>,
    bytes: Vec<u8>,
}

impl Dense {
    /// One row in the format of `self.element`.
    pub(crate) fn row<'a>(&'a self, row: usize, buffer: &'a mut RowBuffer) -> &'a [u8] {
        let (part, bytes) = self.locate(row);
        let stored = &part.bytes()[bytes];
        if part.element() == self.element {
            return stored;
        }
        buffer.values.resize(self.inputs, 0.0);
        part.element().decode(stored, &mut buffer.values);
        self.element.encode(&buffer.values, &mut buffer.bytes);
        &buffer.bytes
    }

    pub(crate) fn row_values(&self, row: usize, values: &mut [f32]) {
        self.element.decode(self.row(row, &mut RowBuffer::default()), values);
    }

    /// An upper bound of the magnitudes in a row of this matrix. Every backend passes every row through here.
    pub(crate) fn checked_peak(&self, row: &[u8]) -> Result<f32> {
        let peak = self.element.peak(row);
        ensure!(peak.is_finite(), NotFinite(format!("{}.weight", self.name)));
        Ok(peak)
    }

    /// Called once a backend has its own copy of these rows.
    pub(crate) fn release(&self, rows: Range<usize>) {
        let part_rows = self.outputs / self.parts.len();
        let mut first = rows.start;
        while first < rows.end {
            let end = (first + 1).next_multiple_of(part_rows).min(rows.end);
            let (part, bytes) = self.locate(first);
            part.release(bytes.start..self.locate(end - 1).1.end);
            first = end;
        }
    }

    fn locate(&self, row: usize) -> (&Tensor, Range<usize>) {
        let part_rows = self.outputs / self.parts.len();
        let part = &self.parts[row / part_rows];
        let size = part.element().bytes(self.inputs);
        (part, row % part_rows * size..(row % part_rows + 1) * size)
    }
}

/// A small f32 array: a norm's gain and bias, a filter's taps, and the like.
pub(crate) struct Table {
    pub name: String,
    pub values: Vec<f32>,
}

/// One layer's key-value cache. Backends hold each head's vector as 16-bit integers with an f32 scale, which halves
/// the memory traffic of decoding and cannot overflow.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CacheShape {
    /// At most 32.
    pub heads: usize,
    /// A multiple of 8, and at most [`Self::MAX_HEAD`].
    pub head_size: usize,
    /// The rows of one sequence: at most [`Self::MAX_SLOT`].
    pub slot_rows: usize,
    /// Slots that it has even on a device with space for fewer sequences.
    pub min_slots: usize,
    /// Whether eight bits will do, as they do beside weights of eight. A backend need not use that.
    pub is_coarse: bool,
    /// All that it holds comes from this norm and then this matmul, which bounds it in every graph.
    pub source: (Norm, DenseId),
}

impl CacheShape {
    pub(crate) const MAX_HEAD: usize = 128;
    pub(crate) const MAX_SLOT: usize = 1536;

    pub(crate) fn supports(heads: usize, head_size: usize, slot_rows: usize) -> bool {
        (1..=u32::BITS as usize).contains(&heads)
            && (1..=Self::MAX_SLOT).contains(&slot_rows)
            && (1..=Self::MAX_HEAD).contains(&head_size)
            && head_size.is_multiple_of(8)
    }

    pub(crate) fn width(&self) -> usize {
        self.heads * self.head_size
    }

    pub(crate) fn rows(&self, slots: usize) -> usize {
        slots.max(self.min_slots) * self.slot_rows
    }

    pub(crate) fn bytes(&self, slots: usize) -> usize {
        2 * self.heads * self.rows(slots) * (self.head_size * size_of::<i16>() + size_of::<f32>())
    }
}

#[derive(Default)]
pub(crate) struct Weights {
    denses: Vec<Dense>,
    tables: Vec<Table>,
    caches: Vec<CacheShape>,
}

impl Weights {
    /// Adds the matrix made of `parts`, which are matrices of one shape.
    pub(crate) fn add_dense(&mut self, name: &str, parts: Vec<Tensor>, bias: Vec<f32>) -> DenseId {
        let &[rows, inputs] = parts[0].shape() else { panic!("{name} is not a matrix") };
        assert!(parts.iter().all(|part| part.shape() == [rows, inputs]) && bias.len() == rows * parts.len());
        let mixed = parts.iter().any(|part| part.element() != parts[0].element());
        let element = match parts[0].element() {
            _ if mixed => Element::F32,
            Element::Bf16 => Element::F16,
            stored => stored,
        };
        self.denses.push(Dense {
            name: name.into(),
            outputs: bias.len(),
            inputs,
            element,
            is_exact: false,
            gain: 1.0,
            bias,
            parts,
        });
        DenseId(self.denses.len() - 1)
    }

    /// For a network without norms whose results must not depend on the device.
    pub(crate) fn exact(mut self) -> Self {
        self.denses.iter_mut().for_each(|dense| dense.is_exact = true);
        self
    }

    pub(crate) fn add_table(&mut self, name: &str, values: Vec<f32>) -> TableId {
        self.tables.push(Table { name: name.into(), values });
        TableId(self.tables.len() - 1)
    }

    /// `values` are as [`Filters`] describes.
    pub(crate) fn add_filters(&mut self, name: &str, stencil: Stencil, values: Vec<f32>) -> Filters {
        let (taps, biases) = values.split_at(stencil.taps() * stencil.channels);
        assert_eq!(biases.len(), stencil.channels);
        let sum = |channel: usize| taps[channel..].iter().step_by(stencil.channels).map(|tap| tap.abs()).sum();
        let peaks = [
            (0..stencil.channels).map(sum).fold(0.0, f32::max),
            biases.iter().map(|bias| bias.abs()).fold(0.0, f32::max),
        ];
        Filters { table: self.add_table(name, values), stencil, peaks }
    }

    /// Multiplies a matrix and its bias.
    pub(crate) fn scale(&mut self, id: DenseId, gain: f32) {
        let dense = &mut self.denses[id.0];
        dense.gain *= gain;
        dense.bias.iter_mut().for_each(|bias| *bias *= gain);
    }

    pub(crate) fn add_cache(&mut self, shape: CacheShape) -> CacheId {
        assert!(CacheShape::supports(shape.heads, shape.head_size, shape.slot_rows));
        self.caches.push(shape);
        CacheId(self.caches.len() - 1)
    }

    /// Has backends hold a matrix as Q8_0, if its input rows of `channels` values divide into blocks.
    pub(crate) fn quantize(&mut self, id: DenseId, channels: usize) {
        if channels.is_multiple_of(Q8_BLOCK_VALUES) {
            self.denses[id.0].element = Element::Q8;
        }
    }

    pub(crate) fn dense(&self, id: DenseId) -> &Dense {
        &self.denses[id.0]
    }

    pub(crate) fn table(&self, id: TableId) -> &[f32] {
        &self.tables[id.0].values
    }

    pub(crate) fn cache(&self, id: CacheId) -> CacheShape {
        self.caches[id.0]
    }

    pub(crate) fn caches(&self) -> &[CacheShape] {
        &self.caches
    }

    /// The most slots, from 1 to `max`, with which all the caches fit `total_bytes` and each fits `cache_bytes`.
    pub(crate) fn slots_within(&self, max: usize, total_bytes: usize, cache_bytes: usize) -> usize {
        let sizes = |slots: usize| self.caches.iter().map(move |cache| cache.bytes(slots));
        let fits =
            |&slots: &usize| sizes(slots).sum::<usize>() <= total_bytes && sizes(slots).all(|size| size <= cache_bytes);
        (1..=max).rev().find(fits).unwrap_or(1)
    }

    pub(crate) fn denses(&self) -> &[Dense] {
        &self.denses
    }

    pub(crate) fn tables(&self) -> &[Table] {
        &self.tables
    }
}
