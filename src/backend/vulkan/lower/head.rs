//! The head: logits for some rows at a time, and the best tokens of each row.

use super::gemm::Gemm;
use super::operand::{self, Operand};
use super::{Call, Lowering, Target, pieces};
use crate::backend::vulkan::ALIGNMENT;
use crate::backend::vulkan::kernels::dispatch::Matrix;
use crate::backend::vulkan::kernels::set::Kernel;
use crate::backend::vulkan::kernels::shaders::top_k;
use crate::backend::vulkan::weights::upload::Weight;
use crate::graph::{Activation, DenseId, Graph, Mask, Node};

/// The logits that are made at a time: enough to give every core several tiles.
const LOGITS_BYTES_PER_CORE: usize = 1 << 20;
const LOGITS_BYTES: (usize, usize) = (32 << 20, 128 << 20);
/// Rows are divided into parts until there are this many workgroups.
const FILLING_WORKGROUPS: usize = 1024;
/// The tokens that a workgroup of `shaders/top_k.comp` loads at once, and the parts that it can join.
const PART_TOKENS: usize = 2048;
const MAX_PARTS: usize = 128;

/// The logits, and after them the results of each part of a row if rows are divided.
fn scratch(graph: &Graph, node: &Node, target: &Target, start: usize) -> (Matrix, Matrix, usize) {
    let tokens = graph.weights().dense(node.op.dense().expect("a head")).outputs;
    let (stride, bytes) = (tokens.next_multiple_of(4), target.info.cores * LOGITS_BYTES_PER_CORE);
    let rows =
        graph.rows(node.input).min(1 << (bytes.clamp(LOGITS_BYTES.0, LOGITS_BYTES.1) / (4 * stride)).max(1).ilog2());
    let parts = (FILLING_WORKGROUPS / rows).clamp(1, tokens.div_ceil(PART_TOKENS).min(MAX_PARTS));
    let results = start + (4 * rows * stride).next_multiple_of(ALIGNMENT);
    let logits = Matrix { stride, ..Matrix::new(start, 4, rows, tokens) };
    (logits, Matrix::new(results, 4, rows, 2 * parts * graph.columns(node.output)), parts)
}

pub(super) fn scratch_bytes(graph: &Graph, node: &Node, target: &Target) -> usize {
    scratch(graph, node, target, 0).1.window().end
}

impl Lowering<'_> {
    pub(super) fn head(&mut self, node: &Node, dense: DenseId, candidates: usize, mask: Option<Mask>) {
        let (operand, target) = (self.operand(node), self.matrix(node.output));
        let start = self.scratch() + operand::scratch_bytes(self.graph, node, &self.plan.precisions, self.target);
        let (logits, of_parts, parts) = scratch(self.graph, node, self.target, start);
        for rows in pieces(target.rows, logits.rows.min(self.max_rows(&[operand.matrix, logits]))) {
            let [logits, of_parts] = [logits, of_parts].map(|matrix| matrix.slice(&(0..rows.len())));
            self.gemm(
                Operand { matrix: operand.matrix.slice(&rows), ..operand },
                // The weights' panels are padded too.
                Matrix { columns: logits.stride, ..logits },
                Gemm::plain(dense, Activation::None),
            );
            let forbidden = mask.map(|mask| self.matrix(mask.forbidden).slice(&rows));
            let first_mask = forbidden.map_or(0, |forbidden| forbidden.start % ALIGNMENT / 4);
            let mut reduce = |source, target, [parts, grid_parts]: [usize; 2]| {
                let (tokens, masked) = (logits.columns, mask.is_some());
                self.push(Call {
                    kernel: Kernel::TopK,
                    weight: mask.map(|mask| Weight::Table(mask.classes)),
                    source,
                    target,
                    side: forbidden.map(|forbidden| forbidden.window()),
                    arguments: &top_k::Arguments { tokens, candidates, masked, first_mask, parts }.words(),
                    grid: [rows.len(), grid_parts, 1],
                    rows: 0,
                });
            };
            if parts == 1 {
                reduce(logits, target.slice(&rows), [0, 1]);
            } else {
                reduce(logits, of_parts, [0, parts]);
                reduce(of_parts, target.slice(&rows), [parts, 1]);
            }
        }
    }
}
