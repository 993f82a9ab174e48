//! A model's weights in device-local memory, each with a descriptor set of its own.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use ash::vk;

use super::ALIGNMENT;
use super::descriptors::{SetLayout, Sets};
use super::narrowing::Magnitudes;
use super::panels::{PANEL, Panels};
use super::slabs::Slabs;
use super::{Tier, device::Device};
use crate::backend::cpu::Pool;
use crate::graph::{DenseId, TableId, Weights};

const SLAB_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Weight {
    Dense(DenseId),
    Table(TableId),
}

/// The unit of packing: a panel of a matrix, or a whole table.
struct Piece {
    /// Counts the matrices, then the tables.
    weight: usize,
    panel: usize,
}

pub(super) struct Store {
    pub weights: Arc<Weights>,
    pub magnitudes: Magnitudes,
    pub bytes: usize,
    pub tier: Tier,
    pieces: Vec<(Range<usize>, Piece)>,
    sets: Sets,
    pub slabs: Slabs,
}

impl Store {
    pub fn upload(layout: &SetLayout<1>, weights: &Arc<Weights>, pool: &Pool) -> Result<Self> {
        let device = &layout.0.device;
        let slab_bytes = SLAB_BYTES.min(device.info.limits.allocation_bytes / ALIGNMENT * ALIGNMENT);
        let pieces = place(weights, device, slab_bytes)?;
        let bytes = pieces.last().map_or(0, |(addresses, _)| addresses.end);
        let slabs = Slabs::new(device, bytes, slab_bytes)?;
        let peaks = slabs.write(&pieces, pool, |piece, bytes| piece.pack(weights, device.tier, bytes))?;
        let bindings: Vec<_> = by_weight(&pieces).map(|(addresses, _)| [slabs.binding(&addresses)]).collect();
        Ok(Self {
            weights: weights.clone(),
            magnitudes: Magnitudes::new(weights, &peaks),
            bytes,
            tier: device.tier,
            sets: layout.sets(&bindings, None)?,
            pieces,
            slabs,
        })
    }

    /// A kernel that reads no weight is given the first.
    pub fn set(&self, weight: Option<Weight>) -> vk::DescriptorSet {
        self.sets.sets[match weight {
            None => 0,
            Some(Weight::Dense(id)) => id.index(),
            Some(Weight::Table(id)) => self.weights.denses().len() + id.index(),
        }]
    }

    pub fn first_damaged(&self) -> Result<Option<String>> {
        for (addresses, pieces) in by_weight(&self.pieces) {
            let found = self.slabs.read(addresses)?;
            let mut expected = vec![0; pieces[0].0.len()];
            for ((_, piece), found) in pieces.iter().zip(found.chunks(expected.len())) {
                piece.pack(&self.weights, self.tier, &mut expected)?;
                if found != expected {
                    return Ok(Some(name(&self.weights, piece.weight).into()));
                }
            }
        }
        Ok(None)
    }
}

fn name(weights: &Weights, index: usize) -> &str {
    let denses = weights.denses();
    denses.get(index).map_or_else(|| &weights.tables()[index - denses.len()].name, |dense| &dense.name)
}

/// Lays the weights one after another, none across the border of two slabs.
fn place(weights: &Weights, device: &Device, slab_bytes: usize) -> Result<Vec<(Range<usize>, Piece)>> {
    let denses = weights.denses().iter().map(|dense| Panels::of(dense, device.tier));
    let tables = weights.tables().iter().map(|table| (1, size_of_val(&table.values[..]).next_multiple_of(ALIGNMENT)));
    let largest = slab_bytes.min(device.info.limits.binding_bytes);
    let (mut pieces, mut next) = (Vec::new(), 0usize);
    for (weight, (count, size)) in denses.map(|panels| (panels.count, panels.panel_bytes)).chain(tables).enumerate() {
        ensure!(
            count * size <= largest,
            "{} is larger than the {largest} bytes that the device can bind",
            name(weights, weight)
        );
        next = next.next_multiple_of(ALIGNMENT);
        if next % slab_bytes + count * size > slab_bytes {
            next = next.next_multiple_of(slab_bytes);
        }
        for panel in 0..count {
            pieces.push((next..next + size, Piece { weight, panel }));
            next += size;
        }
    }
    Ok(pieces)
}

fn by_weight(pieces: &[(Range<usize>, Piece)]) -> impl Iterator<Item = (Range<usize>, &[(Range<usize>, Piece)])> {
    let weights = pieces.chunk_by(|left, right| left.1.weight == right.1.weight);
    weights.map(|pieces| (pieces[0].0.start..pieces[pieces.len() - 1].0.end, pieces))
}

impl Piece {
    /// Gives the peaks of a panel's rows.
    fn pack(&self, weights: &Weights, tier: Tier, bytes: &mut [u8]) -> Result<[f32; PANEL]> {
        if let Some(dense) = weights.denses().get(self.weight) {
            return Panels::of(dense, tier).pack(dense, self.panel, bytes);
        }
        let values: &[u8] = bytemuck::cast_slice(&weights.tables()[self.weight - weights.denses().len()].values);
        let (used, padding) = bytes.split_at_mut(values.len());
        used.copy_from_slice(values);
        padding.fill(0);
        Ok([0.0; PANEL])
    }
}
