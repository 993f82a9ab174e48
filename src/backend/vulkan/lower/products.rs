//! The ops that are matrix products.

use super::{Call, Lowering, activation_code, longest_segment, pieces};
use crate::backend::vulkan::dispatch::{Constants, Matrix};
use crate::backend::vulkan::kernels::{Access, Kernel, UNALIGNED_TILE, element_code};
use crate::backend::vulkan::narrowing::Form;
use crate::backend::vulkan::panels::Panels;
use crate::backend::vulkan::store::Weight;
use crate::backend::vulkan::{ALIGNMENT, tiles};
use crate::graph::{Activation, DenseId, Graph, Mask, Node, Op};

/// The head makes this many logits at a time, which a large GPU's cache can hold.
const LOGITS_BYTES: usize = 32 << 20;

#[derive(Clone, Copy)]
struct Product {
    dense: DenseId,
    activation: Activation,
    adds_to_target: bool,
    /// What the source has been multiplied by, and what the target is to be.
    source_gain: f32,
    target_gains: [f32; 3],
}

impl Product {
    fn plain(dense: DenseId, activation: Activation) -> Self {
        Self { dense, activation, adds_to_target: false, source_gain: 1.0, target_gains: [1.0; 3] }
    }
}

/// A narrowed copy of the input comes first, then the head's logits.
pub(super) fn scratch_bytes(graph: &Graph, node: &Node, input: Form) -> usize {
    match node.op {
        Op::Linear { .. } => narrowed_bytes(graph, node, input),
        Op::Head { dense, .. } => {
            let logits = logits(graph, node, dense, 0);
            narrowed_bytes(graph, node, input) + logits.rows * logits.row_bytes()
        }
        Op::GroupConv { kernel, .. } => 4 * (longest_segment(graph, node.input) + kernel) * graph.columns(node.input),
        _ => 0,
    }
}

