//! Norms, filters, gates, pooling and positions. Each grid follows its shader's workgroup.

use super::{Call, Lowering, activation_code, longest_segment, pieces};
use crate::backend::vulkan::kernels::dispatch::Matrix;
use crate::backend::vulkan::kernels::set::{Access, Kernel, NORM_TEAMS};
use crate::backend::vulkan::kernels::shaders::{
    affine, channel_norm, fsmn, gate, layer_norm, max_pool, positions, sinusoids, statistics,
};
use crate::backend::vulkan::weights::upload::Weight;
use crate::graph::{Activation, Excitation, Filter, Graph, Node, Norm, Op, PositionEncoding, TableId};

/// The rows that a channel norm measures together.
const BLOCK_ROWS: usize = 128;
/// With fewer, a filter needs all the threads that it can get.
const FILLING_ROWS_PER_CORE: usize = 16;

pub(super) fn measures_bytes(graph: &Graph, node: &Node) -> usize {
    8 * (1 + longest_segment(graph, node.input).div_ceil(BLOCK_ROWS)) * graph.columns(node.input)
}

impl Lowering<'_> {
    pub(super) fn positions(&mut self, node: &Node, encoding: PositionEncoding) {
        let (table, scale, is_learned) = match encoding {
            PositionEncoding::Sinusoidal { scale, rates } => (rates, scale, false),
            PositionEncoding::Learned(table) => (table, 1.0, true),
        };
        let (source, target) = (self.matrix(node.input), self.matrix(node.output));
        let scale = scale / self.precision(node.input).gains()[0];
        for group in self.segment_groups(node) {
            self.push(Call {
                kernel: Kernel::Positions,
                weight: Some(Weight::Table(table)),
                source: source.slice(&group.rows),
                target: target.slice(&group.rows),
                side: Some(group.table),
                arguments: &positions::Arguments { half_columns: source.columns / 2, is_learned, scale }.words(),
                grid: [(source.columns / 2).div_ceil(32), group.longest.div_ceil(4), group.count],
                rows: group.rows.len(),
            });
        }
    }

    pub(super) fn sinusoids(&mut self, node: &Node, rates: TableId) {
        let (source, target) = (self.matrix(node.input), self.matrix(node.output));
        let (columns, target_gain) = (target.columns, self.precision(node.output).gains()[0]);
        for rows in pieces(source.rows, self.max_rows(&[target])) {
            self.push(Call {
                kernel: Kernel::Sinusoids,
                weight: Some(Weight::Table(rates)),
                source: source.slice(&rows),
                target: target.slice(&rows),
                side: None,
                arguments: &sinusoids::Arguments { rows: rows.len(), columns, target_gain }.words(),
                grid: [columns.div_ceil(128), rows.len().div_ceil(4), 1],
                rows: rows.len(),
            });
        }
    }

    pub(super) fn layer_norm(
        &mut self,
        [source, target]: [Matrix; 2],
        norm: Norm,
        activation: Activation,
        target_gain: f32,
    ) {
        let is_whole_node = matches!(self.graph.nodes[self.step].op, Op::LayerNorm { .. });
        let is_wide = source.columns > NORM_TEAMS[0].columns() && source.access(&target) == Access::Floats;
        let team = NORM_TEAMS[usize::from(is_wide)];
        for rows in pieces(source.rows, self.max_rows(&[source])) {
            self.push(Call {
                kernel: Kernel::LayerNorm { is_wide },
                weight: Some(Weight::Table(norm.table)),
                source: source.slice(&rows),
                target: target.slice(&rows),
                side: None,
                arguments: &layer_norm::Arguments {
                    rows: rows.len(),
                    columns: source.columns,
                    activation: activation_code(activation),
                    epsilon: norm.epsilon,
                    target_gain,
                }
                .words(),
                grid: [rows.len().div_ceil(team.rows()), 1, 1],
                rows: if is_whole_node { rows.len() } else { 0 },
            });
        }
    }

    pub(super) fn channel_norm(&mut self, node: &Node, norm: Norm, activation: Activation) {
        const MERGE: usize = 1;
        let measures = self.scratch()..self.scratch() + measures_bytes(self.graph, node);
        for segment in self.graph.segments(node.input) {
            let x = self.matrix(node.input).slice(segment);
            let max = self.max_rows(&[x]).next_multiple_of(BLOCK_ROWS);
            for phase in 0..3 {
                for rows in pieces(x.rows, if phase == MERGE { x.rows } else { max }) {
                    // The merge counts all the rows but touches none.
                    let touched: Matrix = x.slice(&if phase == MERGE { 0..1 } else { rows.clone() });
                    self.push(Call {
                        kernel: Kernel::ChannelNorm,
                        weight: Some(Weight::Table(norm.table)),
                        source: touched,
                        target: touched,
                        side: Some(measures.clone()),
                        arguments: &channel_norm::Arguments {
                            rows: rows.len(),
                            columns: x.columns,
                            phase,
                            first_block: rows.start / BLOCK_ROWS,
                            activation: activation_code(activation),
                            epsilon: norm.epsilon,
                        }
                        .words(),
                        grid: [x.columns.div_ceil(64), touched.rows.div_ceil(BLOCK_ROWS), 1],
                        rows: touched.rows,
                    });
                }
            }
        }
    }

    pub(super) fn affine(&mut self, node: &Node, table: TableId, activation: Activation) {
        let (source, target) = (self.matrix(node.input), self.matrix(node.output));
        let (source_columns, columns) = (self.graph.weights().table(table).len() / 2, target.columns);
        for rows in pieces(source.rows, self.max_rows(&[source, target])) {
            let activation = activation_code(activation);
            self.push(Call {
                kernel: Kernel::Affine,
                weight: Some(Weight::Table(table)),
                source: source.slice(&rows),
                target: target.slice(&rows),
                side: None,
                arguments: &affine::Arguments { rows: rows.len(), source_columns, columns, activation }.words(),
                grid: [columns.div_ceil(64), rows.len().div_ceil(8), 1],
                rows: rows.len(),
            });
        }
    }

    pub(super) fn gate(&mut self, node: &Node, Excitation { table, hidden, outputs }: Excitation, channel: usize) {
        let source = self.matrix(node.input);
        let target = self.matrix(node.output).with_columns(&(channel..channel + outputs));
        for group in self.segment_groups(node) {
            self.push(Call {
                kernel: Kernel::Gate,
                weight: Some(Weight::Table(table)),
                source: source.slice(&group.rows),
                target: target.slice(&group.rows),
                side: Some(group.table),
                arguments: &gate::Arguments { inputs: source.columns, hidden, outputs }.words(),
                grid: [group.count, 1, 1],
                rows: group.rows.len(),
            });
        }
    }

    pub(super) fn statistics(&mut self, node: &Node) {
        let (source, target) = (self.matrix(node.input), self.matrix(node.output));
        let mut done = 0;
        for group in self.segment_groups(node) {
            self.push(Call {
                kernel: Kernel::Statistics,
                weight: None,
                source: source.slice(&group.rows),
                target: target.slice(&(done..done + group.count)),
                side: Some(group.table),
                arguments: &statistics::Arguments { columns: source.columns }.words(),
                grid: [source.columns.div_ceil(64), group.count, 1],
                rows: group.count,
            });
            done += group.count;
        }
    }

    pub(super) fn max_pool(&mut self, node: &Node, size: usize, of_magnitudes: bool) {
        let (source, target) = (self.matrix(node.input), self.matrix(node.output));
        let mut pairs = self.graph.segments(node.input).iter().zip(self.graph.segments(node.output));
        for group in self.segment_groups(node) {
            let own = Vec::from_iter(pairs.by_ref().take(group.count));
            let rows = own[0].1.start..own[group.count - 1].1.end;
            let entries = own.iter().flat_map(|(from, to)| {
                [[from.start - group.rows.start, from.len()], [to.start - rows.start, to.len()]]
            });
            let table = self.table(&Vec::from_iter(entries.map(|entry| entry.map(|count| count as u32))));
            self.push(Call {
                kernel: Kernel::MaxPool,
                weight: None,
                source: source.slice(&group.rows),
                target: target.slice(&rows),
                side: Some(table),
                arguments: &max_pool::Arguments { columns: source.columns, size, of_magnitudes }.words(),
                grid: [(group.longest / size * source.columns).div_ceil(512), group.count, 1],
                rows: rows.len(),
            });
        }
    }

    pub(super) fn fsmn(&mut self, node: &Node, filter: Filter, adds_to_target: bool) {
        let target = self.matrix(node.output);
        let source = self.matrix(node.input).last_columns(target.columns);
        let (kernels, sizes) = (self.target.kernels, self.target.kernels.fsmn_rows());
        let is_general = kernels.access(Kernel::Fsmn { rows: sizes[0] }, source.access(&target)) == Access::Any;
        let fills = target.rows >= FILLING_ROWS_PER_CORE * self.target.info.cores;
        let is_large = !is_general && self.target.forced_tile.map_or(fills, |size| size == 0);
        let rows = sizes[if is_large { 0 } else { sizes.len() - 1 }];
        for group in self.segment_groups(node) {
            self.push(Call {
                kernel: Kernel::Fsmn { rows },
                weight: Some(Weight::Table(filter.table)),
                source: source.slice(&group.rows),
                target: target.slice(&group.rows),
                side: Some(group.table),
                arguments: &fsmn::Arguments {
                    columns: target.columns,
                    taps: filter.taps,
                    lookback: filter.lookback,
                    adds_to_target,
                    source_gain: self.precision(node.input).gains()[2].recip(),
                }
                .words(),
                grid: [target.columns.div_ceil(128), group.longest.div_ceil(4 * rows), group.count],
                rows: group.rows.len(),
            });
        }
    }
}
