//! Graphs of fused ops over row-major f32 matrices. Models build them and backends run them.
//!
//! A graph covers one or more segments, packed row after row without padding. Its values last for one job; only
//! key-value caches stay on the device from one job to the next.

mod arena;
mod builder;
mod job;
mod op;
mod transducer;
mod weights;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use arena::Arena;
pub(crate) use builder::Builder;
pub(crate) use job::{Capacity, Job, Runner};
use op::Output;
pub(crate) use op::{
    Activation, CacheRows, Excitation, Filter, Filters, LstmColumns, Mask, Norm, Onto, Op, PositionEncoding, Prologue,
    RelativePositions, Stencil, Taps, Value,
};
pub(crate) use transducer::{Choice, Emission, Transducer};
pub(crate) use weights::{CacheId, CacheShape, Dense, DenseId, RowBuffer, TableId, Weights};

/// The most candidates that a head gives for a row.
pub(crate) const MAX_CANDIDATES: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Node {
    pub op: Op,
    pub input: Value,
    pub output: Value,
    /// The part of the model, for reports.
    pub layer: Arc<str>,
}

impl Node {
    pub(crate) fn inputs(&self) -> impl Iterator<Item = Value> {
        let operands = self.op.operands();
        std::iter::once(self.input).chain(operands.second).chain(operands.third)
    }

    /// The input whose storage the output takes over. No later node may use it.
    pub(crate) fn overwrites(&self) -> Option<Value> {
        let operands = self.op.operands();
        match operands.output {
            Output::New => None,
            Output::OverInput => Some(self.input),
            Output::OverSecond => operands.second,
        }
    }
}

/// The nodes from `first_step` on run again, on the values that they have updated in place, for as long as any row of
/// the graph's one output has a positive value in `column`. The result is that output's rows from each round in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Loop {
    pub first_step: usize,
    column: usize,
}

#[derive(Clone, PartialEq)]
struct Shape {
    segments: Arc<[Range<usize>]>,
    columns: usize,
}

#[derive(Clone)]
pub(crate) struct Graph {
    weights: Arc<Weights>,
    shapes: Vec<Shape>,
    pub nodes: Vec<Node>,
    pub inputs: Vec<Value>,
    pub outputs: Vec<Value>,
    /// Inputs with the magnitude that none of their values exceeds.
    pub bounds: Vec<(Value, f32)>,
    pub repeat: Option<Loop>,
}

impl PartialEq for Graph {
    fn eq(&self, other: &Self) -> bool {
        self.names(&other.weights)
            && (&self.shapes, &self.nodes, &self.outputs) == (&other.shapes, &other.nodes, &other.outputs)
            && (&self.bounds, self.repeat) == (&other.bounds, other.repeat)
    }
}

impl Graph {
    pub(crate) fn weights(&self) -> &Weights {
        &self.weights
    }

    /// Whether the graph's ids were issued by these weights.
    pub(crate) fn names(&self, weights: &Arc<Weights>) -> bool {
        Arc::ptr_eq(&self.weights, weights)
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = Value> {
        (0..self.shapes.len()).map(Value)
    }

    /// The rows of each segment. None is empty.
    pub(crate) fn segments(&self, value: Value) -> &[Range<usize>] {
        &self.shapes[value.0].segments
    }

    pub(crate) fn rows(&self, value: Value) -> usize {
        self.segments(value).last().map_or(0, |segment| segment.end)
    }

    pub(crate) fn columns(&self, value: Value) -> usize {
        self.shapes[value.0].columns
    }

    pub(crate) fn len(&self, value: Value) -> usize {
        self.rows(value) * self.columns(value)
    }

    /// The columns of its input that a matmul reads.
    pub(crate) fn columns_read(&self, node: &Node) -> Range<usize> {
        match node.op {
            Op::Linear { first_column, dense, .. } => first_column..first_column + self.weights.dense(dense).inputs,
            _ => 0..self.columns(node.input),
        }
    }

    /// Whether a value only goes from the node that makes it to one other.
    pub(crate) fn is_passed_once(&self, value: Value) -> bool {
        let uses = self.nodes.iter().flat_map(Node::inputs).filter(|&input| input == value);
        !self.inputs.contains(&value) && !self.outputs.contains(&value) && uses.count() == 1
    }

    /// For each value, whether it is not an output and every use of it is as the input of a node that `accepts`.
    pub(crate) fn only_read_by(&self, accepts: impl Fn(&Node) -> bool) -> Vec<bool> {
        let mut only = vec![true; self.shapes.len()];
        for node in &self.nodes {
            only[node.input.0] &= accepts(node);
            node.inputs().skip(1).for_each(|other| only[other.0] = false);
        }
        self.outputs.iter().for_each(|output| only[output.0] = false);
        only
    }

    /// Floating-point operations, counting a multiply and an add as two. A cache's slots are taken to be full.
    pub(crate) fn flops(&self, node: &Node) -> f64 {
        let outputs = self.len(node.output) as f64;
        let multiply_adds = match node.op {
            Op::Linear { dense, .. }
            | Op::Conv { dense, .. }
            | Op::GroupConv { dense, .. }
            | Op::Head { dense, .. } => {
                let dense = self.weights.dense(dense);
                (self.rows(node.output) * dense.outputs) as f64 * dense.inputs as f64
            }
            Op::Conv2d { dense, stencil, .. } => {
                let bins = stencil.frequency.outputs(self.columns(node.input) / stencil.channels);
                let dense = self.weights.dense(dense);
                (self.rows(node.output) * bins * dense.outputs) as f64 * dense.inputs as f64
            }
            Op::BidirectionalLstm { .. } => outputs * (2 * self.columns(node.output)) as f64,
            Op::Gate { .. } | Op::Statistics | Op::MaxPool { .. } => self.len(node.input) as f64,
            Op::Affine { .. } | Op::Embedding { .. } => outputs,
            Op::Depthwise { prologue, filters, .. } => {
                let stem_outputs = if matches!(prologue, Prologue::Stem(_)) { 4 } else { 0 };
                outputs * ((1 + stem_outputs) * filters.stencil.taps()) as f64
            }
            Op::Sinusoids { .. } | Op::LstmCell { .. } | Op::Advance { .. } => outputs,
            Op::Attention { positions, .. } => {
                let pairs: usize = self.segments(node.input).iter().map(|segment| segment.len().pow(2)).sum();
                pairs as f64 * ((2 + usize::from(positions.is_some())) * self.columns(node.output)) as f64
            }
            Op::CachedAttention { cache, .. } => outputs * (2 * self.weights.cache(cache).slot_rows) as f64,
            Op::CachedScores { cache, .. } => outputs * self.weights.cache(cache).head_size as f64,
            Op::Fsmn { filter, .. } => outputs * filter.taps as f64,
            Op::Positions(_) | Op::LayerNorm { .. } | Op::ChannelNorm { .. } | Op::CacheWrite { .. } => 2.0 * outputs,
        };
        2.0 * multiply_adds
    }
}