fn narrowed_bytes(graph: &Graph, node: &Node, input: Form) -> usize {
    if matches!(input, Form::Bounded(_)) { (2 * graph.len(node.input)).next_multiple_of(ALIGNMENT) } else { 0 }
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
        let (adds_to_target, target_gains) = (node.overwrites().is_some(), self.form(node.output).gains());
        self.product(
            source,
            self.matrix(node.output),
            Product { dense, activation, adds_to_target, source_gain, target_gains },
        );
    }

    /// A window of rows is consecutive in memory, so overlapping rows of a plain product make the convolution.
    pub(super) fn conv(&mut self, node: &Node, dense: DenseId, kernel: usize, stride: usize, activation: Activation) {
        let (source, target) = (self.matrix(node.input), self.matrix(node.output));
        for (from, to) in self.graph.segments(node.input).iter().zip(self.graph.segments(node.output)) {
            let (columns, stride) = (kernel * source.columns, stride * source.columns);
            let windows = Matrix { rows: to.len(), columns, stride, ..source.slice(from) };
            self.product(windows, target.slice(to), Product::plain(dense, activation));
        }
    }

    pub(super) fn group_conv(&mut self, node: &Node, dense: DenseId, kernel: usize, groups: usize) {
        for segment in self.graph.segments(node.input) {
            let x = self.matrix(node.input).slice(segment).in_groups(groups);
            let padded = Matrix::new(self.scratch(), 4, x.rows + kernel - 1, x.columns);
            let padded = Matrix { groups, group_stride: padded.rows * x.columns, ..padded };
            self.copy(x, padded, kernel / 2, 1.0);
            let windows = Matrix { rows: x.rows, columns: kernel * x.columns, ..padded };
            self.product(windows, x, Product { adds_to_target: true, ..Product::plain(dense, Activation::Gelu) });
        }
    }

    pub(super) fn head(&mut self, node: &Node, dense: DenseId, candidates: usize, mask: Option<Mask>) {
        let ((source, source_gain), target) = (self.operand(node), self.matrix(node.output));
        let start = self.scratch() + narrowed_bytes(self.graph, node, self.form(node.input));
        let logits = logits(self.graph, node, dense, start);
        for rows in pieces(source.rows, logits.rows.min(self.most_rows(&[source, logits]))) {
            let logits = logits.slice(&(0..rows.len()));
            self.product(
                source.slice(&rows),
                // The weights' panels are padded too.
                Matrix { columns: logits.stride, ..logits },
                Product { source_gain, ..Product::plain(dense, Activation::None) },
            );
            let forbidden = mask.map(|mask| self.matrix(mask.forbidden).slice(&rows));
            let first_mask = forbidden.map_or(0, |forbidden| forbidden.start % ALIGNMENT / 4);
            self.push(Call {
                kernel: Kernel::BestTokens,
                weight: mask.map(|mask| Weight::Table(mask.classes)),
                source: logits,
                target: target.slice(&rows),
                side: forbidden.map(|forbidden| forbidden.window()),
                constants: Constants::default().counts(&[
                    logits.columns,
                    candidates,
                    mask.is_some().into(),
                    first_mask,
                ]),
                grid: [rows.len(), 1, 1],
                rows: 0,
            });
        }
    }

    /// The node's input, as halves if it has a bound, and the gain that it then carries.
    fn operand(&mut self, node: &Node) -> (Matrix, f32) {
        let (source, form) = (self.matrix(node.input), self.form(node.input));
        let Form::Bounded(gain) = form else { return (source, form.gains()[0]) };
        let narrow = Matrix::new(self.scratch(), 2, source.rows, source.columns);
        for rows in pieces(source.rows, self.most_rows(&[source])) {
            self.copy(source.slice(&rows), narrow.slice(&rows), 0, gain);
        }
        (narrow, gain)
    }

    fn copy(&mut self, source: Matrix, target: Matrix, rows_before: usize, gain: f32) {
        self.push(Call {
            kernel: Kernel::Copy,
            weight: None,
            source,
            target,
            side: None,
            constants: Constants::default()
                .counts(&[source.rows, source.columns, rows_before, target.rows])
                .floats(&[gain]),
            grid: [source.columns.div_ceil(128), target.rows.div_ceil(4), source.groups],
            rows: 0,
        });
    }

    fn product(&mut self, source: Matrix, target: Matrix, product: Product) {
        let kernels = self.target.kernels;
        let panels = Panels::of(self.graph.weights().dense(product.dense), self.target.store.tier);
        let access = source.access(&target);
        let coopmat = kernels.coopmat.as_ref().filter(|_| access == Access::Halves);
        let tiles = coopmat.map_or(&kernels.portable_tiles, |(_, tiles)| tiles);
        for rows in pieces(target.rows, self.most_rows(&[source, target])) {
            let best = || tiles::choose(tiles, self.target.info.cores, rows.len(), target.columns, target.groups);
            let size =
                if access == Access::Any { UNALIGNED_TILE } else { self.target.forced_tile.unwrap_or_else(best) };
            let [across, down] = tiles[size].grid(rows.len(), target.columns);
            let constants = Constants::default()
                .counts(&[
                    rows.len(),
                    target.columns,
                    source.columns,
                    element_code(panels.element),
                    panels.panel_lines(),
                ])
                .counts(&[activation_code(product.activation), product.adds_to_target.into(), source.group_stride])
                .floats(&[product.source_gain.recip()])
                .floats(&product.target_gains);
            self.push(Call {
                kernel: match coopmat {
                    Some(_) => Kernel::CoopProduct { size, element: panels.element },
                    None => Kernel::Product { size },
                },
                weight: Some(Weight::Dense(product.dense)),
                source: source.slice(&rows),
                target: target.slice(&rows),
                side: None,
                constants,
                grid: [across, down, target.groups],
                rows: rows.len(),
            });
        }
    }
}
