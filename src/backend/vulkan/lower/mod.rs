//! Turns a job's nodes into dispatches, each within the device's limits and a budget of work.

mod attention;
mod conv2d;
mod depthwise;
mod embedding;
mod expanded;
mod gemm;
mod head;
mod operand;
mod positions;
pub(super) mod precision;
mod recurrent;
mod rowwise;

use std::ops::Range;

use anyhow::{Result, ensure};

use super::kernels::dispatch::{Dispatch, MAX_ARGUMENTS, Matrix};
use super::kernels::set::{Kernel, Kernels};
use super::kernels::tiles::{self, FlatTiles, SIZES, Tile};
use super::weights::upload::{DeviceWeights, Weight};
use super::{ALIGNMENT, DeviceInfo};
use crate::error::{mention, message};
use crate::graph::{Activation, Arena, Graph, Job, Node, Op, Value};
use gemm::Gemm;
use precision::{Precision, precisions};

/// Moving an element through memory takes about as long as this many operations.
const WORK_PER_ELEMENT: f64 = 100.0;
/// Pieces of a matrix hold whole tiles where they can.
const WHOLE_TILES: usize = 128;
/// With fewer, `shaders/gemv.comp` is faster.
const MIN_FLAT_ROWS: usize = 3;

/// What a job is lowered for.
pub(super) struct Target<'a> {
    pub info: &'a DeviceInfo,
    pub kernels: &'a Kernels,
    pub weights: &'a DeviceWeights,
    /// The most work for one dispatch.
    pub budget: f64,
    /// The self-test tries each size of tile on the same shapes.
    pub forced_tile: Option<usize>,
    /// Larger tiles than this size measured slower.
    pub largest_tile: usize,
}

impl Target<'_> {
    /// For a matmul's rows, columns and groups.
    fn tile_size(&self, tiles: &[Tile; SIZES], largest: usize, shape: [usize; 3]) -> usize {
        self.forced_tile.unwrap_or_else(|| tiles::choose(tiles, largest, self.info.cores, shape))
    }

    /// The flat tiles, if a matmul on cooperative matrices is best on them. A shallow one leaves most of them idle.
    fn flat_tiles(&self, rows: usize, depth: usize) -> Option<&FlatTiles> {
        let tiles = self.kernels.coopmat.as_ref()?.flat.as_ref()?;
        let max_rows = if 2 * depth > tiles.normalising.span() { tiles.normalising.rows } else { operand::FEW_ROWS };
        let is_chosen = self.forced_tile.is_none_or(|size| size >= SIZES - 2);
        (is_chosen && (MIN_FLAT_ROWS..=max_rows).contains(&rows)).then_some(tiles)
    }
}

/// The arena holds the graph's values, any expanded weights, and after them the tables of segments.
pub(crate) struct Plan {
    pub precisions: Vec<Precision>,
    pub arena: Arena,
    /// Each segment's first row and length. A table starts on a multiple of the alignment, and none is there twice.
    pub tables: Vec<[u32; 2]>,
    pub dispatches: Vec<Dispatch>,
}

impl Plan {
    pub fn bytes(&self) -> usize {
        self.arena.bytes + size_of_val(&self.tables[..])
    }
}

pub(super) fn lower(job: &Job, target: &Target) -> Result<Plan> {
    let graph = job.graph;
    let precisions = match target.kernels.coopmat {
        Some(_) => precisions(graph, &target.weights.magnitudes),
        None => vec![Precision::F32; graph.values().count()],
    };
    let value_bytes = |value: Value| graph.len(value) * precisions[value.index()].element_bytes();
    let scratch_bytes = |node: &Node| match node.op {
        Op::ChannelNorm { .. } => rowwise::measures_bytes(graph, node),
        Op::Linear { .. } => operand::scratch_bytes(graph, node, &precisions, target),
        Op::Head { .. } => {
            operand::scratch_bytes(graph, node, &precisions, target) + head::scratch_bytes(graph, node, target)
        }
        Op::Attention { heads, positions: Some(_) } => positions::scratch_bytes(graph, node, heads, target),
        _ => gemm::padding_bytes(graph, node),
    };
    let mut arena = Arena::plan(graph, value_bytes, scratch_bytes);
    let regions = expanded::Regions::new(graph, target, &mut arena);
    // The first table is empty, and stands in for the bindings that a kernel does not use.
    let plan = Plan { precisions, arena, tables: vec![[0; 2]; ALIGNMENT / 8], dispatches: Vec::new() };
    let mut lowering = Lowering { graph, target, plan, regions, tables: Vec::new(), step: 0, work_per_row: 0.0 };
    job.steps.clone().for_each(|step| lowering.node(step));

    let limits = &target.info.limits;
    for dispatch in &lowering.plan.dispatches {
        ensure!(
            dispatch.windows.iter().all(|window| window.len() <= limits.binding_bytes)
                && dispatch.grid.iter().all(|&size| size <= limits.grid),
            message![
                format!("a segment is too long for this device's {}", graph.nodes[dispatch.step].op.name()),
                ": shorten the segments with ",
                mention("max_segment_ms")
            ]
        );
    }
    Ok(lowering.plan)
}

