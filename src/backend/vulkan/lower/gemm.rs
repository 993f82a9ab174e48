//! The ops that are matrix products.

use super::precision::Precision;
use super::{Call, Lowering, activation_code, longest_segment, pieces};
use crate::backend::vulkan::ALIGNMENT;
use crate::backend::vulkan::kernels::dispatch::Matrix;
use crate::backend::vulkan::kernels::set::{Access, GEMV_TILE, Kernel, TOP_K_THREADS, UNALIGNED_TILE, element_code};
use crate::backend::vulkan::kernels::shaders::{copy, gemm, top_k};
use crate::backend::vulkan::kernels::tiles;
use crate::backend::vulkan::weights::packing::PackedLayout;
use crate::backend::vulkan::weights::upload::Weight;
use crate::graph::{Activation, DenseId, Graph, Mask, Node, Op};
use crate::weights::Element;

/// Up to this many rows, a tile would be mostly empty.
const GEMV_ROWS: usize = 8;
/// The head makes this many logits at a time, which a large GPU's cache can hold.
const LOGITS_BYTES: usize = 32 << 20;

#[derive(Clone, Copy)]
pub(super) struct Gemm {
    dense: DenseId,
    activation: Activation,
    adds_to_target: bool,
    /// What the source has been multiplied by, and what the target is to be.
    source_gain: f32,
    target_gains: [f32; 3],
}

impl Gemm {
    pub(super) fn plain(dense: DenseId, activation: Activation) -> Self {
        Self { dense, activation, adds_to_target: false, source_gain: 1.0, target_gains: [1.0; 3] }
    }
}

/// An f16 copy of the input comes first, then the head's logits.
pub(super) fn scratch_bytes(graph: &Graph, node: &Node, input: Precision) -> usize {
    match node.op {
        Op::Linear { .. } => f16_copy_bytes(graph, node, input),
        Op::Head { dense, .. } => {
            let logits = logits(graph, node, dense, 0);
            f16_copy_bytes(graph, node, input) + logits.rows * logits.row_bytes()
        }
        Op::GroupConv { kernel, .. } => 4 * (longest_segment(graph, node.input) + kernel) * graph.columns(node.input),
        Op::Conv { padding: padding @ 1.., .. } => {
            4 * (longest_segment(graph, node.input) + 2 * padding) * graph.columns(node.input)
        }
        _ => 0,
    }
}

fn f16_copy_bytes(graph: &Graph, node: &Node, input: Precision) -> usize {
    if matches!(input, Precision::Bounded(_)) { (2 * graph.len(node.input)).next_multiple_of(ALIGNMENT) } else { 0 }
}

fn logits(graph: &Graph, node: &Node, dense: DenseId, start: usize) -> Matrix {
    let tokens = graph.weights().dense(dense).outputs;
    let stride = tokens.next_multiple_of(4);
    let rows = 1 << (LOGITS_BYTES / (4 * stride)).max(1).ilog2();
    Matrix { stride, ..Matrix::new(start, 4, graph.rows(node.input).min(rows), tokens) }
}

