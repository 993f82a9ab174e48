//! The ops other than products. Each grid follows its shader's workgroup.

use std::f32::consts::LOG2_E;

use super::{Call, Lowering, activation_code, longest_segment, pieces};
use crate::backend::vulkan::dispatch::{Constants, Matrix};
use crate::backend::vulkan::kernels::{Access, Kernel, PORTABLE_QUERIES, SPANS, coopmat_queries};
use crate::backend::vulkan::store::Weight;
use crate::graph::{Activation, Filter, Graph, Node, Norm, TableId};

/// The rows that a channel norm measures together.
const BLOCK_ROWS: usize = 128;

pub(super) fn measures_bytes(graph: &Graph, node: &Node) -> usize {
    8 * (1 + longest_segment(graph, node.input).div_ceil(BLOCK_ROWS)) * graph.columns(node.input)
}

impl Lowering<'_> {
    pub(super) fn positions(&mut self, node: &Node, scale: f32, rates: TableId) {
        let (source, target) = (self.matrix(node.input), self.matrix(node.output));
        for group in self.segment_groups(node) {
            self.push(Call {
                kernel: Kernel::Positions,
                weight: Some(Weight::Table(rates)),
                source: source.slice(&group.rows),
                target: target.slice(&group.rows),
                side: Some(group.table),
                constants: Constants::default().counts(&[source.columns / 2]).floats(&[scale]),
                grid: [(source.columns / 2).div_ceil(32), group.longest.div_ceil(4), group.count],
                rows: group.rows.len(),
            });
        }
    }

    pub(super) fn layer_norm(&mut self, node: &Node, norm: Norm, activation: Activation) {
        let (source, target) = (self.matrix(node.input), self.matrix(node.output));
        for rows in pieces(source.rows, self.most_rows(&[source])) {
            self.push(Call {
                kernel: Kernel::LayerNorm,
                weight: Some(Weight::Table(norm.table)),
                source: source.slice(&rows),
                target: target.slice(&rows),
                side: None,
                constants: Constants::default()
                    .counts(&[rows.len(), source.columns, activation_code(activation)])
                    .floats(&[norm.epsilon, self.form(node.output).gains()[0]]),
                grid: [rows.len().div_ceil(4), 1, 1],
                rows: rows.len(),
            });
        }
    }

    pub(super) fn channel_norm(&mut self, node: &Node, norm: Norm) {
        const MERGE: usize = 1;
        let measures = self.scratch()..self.scratch() + measures_bytes(self.graph, node);
        for segment in self.graph.segments(node.input) {
            let x = self.matrix(node.input).slice(segment);
            let most = self.most_rows(&[x]).next_multiple_of(BLOCK_ROWS);
            for phase in 0..3 {
                for rows in pieces(x.rows, if phase == MERGE { x.rows } else { most }) {
                    // The merge counts all the rows but touches none.
                    let touched: Matrix = x.slice(&if phase == MERGE { 0..1 } else { rows.clone() });
                    self.push(Call {
                        kernel: Kernel::ChannelNorm,
                        weight: Some(Weight::Table(norm.table)),
                        source: touched,
                        target: touched,
                        side: Some(measures.clone()),
                        constants: Constants::default()
                            .counts(&[rows.len(), x.columns, phase, rows.start / BLOCK_ROWS])
                            .floats(&[norm.epsilon]),
                        grid: [x.columns.div_ceil(64), touched.rows.div_ceil(BLOCK_ROWS), 1],
                        rows: touched.rows,
                    });
                }
            }
        }
    }

    pub(super) fn attention(&mut self, node: &Node, heads: usize) {
        let (source, target) = (self.matrix(node.input), self.matrix(node.output));
        let head_size = target.columns / heads;
        let (kernels, span) = (self.target.kernels, SPANS[usize::from(head_size > SPANS[0])]);
        // Each head must be aligned by itself.
        let (source, target) = (source.in_groups(3 * heads), target.in_groups(heads));
        let is_general = kernels.access(Kernel::Attention { span }, source.access(&target)) == Access::Any;
        let (kernel, span, tile_queries) = match kernels.coopmat {
            Some((fragment, _)) if source.is_narrow() && target.is_narrow() && head_size <= span => {
                (Kernel::CoopAttention { span }, span, coopmat_queries(fragment))
            }
            _ if is_general => (Kernel::Attention { span: SPANS[0] }, SPANS[0], PORTABLE_QUERIES),
            _ => (Kernel::Attention { span }, span, PORTABLE_QUERIES),
        };
        let [query_gain, key_gain, value_gain] = self.form(node.input).gains();
        let score_gain = LOG2_E / (head_size as f32).sqrt() / (query_gain * key_gain);
        let gains = [score_gain, self.form(node.output).gains()[0] / value_gain];
        let most = self.most_rows(&[source, target]).next_multiple_of(tile_queries);
        for group in self.segment_groups(node) {
            // Only a segment that is too much work by itself is divided here.
            for queries in pieces(group.longest, most) {
                self.push(Call {
                    kernel,
                    weight: None,
                    source: source.slice(&group.rows),
                    target: target.slice(&group.rows),
                    side: Some(group.table.clone()),
                    constants: Constants::default().counts(&[heads, head_size, queries.start]).floats(&gains),
                    grid: [queries.len().div_ceil(tile_queries), heads * head_size.div_ceil(span), group.count],
                    rows: group.rows.len() * queries.len() / group.longest,
                });
            }
        }
    }

    pub(super) fn fsmn(&mut self, node: &Node, filter: Filter, adds_to_target: bool) {
        let target = self.matrix(node.output);
        let source = self.matrix(node.input).last_columns(target.columns);
        for group in self.segment_groups(node) {
            self.push(Call {
                kernel: Kernel::Fsmn,
                weight: Some(Weight::Table(filter.table)),
                source: source.slice(&group.rows),
                target: target.slice(&group.rows),
                side: Some(group.table),
                constants: Constants::default()
                    .counts(&[target.columns, filter.taps, filter.lookback, adds_to_target.into()])
                    .floats(&[self.form(node.input).gains()[2].recip()]),
                grid: [target.columns.div_ceil(128), group.longest.div_ceil(16), group.count],
                rows: group.rows.len(),
            });
        }
    }
}
