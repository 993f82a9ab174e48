//! How a graph's values lie in the CPU's arena.

use std::ops::Range;

use super::attention;
use super::block::{BLOCK, Block};
use crate::graph::{Arena, Graph, Node, Op, Value};
use crate::weights::Element;

pub(super) struct Layout<'a> {
    graph: &'a Graph,
    arena: Arena,
    /// The values that only integer matmuls read, and that their producers therefore quantise as they go.
    quantized: Vec<bool>,
}

pub(super) fn is_q8_gemm(graph: &Graph, node: &Node) -> bool {
    node.op.dense().is_some_and(|dense| graph.weights().dense(dense).element == Element::Q8)
}

fn block_bytes(graph: &Graph, value: Value) -> usize {
    graph.len(value) / BLOCK * size_of::<Block>()
}

fn value_bytes(graph: &Graph, quantized: &[bool], value: Value) -> usize {
    if quantized[value.index()] { block_bytes(graph, value) } else { graph.len(value) * size_of::<f32>() }
}

fn scratch_bytes(graph: &Graph, quantized: &[bool], node: &Node) -> usize {
    match node.op {
        Op::Attention { heads, positions } => {
            let (width, distances) = (graph.columns(node.output), positions.map_or(0, |own| graph.rows(own.keys)));
            attention::scratch_bytes(graph.segments(node.input), width, heads)
                + attention::position_scratch_bytes(distances, width, heads)
        }
        _ if is_q8_gemm(graph, node) && !quantized[node.input.index()] => block_bytes(graph, node.input),
        Op::Linear { norm: Some(_), .. } => graph.len(node.input) * size_of::<f32>(),
        _ => 0,
    }
}

impl<'a> Layout<'a> {
    pub(super) fn plan(graph: &'a Graph) -> Self {
        let mut quantized =
            graph.only_read_by(|node| is_q8_gemm(graph, node) && !matches!(node.op, Op::Linear { norm: Some(_), .. }));
        graph.inputs.iter().for_each(|input| quantized[input.index()] = false);
        for node in &graph.nodes {
            let unit = match node.op {
                Op::Attention { heads, .. } => BLOCK * heads,
                Op::CachedAttention { cache, .. } => BLOCK * graph.weights().cache(cache).heads,
                Op::CachedScores { heads, .. } => BLOCK * heads.count_ones() as usize,
                Op::Conv2d { stencil, .. } => {
                    BLOCK * stencil.frequency.outputs(graph.columns(node.input) / stencil.channels)
                }
                Op::BidirectionalLstm { .. } => 2 * BLOCK,
                _ => BLOCK,
            };
            quantized[node.output.index()] &=
                node.overwrites().is_none() && graph.columns(node.output).is_multiple_of(unit);
        }
        let arena = Arena::plan(
            graph,
            |value| value_bytes(graph, &quantized, value),
            |node| scratch_bytes(graph, &quantized, node),
        );
        Self { graph, arena, quantized }
    }

    pub(super) fn bytes(&self) -> usize {
        self.arena.bytes
    }

    pub(super) fn is_quantized(&self, value: Value) -> bool {
        self.quantized[value.index()]
    }

    pub(super) fn value(&self, value: Value) -> Range<usize> {
        let start = self.arena.value(value);
        start..start + value_bytes(self.graph, &self.quantized, value)
    }

    pub(super) fn scratch(&self, step: usize) -> Range<usize> {
        let start = self.arena.scratch(step);
        start..start + scratch_bytes(self.graph, &self.quantized, &self.graph.nodes[step])
    }
}