impl Lowering<'_> {
    pub(super) fn linear(&mut self, node: &Node, dense: DenseId, activation: Activation) {
        let (source, source_gain) = self.operand(node);
        let (adds_to_target, target_gains) = (node.overwrites().is_some(), self.precision(node.output).gains());
        self.gemm(
            source,
            self.matrix(node.output),
            Gemm { dense, activation, adds_to_target, source_gain, target_gains },
        );
    }

    /// A window of rows is consecutive in memory, so overlapping rows of a plain GEMM make the convolution.
    pub(super) fn conv(&mut self, node: &Node, gemm: Gemm, kernel: usize, stride: usize, padding: usize) {
        let (source, target) = (self.matrix(node.input), self.matrix(node.output));
        for (from, to) in self.graph.segments(node.input).iter().zip(self.graph.segments(node.output)) {
            let mut x = source.slice(from);
            if padding > 0 {
                let padded = Matrix::new(self.scratch(), 4, x.rows + 2 * padding, x.columns);
                self.copy(x, padded, padding, 1.0);
                x = padded;
            }
            let windows = Matrix { rows: to.len(), columns: kernel * x.columns, stride: stride * x.columns, ..x };
            self.gemm(windows, target.slice(to), gemm);
        }
    }

    pub(super) fn group_conv(&mut self, node: &Node, gemm: Gemm, kernel: usize, groups: usize) {
        for segment in self.graph.segments(node.input) {
            let x = self.matrix(node.input).slice(segment).in_groups(groups);
            let padded = Matrix::new(self.scratch(), 4, x.rows + kernel - 1, x.columns);
            let padded = Matrix { groups, group_stride: padded.rows * x.columns, ..padded };
            self.copy(x, padded, kernel / 2, 1.0);
            let windows = Matrix { rows: x.rows, columns: kernel * x.columns, ..padded };
            self.gemm(windows, x, Gemm { adds_to_target: true, ..gemm });
        }
    }

    pub(super) fn head(&mut self, node: &Node, dense: DenseId, candidates: usize, mask: Option<Mask>) {
        let ((source, source_gain), target) = (self.operand(node), self.matrix(node.output));
        let start = self.scratch() + f16_copy_bytes(self.graph, node, self.precision(node.input));
        let logits = logits(self.graph, node, dense, start);
        for rows in pieces(source.rows, logits.rows.min(self.most_rows(&[source, logits]))) {
            let logits = logits.slice(&(0..rows.len()));
            self.gemm(
                source.slice(&rows),
                // The weights' panels are padded too.
                Matrix { columns: logits.stride, ..logits },
                Gemm { source_gain, ..Gemm::plain(dense, Activation::None) },
            );
            let forbidden = mask.map(|mask| self.matrix(mask.forbidden).slice(&rows));
            let first_mask = forbidden.map_or(0, |forbidden| forbidden.start % ALIGNMENT / 4);
            self.push(Call {
                kernel: Kernel::TopK { most: TOP_K_THREADS[usize::from(source.rows <= GEMV_ROWS)] },
                weight: mask.map(|mask| Weight::Table(mask.classes)),
                source: logits,
                target: target.slice(&rows),
                side: forbidden.map(|forbidden| forbidden.window()),
                arguments: &top_k::Arguments { tokens: logits.columns, candidates, masked: mask.is_some(), first_mask }
                    .words(),
                grid: [rows.len(), 1, 1],
                rows: 0,
            });
        }
    }

    /// The node's input, as f16 if it has a bound and fills a tile, and the gain that it then carries.
    fn operand(&mut self, node: &Node) -> (Matrix, f32) {
        let (source, precision) = (self.matrix(node.input), self.precision(node.input));
        let (Precision::Bounded(gain), true) = (precision, source.rows > GEMV_ROWS) else {
            return (source, precision.gains()[0]);
        };
        let halves = Matrix::new(self.scratch(), 2, source.rows, source.columns);
        for rows in pieces(source.rows, self.most_rows(&[source])) {
            self.copy(source.slice(&rows), halves.slice(&rows), 0, gain);
        }
        (halves, gain)
    }

    fn copy(&mut self, source: Matrix, target: Matrix, rows_before: usize, gain: f32) {
        self.push(Call {
            kernel: Kernel::Copy,
            weight: None,
            source,
            target,
            side: None,
            arguments: &copy::Arguments {
                rows: source.rows,
                columns: source.columns,
                rows_before,
                padded_rows: target.rows,
                target_gain: gain,
            }
            .words(),
            grid: [source.columns.div_ceil(128), target.rows.div_ceil(4), source.groups],
            rows: 0,
        });
    }

    fn gemm(&mut self, source: Matrix, target: Matrix, gemm: Gemm) {
        let layout = PackedLayout::of(self.graph.weights().dense(gemm.dense), self.target.weights.tier);
        let part_outputs = self.target.weights.part_outputs(&layout);
        let [query_gain, key_gain, value_gain] = gemm.target_gains;
        let is_uniform = target.groups == 1 && query_gain == key_gain && key_gain == value_gain;
        assert!(is_uniform || target.groups * target.columns <= part_outputs, "only a plain matrix can have parts");
        for (part, columns) in pieces(target.columns, part_outputs).enumerate() {
            for rows in pieces(target.rows, self.most_rows(&[source, target])) {
                let (source, target) = (source.slice(&rows), target.slice(&rows).with_columns(&columns));
                let (kernel, [across, down]) = self.gemm_kernel(&source, &target, layout.element);
                let arguments = gemm::Arguments {
                    rows: target.rows,
                    columns: target.columns,
                    depth: source.columns,
                    element: element_code(layout.element),
                    panel_size: layout.panel_lines(),
                    activation: activation_code(gemm.activation),
                    adds_to_target: gemm.adds_to_target,
                    group_stride: source.group_stride,
                    source_gain: gemm.source_gain.recip(),
                    query_gain,
                    key_gain,
                    value_gain,
                };
                self.push(Call {
                    kernel,
                    weight: Some(Weight::Dense { id: gemm.dense, part }),
                    source,
                    target,
                    side: None,
                    arguments: &arguments.words(),
                    grid: [across, down, target.groups],
                    rows: target.rows,
                });
            }
        }
    }

    /// The kernel for a shape, and its grid.
    fn gemm_kernel(&self, source: &Matrix, target: &Matrix, element: Element) -> (Kernel, [usize; 2]) {
        let (kernels, access) = (self.target.kernels, source.access(target));
        if target.rows <= GEMV_ROWS && access != Access::Any && target.groups == 1 {
            return (
                Kernel::Gemv { element },
                [target.columns.div_ceil(GEMV_TILE[1]), target.rows.div_ceil(GEMV_TILE[0])],
            );
        }
        let coopmat = kernels.coopmat.as_ref().filter(|_| access == Access::Halves);
        let tiles = coopmat.map_or(&kernels.portable_tiles, |(_, tiles)| tiles);
        let best = || tiles::choose(tiles, self.target.info.cores, target.rows, target.columns, target.groups);
        let size = if access == Access::Any { UNALIGNED_TILE } else { self.target.forced_tile.unwrap_or_else(best) };
        let kernel = if coopmat.is_some() { Kernel::CoopGemm { size, element } } else { Kernel::Gemm { size } };
        (kernel, tiles[size].grid(target.rows, target.columns))
    }
}
