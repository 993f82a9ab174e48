//! Places a model's weights and caches on the device, each with a descriptor set of its own.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use ash::vk;

use super::magnitudes::Magnitudes;
use super::packing::{PANEL, PackedLayout};
use super::slabs::Slabs;
use crate::backend::Fault;
use crate::backend::vulkan::api::descriptors::{SetLayout, Sets};
use crate::backend::vulkan::api::device::Device;
use crate::backend::vulkan::api::memory::Buffer;
use crate::backend::vulkan::{ALIGNMENT, Tier};
use crate::graph::{CacheId, DenseId, TableId, Weights};
use crate::pool::Pool;

const SLAB_BYTES: usize = 256 << 20;
/// A decoder's step fills a device with a sequence for about this many of its cores.
const CORES_PER_SLOT: usize = 4;
const SLOTS: (usize, usize) = (2, 32);
/// The share of the device's memory that caches may take.
const CACHES_SHARE: u64 = 8;

/// What sets 0 and 2 bind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Weight {
    /// A matrix that is larger than a binding has several parts.
    Dense {
        id: DenseId,
        part: usize,
    },
    Table(TableId),
    Cache(CacheId),
}

/// The unit of packing: a panel of a matrix, or a whole table.
struct Piece {
    /// Counts the matrices, then the tables.
    weight: usize,
    part: usize,
    panel: usize,
}

pub(crate) struct DeviceWeights {
    pub source: Arc<Weights>,
    pub magnitudes: Magnitudes,
    pub bytes: usize,
    pub tier: Tier,
    pub slots: usize,
    /// The most bytes of one part.
    part_bytes: usize,
    pieces: Vec<(Range<usize>, Piece)>,
    /// The first set of each weight, and then of the caches.
    first_sets: Vec<usize>,
    sets: Sets,
    _caches: Vec<Buffer>,
    pub slabs: Slabs,
}

impl DeviceWeights {
    pub fn upload(layout: &SetLayout<1>, weights: &Arc<Weights>, pool: &Pool) -> Result<Self> {
        let device = &layout.0.device;
        let slab_bytes = SLAB_BYTES.min(device.info.limits.allocation_bytes / ALIGNMENT * ALIGNMENT);
        let part_bytes = slab_bytes.min(device.info.limits.binding_bytes);
        let pieces = place(weights, device.tier, slab_bytes, part_bytes)?;
        let bytes = pieces.last().map_or(0, |(addresses, _)| addresses.end);
        let slabs = Slabs::new(device, bytes, slab_bytes)?;
        let peaks = slabs.write(&pieces, pool, |piece, bytes| piece.pack(weights, device.tier, bytes))?;
        let (slots, caches) = allocate_caches(device, weights)?;

        let (mut bindings, mut first_sets) = (Vec::new(), Vec::new());
        for (addresses, pieces) in by_part(&pieces) {
            first_sets.extend((pieces[0].1.part == 0).then_some(bindings.len()));
            bindings.push([slabs.binding(&addresses)]);
        }
        first_sets.push(bindings.len());
        bindings.extend(caches.iter().map(|cache| [cache.binding(&(0..cache.bytes))]));
        Ok(Self {
            source: weights.clone(),
            magnitudes: Magnitudes::new(weights, &peaks),
            bytes,
            tier: device.tier,
            slots,
            part_bytes,
            pieces,
            first_sets,
            sets: layout.sets(&bindings, None)?,
            _caches: caches,
            slabs,
        })
    }

    /// The outputs in each part of a matrix but the last.
    pub fn part_outputs(&self, layout: &PackedLayout) -> usize {
        self.part_bytes / layout.panel_bytes * PANEL
    }

    /// A kernel that reads no weight is given the first.
    pub fn set(&self, weight: Option<Weight>) -> vk::DescriptorSet {
        self.sets.sets[match weight {
            None => 0,
            Some(Weight::Dense { id, part }) => self.first_sets[id.index()] + part,
            Some(Weight::Table(id)) => self.first_sets[self.source.denses().len() + id.index()],
            Some(Weight::Cache(id)) => self.first_sets[self.first_sets.len() - 1] + id.index(),
        }]
    }