struct Lowering<'a> {
    graph: &'a Graph,
    target: &'a Target<'a>,
    plan: Plan,
    regions: expanded::Regions,
    /// Where each table lies in the plan's.
    tables: Vec<Range<usize>>,
    step: usize,
    work_per_row: f64,
}

/// A dispatch as an op asks for it.
struct Call<'a> {
    kernel: Kernel,
    weight: Option<Weight>,
    source: Matrix,
    target: Matrix,
    side: Option<Range<usize>>,
    /// Those after the two views.
    arguments: &'a [u32],
    grid: [usize; 3],
    /// How many of the node's output rows this is worth.
    rows: usize,
}

impl Lowering<'_> {
    fn node(&mut self, step: usize) {
        let (graph, node) = (self.graph, &self.graph.nodes[step]);
        self.step = step;
        self.work_per_row =
            (graph.flops(node) + WORK_PER_ELEMENT * graph.len(node.output) as f64) / graph.rows(node.output) as f64;
        match node.op {
            Op::Linear { dense, activation, .. } => self.linear(node, Gemm::plain(dense, activation)),
            Op::Conv { dense, kernel, stride, padding, activation } => {
                self.conv(node, Gemm::plain(dense, activation), kernel, stride, padding)
            }
            Op::GroupConv { dense, kernel, groups, activation } => {
                self.group_conv(node, Gemm::plain(dense, activation), kernel, groups)
            }
            Op::Conv2d { dense, stencil, activation, onto } => {
                self.conv2d(node, Gemm::plain(dense, activation), stencil, onto)
            }
            Op::Affine { table, activation } => self.affine(node, table, activation),
            Op::Gate { excitation, onto } => self.gate(node, excitation, onto.channel),
            Op::Statistics => self.statistics(node),
            Op::MaxPool { size, of_magnitudes } => self.max_pool(node, size, of_magnitudes),
            Op::BidirectionalLstm { recurrent } => self.bidirectional_lstm(node, recurrent),
            Op::Head { dense, candidates, mask } => self.head(node, dense, candidates, mask),
            Op::Positions(encoding) => self.positions(node, encoding),
            Op::LayerNorm { norm, activation } => {
                let gain = self.precision(node.output).gains()[0];
                self.layer_norm([self.matrix(node.input), self.matrix(node.output)], norm, activation, gain)
            }
            Op::ChannelNorm { norm, activation } => self.channel_norm(node, norm, activation),
            Op::Attention { heads, positions } => self.attention(node, heads, positions),
            Op::Sinusoids { rates } => self.sinusoids(node, rates),
            Op::Embedding { dense, .. } => self.embedding(node, dense),
            Op::Depthwise { prologue, filters, activation } => self.depthwise(node, prologue, filters, activation),
            Op::LstmCell { columns, .. } => self.lstm_cell(node, columns),
            Op::Advance { transducer, encoded, slot, .. } => self.advance(node, transducer, encoded, slot),
            Op::CacheWrite { cache, rows } => self.cache_write(node, cache, rows),
            Op::CachedAttention { cache, keys } => self.cached_attention(node, cache, keys, 0),
            Op::CachedScores { cache, keys, heads } => self.cached_attention(node, cache, keys, heads),
            Op::Fsmn { filter, residual } => self.fsmn(node, filter, residual.is_some()),
        }
    }

    fn precision(&self, value: Value) -> Precision {
        self.plan.precisions[value.index()]
    }

    fn matrix(&self, value: Value) -> Matrix {
        let (rows, columns) = (self.graph.rows(value), self.graph.columns(value));
        Matrix::new(self.plan.arena.value(value), self.precision(value).element_bytes(), rows, columns)
    }

    fn scratch(&self) -> usize {
        self.plan.arena.scratch(self.step)
    }

    /// The most rows of these matrices that one dispatch may take.
    fn max_rows(&self, matrices: &[Matrix]) -> usize {
        let limits = &self.target.info.limits;
        let bindable = matrices.iter().map(|matrix| {
            let one_row = matrix.slice(&(0..1)).window().len() + 2 * ALIGNMENT;
            limits.binding_bytes.saturating_sub(one_row) / matrix.row_bytes() + 1
        });
        let affordable = ((self.target.budget / self.work_per_row) as usize).max(WHOLE_TILES);
        let max = bindable.fold(affordable.min(limits.grid), usize::min);
        if max < WHOLE_TILES { max } else { max / WHOLE_TILES * WHOLE_TILES }
    }

    /// Divides whole segments among dispatches. Gives each one's rows, its segments and their table.
    fn segment_groups(&mut self, node: &Node) -> Vec<SegmentGroup> {
        self.segment_groups_within(node, |_| true)
    }

    /// A group of several segments must also pass `fits`.
    fn segment_groups_within(&mut self, node: &Node, fits: impl Fn(&[Range<usize>]) -> bool) -> Vec<SegmentGroup> {
        let max = self.max_rows(&[self.matrix(node.input), self.matrix(node.output)]);
        let mut rest = self.graph.segments(node.input);
        let mut groups = Vec::new();
        while let Some(first) = rest.first().map(|segment| segment.start) {
            let (own, mut count);
            count = rest.partition_point(|segment| segment.end - first <= max).max(1);
            while count > 1 && !fits(&rest[..count]) {
                count = count * 3 / 4;
            }
            (own, rest) = rest.split_at(count);
            let table: Vec<_> =
                own.iter().map(|segment| [(segment.start - first) as u32, segment.len() as u32]).collect();
            groups.push(SegmentGroup {
                rows: first..own[own.len() - 1].end,
                count: own.len(),
                longest: own.iter().map(Range::len).fold(0, usize::max),
                table: self.table(&table),
            });
        }
        groups
    }

    fn table(&mut self, table: &[[u32; 2]]) -> Range<usize> {
        let all = &mut self.plan.tables;
        let entries = self.tables.iter().find(|known| all[(*known).clone()] == *table).cloned().unwrap_or_else(|| {
            let start = all.len().next_multiple_of(ALIGNMENT / 8);
            all.resize(start, [0; 2]);
            all.extend(table);
            start..all.len()
        });
        if !self.tables.contains(&entries) {
            self.tables.push(entries.clone());
        }
        self.plan.arena.bytes + 8 * entries.start..self.plan.arena.bytes + 8 * entries.end
    }

    fn push(
        &mut self,
        Call { kernel, weight, source, target, side, arguments: own, grid, rows }: Call,
    ) -> &mut Dispatch {
        let mut arguments = [0; MAX_ARGUMENTS];
        let words = source.view().into_iter().chain(target.view()).chain(own.iter().copied());
        words.enumerate().for_each(|(index, word)| arguments[index] = word);
        let unused = self.plan.arena.bytes..self.plan.arena.bytes + ALIGNMENT;
        self.plan.dispatches.push(Dispatch {
            kernel,
            access: self.target.kernels.access(kernel, source.access(&target)),
            weight,
            second_weight: None,
            windows: [source.window(), target.window(), side.unwrap_or(unused.clone()), unused],
            arguments,
            grid,
            step: self.step,
            work: rows as f64 * self.work_per_row,
        });
        self.plan.dispatches.last_mut().expect("just pushed")
    }
}

struct SegmentGroup {
    rows: Range<usize>,
    count: usize,
    longest: usize,
    table: Range<usize>,
}

fn pieces(rows: usize, max: usize) -> impl Iterator<Item = Range<usize>> {
    (0..rows).step_by(max).map(move |start| start..rows.min(start + max))
}

fn longest_segment(graph: &Graph, value: Value) -> usize {
    graph.segments(value).iter().map(Range::len).fold(0, usize::max)
}

/// The code of `shaders/values.glsl`.
fn activation_code(activation: Activation) -> usize {
    match activation {
        Activation::None => 0,
        Activation::Relu => 1,
        Activation::Gelu => 2,
        Activation::Silu => 3,
        Activation::LeakyRelu => 4,
    }
}
