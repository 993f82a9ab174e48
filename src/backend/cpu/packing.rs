//! Weight packing for GEMM: each matrix is rearranged once into panels of 32 outputs, in the order that they are read.

use std::ops::Range;

use anyhow::{Context, Result};
use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use half::f16;
use memmap2::MmapMut;

use super::block::BLOCK;
use crate::graph::{Dense, RowBuffer, Weights};
use crate::pool::Pool;
use crate::weights::{Element, split_q8_block};

/// Outputs in a panel. Equal to `BLOCK`, so that a row of a panel's results can be quantised at once.
pub(super) const PANEL: usize = BLOCK;
/// About what one thread packs at a time.
const TASK_BYTES: usize = 1 << 20;

/// One Q8 block of each of a panel's outputs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct PanelBlock {
    /// Four consecutive weights in each word.
    pub quads: [[i32; PANEL]; BLOCK / 4],
    pub scales: [f16; PANEL],
}

#[derive(Clone, Copy)]
pub(super) struct Matrix<'a> {
    pub dense: &'a Dense,
    bytes: &'a [u8],
}

impl<'a> Matrix<'a> {
    /// `PanelBlock`s for Q8; otherwise one `[f16; PANEL]` or `[f32; PANEL]` for each input. Empty past the last panel.
    pub(super) fn panel(&self, index: usize) -> &'a [u8] {
        self.bytes.chunks(panel_bytes(self.dense)).nth(index).unwrap_or_default()
    }
}

pub(super) struct Packed {
    memory: MmapMut,
    ranges: Vec<Range<usize>>,
    weight_offset: u8,
}

fn panel_bytes(dense: &Dense) -> usize {
    PANEL * dense.element.bytes(dense.inputs)
}

impl Packed {
    pub(super) fn new(weights: &Weights, weight_offset: u8, pool: &Pool) -> Result<Self> {
        let mut end = 0;
        let place = |dense: &Dense| {
            let start = end;
            end += dense.outputs.div_ceil(PANEL) * panel_bytes(dense);
            start..end
        };
        let ranges: Vec<_> = weights.denses().iter().map(place).collect();
        let mut memory = anonymous_memory(end).context("not enough memory for the model")?;

        let mut rest = &mut memory[..];
        let mut tasks = Vec::new();
        for (dense, range) in weights.denses().iter().zip(&ranges) {
            let panels = TASK_BYTES.div_ceil(panel_bytes(dense));
            let pieces =
                rest.split_off_mut(..range.len()).expect("sized above").chunks_mut(panels * panel_bytes(dense));
            tasks.extend(pieces.enumerate().map(|(index, bytes)| (dense, index * panels * PANEL, bytes)));
        }
        // Each thread keeps to its own stretch, or they would queue for the same huge page to be cleared.
        let stretch = tasks.len().div_ceil(4 * pool.threads()).max(1);
        let results = pool.map(tasks.chunks_mut(stretch), |tasks| {
            tasks.iter_mut().try_for_each(|(dense, first_row, bytes)| {
                pack(dense, *first_row, weight_offset, bytes)?;
                dense.release(*first_row..dense.outputs.min(*first_row + bytes.len() / panel_bytes(dense) * PANEL));
                anyhow::Ok(())
            })
        });
        results.into_iter().collect::<Result<()>>()?;
        Ok(Self { memory, ranges, weight_offset })
    }

    pub(super) fn matrix<'a>(&'a self, weights: &'a Weights, index: usize) -> Matrix<'a> {
        Matrix { dense: &weights.denses()[index], bytes: &self.memory[self.ranges[index].clone()] }
    }

    pub(super) fn first_damaged(&self, weights: &Weights) -> Result<Option<String>> {
        for (dense, range) in weights.denses().iter().zip(&self.ranges) {
            let mut fresh = anonymous_memory(range.len())?;
            pack(dense, 0, self.weight_offset, &mut fresh)?;
            if fresh[..] != self.memory[range.clone()] {
                return Ok(Some(dense.name.clone()));
            }
        }
        Ok(None)
    }
}

/// Zeroed and page-aligned, in huge pages where the system gives them: faulting in small ones dominates start-up.
pub(super) fn anonymous_memory(bytes: usize) -> std::io::Result<MmapMut> {
    let memory = MmapMut::map_anon(bytes)?;
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(memory)
}

fn pack(dense: &Dense, first_row: usize, weight_offset: u8, bytes: &mut [u8]) -> Result<()> {
    let mut buffer = RowBuffer::default();
    for (panel, first_row) in bytes.chunks_mut(panel_bytes(dense)).zip((first_row..).step_by(PANEL)) {
        for lane in 0..PANEL.min(dense.outputs - first_row) {
            let row = dense.row(first_row + lane, &mut buffer);
            dense.checked_peak(row)?;
            match dense.element {
                Element::F32 => transpose::<4>(row, lane, panel),
                Element::F16 => transpose::<2>(row, lane, panel),
                Element::Bf16 => unreachable!("no matrix is held as BF16"),
                Element::Q8 => interleave(row, lane, weight_offset, cast_slice_mut(panel)),
            }
        }
    }
    Ok(())
}

fn transpose<const SIZE: usize>(row: &[u8], lane: usize, panel: &mut [u8]) {
    let lines = panel.as_chunks_mut::<SIZE>().0.as_chunks_mut::<PANEL>().0;
    for (line, value) in lines.iter_mut().zip(row.as_chunks::<SIZE>().0) {
        line[lane] = *value;
    }
}

fn interleave(row: &[u8], lane: usize, weight_offset: u8, panel: &mut [PanelBlock]) {
    // For an offset of 0 or 128, adding to a byte is the same as this exclusive or.
    let offset = i32::from_le_bytes([weight_offset; 4]);
    for (packed, block) in panel.iter_mut().zip(row.as_chunks().0) {
        let (scale, quants) = split_q8_block(block);
        packed.scales[lane] = scale;
        for (line, quad) in packed.quads.iter_mut().zip(cast_slice::<u8, [u8; 4]>(quants)) {
            line[lane] = i32::from_le_bytes(*quad) ^ offset;
        }
    }
}
