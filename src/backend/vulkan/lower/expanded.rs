//! Matmuls of many rows first expand their weights, as `shaders/expanded.glsl` describes.
//!
//! Two regions after the graph's values take turns to hold them, so that expanding needs no barrier, and runs beside
//! whatever comes before the matmul.

use std::ops::Range;

use super::{Call, Lowering, Target};
use crate::backend::vulkan::ALIGNMENT;
use crate::backend::vulkan::kernels::dispatch::Matrix;
use crate::backend::vulkan::kernels::set::Kernel;
use crate::backend::vulkan::kernels::shaders::gemm;
use crate::backend::vulkan::kernels::tiles::{EXPANDED_DEPTH, EXPANDED_GROUP, ExpandedTiles};
use crate::backend::vulkan::weights::upload::Weight;
use crate::graph::{Arena, Graph, Node};

/// The least rows that repay the expanding: one for so many bytes a core, since caches grow with cores, within bounds.
const BYTES_PER_ROW_AND_CORE: usize = 256;
const MIN_ROWS: (usize, usize) = (64, 1024);
/// The least in the self-test, whose graphs are small. Those of fewer rows reach the other tiles.
const SAMPLE_ROWS: usize = 128;
/// Larger weights would not stay in the device's cache.
const MAX_BYTES: usize = 32 << 20;

pub(super) struct Regions {
    first: usize,
    bytes: usize,
    turns: usize,
    /// The step and the weight that were expanded last, and to what depth.
    held: Option<(usize, Weight, usize)>,
}

/// With space for the span that a matmul fetches after its last.
fn bytes(columns: usize, depth: usize) -> usize {
    2 * EXPANDED_GROUP * (columns.div_ceil(EXPANDED_GROUP) * depth.next_multiple_of(EXPANDED_DEPTH) + EXPANDED_DEPTH)
}

/// The tiles, if so many rows repay the expanding of these bytes.
fn tiles_for<'a>(target: &Target<'a>, rows: usize, bytes: usize) -> Option<&'a ExpandedTiles> {
    let min_rows = (bytes / (BYTES_PER_ROW_AND_CORE * target.info.cores)).clamp(MIN_ROWS.0, MIN_ROWS.1);
    let is_repaid = rows >= target.forced_tile.map_or(min_rows, |_| SAMPLE_ROWS);
    target.kernels.coopmat.as_ref()?.expanded.as_ref().filter(|_| is_repaid)
}

impl Regions {
    /// Adds them to the arena.
    pub fn new(graph: &Graph, target: &Target, arena: &mut Arena) -> Self {
        let wanted = |node: &Node| {
            let dense = graph.weights().dense(node.op.dense()?);
            let rows = graph.rows(node.output).max(graph.len(node.output) / dense.outputs);
            Some(bytes(dense.outputs, dense.inputs)).filter(|&bytes| tiles_for(target, rows, bytes).is_some())
        };
        let limit = MAX_BYTES.min(target.info.limits.binding_bytes);
        let bytes = graph.nodes.iter().filter_map(wanted).filter(|&bytes| bytes <= limit).fold(0, usize::max);
        let first = arena.bytes;
        arena.bytes += 2 * bytes;
        Self { first, bytes, turns: 0, held: None }
    }
}

impl Lowering<'_> {
    /// If a matmul on cooperative matrices gains by it, expands its weights, and gives its kernel, its grid and where they lie.
    pub(super) fn expanded(
        &mut self,
        weight: Weight,
        own: &gemm::Arguments,
    ) -> Option<(Kernel, [usize; 2], Range<usize>)> {
        let bytes = bytes(own.columns, own.depth);
        let tiles = tiles_for(self.target, own.rows, bytes).filter(|_| bytes <= self.regions.bytes)?;
        let size = self.target.tile_size(&tiles.sizes, self.target.largest_tile, [own.rows, own.columns, 1]);
        let (kernel, tile) = match own.normalises {
            true => {
                (Kernel::NormExpandedGemm, Some(&tiles.normalising).filter(|tile| own.depth <= tile.expanded_span())?)
            }
            false => (Kernel::ExpandedGemm { size }, &tiles.sizes[size]),
        };
        let depth = own.depth.next_multiple_of(tile.expanded_span());
        let held = self.regions.held.replace((self.step, weight, depth));
        let is_new = held != Some((self.step, weight, depth));
        self.regions.turns += usize::from(is_new);
        let region = Matrix::new(self.regions.first + self.regions.turns % 2 * self.regions.bytes, 4, 1, bytes / 4);
        if is_new {
            self.push(Call {
                kernel: Kernel::Expand,
                weight: Some(weight),
                source: Matrix::new(self.plan.arena.bytes, 4, 1, ALIGNMENT / 4),
                target: region,
                side: None,
                arguments: &own.words(),
                grid: [own.columns.div_ceil(EXPANDED_GROUP), depth.div_ceil(EXPANDED_GROUP), 1],
                rows: 0,
            });
            // Ahead of the op's norm too, which is over too soon to hide it.
            if held.is_none_or(|(step, ..)| step != self.step) {
                let first = self.plan.dispatches.partition_point(|dispatch| dispatch.step < self.step);
                self.plan.dispatches[first..].rotate_right(1);
            }
        }
        Some((kernel, tile.grid(own.rows, own.columns), region.window()))
    }
}