    pub fn first_damaged(&self) -> Result<Option<String>> {
        for (addresses, pieces) in by_part(&self.pieces) {
            let found = self.slabs.read(addresses)?;
            let mut expected = vec![0; pieces[0].0.len()];
            for ((_, piece), found) in pieces.iter().zip(found.chunks(expected.len())) {
                piece.pack(&self.source, self.tier, &mut expected)?;
                if found != expected {
                    return Ok(Some(name(&self.source, piece.weight).into()));
                }
            }
        }
        Ok(None)
    }
}

/// Gives the slots that they have, which are fewer where memory is short.
fn allocate_caches(device: &Arc<Device>, weights: &Weights) -> Result<(usize, Vec<Buffer>)> {
    let info = &device.info;
    let wanted = (info.cores / CORES_PER_SLOT).clamp(SLOTS.0, SLOTS.1);
    let largest = info.limits.binding_bytes.min(info.limits.allocation_bytes);
    let mut slots = weights.slots_within(wanted, (info.memory_bytes / CACHES_SHARE) as usize, largest);
    let fits = weights.caches().iter().all(|cache| cache.bytes(slots) <= largest);
    ensure!(fits, "a key-value cache is larger than the {largest} bytes that the device can bind");
    loop {
        match weights.caches().iter().map(|cache| Buffer::on_device(device, cache.bytes(slots))).collect() {
            Err(cause) if slots > 1 && Fault::of(&cause) == Some(Fault::OutOfMemory) => slots /= 2,
            caches => return Ok((slots, caches?)),
        }
    }
}

fn name(weights: &Weights, index: usize) -> &str {
    let denses = weights.denses();
    denses.get(index).map_or_else(|| &weights.tables()[index - denses.len()].name, |dense| &dense.name)
}

/// Lays the weights one after another, with no part across the border of two slabs.
fn place(weights: &Weights, tier: Tier, slab_bytes: usize, part_bytes: usize) -> Result<Vec<(Range<usize>, Piece)>> {
    let denses = weights.denses().iter().map(|dense| PackedLayout::of(dense, tier));
    let tables = weights.tables().iter().map(|table| (1, size_of_val(&table.values[..]).next_multiple_of(ALIGNMENT)));
    let (mut pieces, mut next) = (Vec::new(), 0usize);
    for (weight, (count, size)) in denses.map(|layout| (layout.count, layout.panel_bytes)).chain(tables).enumerate() {
        let name = name(weights, weight);
        ensure!(size <= part_bytes, "{name} is larger than the {part_bytes} bytes that the device can bind");
        let part_panels = part_bytes / size;
        for panel in 0..count {
            if panel % part_panels == 0 {
                next = next.next_multiple_of(ALIGNMENT);
                if next % slab_bytes + part_panels.min(count - panel) * size > slab_bytes {
                    next = next.next_multiple_of(slab_bytes);
                }
            }
            pieces.push((next..next + size, Piece { weight, part: panel / part_panels, panel }));
            next += size;
        }
    }
    Ok(pieces)
}

fn by_part(pieces: &[(Range<usize>, Piece)]) -> impl Iterator<Item = (Range<usize>, &[(Range<usize>, Piece)])> {
    let parts = pieces.chunk_by(|(_, left), (_, right)| (left.weight, left.part) == (right.weight, right.part));
    parts.map(|pieces| (pieces[0].0.start..pieces[pieces.len() - 1].0.end, pieces))
}

impl Piece {
    /// Gives the peaks of a panel's rows.
    fn pack(&self, weights: &Weights, tier: Tier, bytes: &mut [u8]) -> Result<[f32; PANEL]> {
        if let Some(dense) = weights.denses().get(self.weight) {
            return PackedLayout::of(dense, tier).pack(dense, self.panel, bytes);
        }
        let values: &[u8] = bytemuck::cast_slice(&weights.tables()[self.weight - weights.denses().len()].values);
        let (used, padding) = bytes.split_at_mut(values.len());
        used.copy_from_slice(values);
        padding.fill(0);
        Ok([0.0; PANEL])
    }
}
