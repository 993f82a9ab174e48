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
use crate::backend::vulkan::kernels::tiles::EXPANDED_GROUP;
use crate::backend::vulkan::weights::upload::Weight;
use crate::graph::{Arena, Graph, Node};

/// Fewer do not repay the expanding.
const MIN_ROWS: usize = 1024;
/// The same in the self-test, whose graphs are small. Those of fewer rows reach the other large tile.
const SAMPLE_ROWS: usize = 128;
/// Larger weights would not stay in the device's cache.
const MAX_BYTES: usize = 32 << 20;

pub(super) struct Regions {
    first: usize,
    bytes: usize,
    turns: usize,
    /// The step and the weight that were expanded last.
    held: Option<(usize, Weight)>,
}

/// With room for the step that a matmul fetches after its last.
fn bytes(columns: usize, depth: usize) -> usize {
    2 * EXPANDED_GROUP.pow(2) * (columns.div_ceil(EXPANDED_GROUP) * depth.div_ceil(EXPANDED_GROUP) + 1)
}

/// The grid for a shape, if its weights are worth expanding.
fn grid(target: &Target, [rows, columns]: [usize; 2]) -> Option<[usize; 2]> {
    let tile = target.kernels.coopmat.as_ref()?.expanded.as_ref()?;
    let grid = tile.grid(rows, columns);
    // A core needs two workgroups to hide their waits.
    let fills = rows >= MIN_ROWS && 2 * columns > tile.columns && 2 * grid[0] * grid[1] >= 3 * target.info.cores;
    target.forced_tile.map_or(fills, |size| size == 0 && rows >= SAMPLE_ROWS).then_some(grid)
}

impl Regions {
    /// Adds them to the arena.
    pub fn new(graph: &Graph, target: &Target, arena: &mut Arena) -> Self {
        let wanted = |node: &Node| {
            let dense = graph.weights().dense(node.op.dense()?);
            let rows = graph.rows(node.output).max(graph.len(node.output) / dense.outputs);
            grid(target, [rows, dense.outputs]).map(|_| bytes(dense.outputs, dense.inputs))
        };
        let limit = MAX_BYTES.min(target.info.limits.binding_bytes);
        let bytes = graph.nodes.iter().filter_map(wanted).filter(|&bytes| bytes <= limit).fold(0, usize::max);
        let first = arena.bytes;
        arena.bytes += 2 * bytes;
        Self { first, bytes, turns: 0, held: None }
    }
}

impl Lowering<'_> {
    /// If a matmul of halves gains by it, expands its weights, and gives its grid and where they lie.
    pub(super) fn expanded(&mut self, weight: Weight, own: &gemm::Arguments) -> Option<([usize; 2], Range<usize>)> {
        let bytes = bytes(own.columns, own.depth);
        let grid = grid(self.target, [own.rows, own.columns]).filter(|_| bytes <= self.regions.bytes)?;
        let is_new = self.regions.held.replace((self.step, weight)) != Some((self.step, weight));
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
                grid: [own.columns.div_ceil(EXPANDED_GROUP), own.depth.div_ceil(EXPANDED_GROUP), 1],
                rows: 0,
            });
        }
        Some((grid, region.window()))
    }
}
