//! Runs a job's steps on one instruction set.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bytemuck::{cast_slice, cast_slice_mut};
use memmap2::MmapMut;

use super::block::{BLOCK, Block};
use super::isa::Isa;
use super::layout::{Layout, is_integer_product};
use super::linear::Left;
use super::pack::{Packed, anonymous_memory};
use super::product::Rows;
use super::target::Target;
use super::tile::Tile;
use super::{Kernels, Pool};
use crate::backend::{Backend, Capacity, FLOAT_TOLERANCE, Job, Progress};
use crate::graph::{Graph, Op, Weights};

/// Past a few hundred rows the weights' trip from memory is paid for, and larger graphs only spill the caches.
const PACKED_ROWS: usize = 256;
/// Eight bits cost about 1% of a row, and a few times that where one activation dwarfs its block.
const INTEGER_TOLERANCE: f32 = 5e-2;

pub(super) struct Cpu<I> {
    isa: I,
    pool: Arc<Pool>,
    weights: Arc<Weights>,
    packed: Packed,
    idle_arenas: Mutex<Vec<MmapMut>>,
}

impl<I: Isa> Cpu<I> {
    pub(super) fn new(isa: I, weights: &Arc<Weights>, pool: &Arc<Pool>) -> Result<Self> {
        let packed = Packed::new(weights, I::WEIGHT_OFFSET, pool)?;
        Ok(Self { isa, pool: pool.clone(), weights: weights.clone(), packed, idle_arenas: Mutex::default() })
    }

    fn execute(&self, job: &Job, progress: &dyn Fn(Progress), step_done: &mut dyn FnMut()) -> Result<Vec<Vec<f32>>> {
        assert!(job.graph.names(&self.weights));
        let _seat = self.pool.seat();
        let kernels = Kernels { isa: self.isa, pool: &self.pool };
        progress(Progress::Allocating);
        let layout = Layout::plan(job.graph);
        let idle = self.idle_arenas.lock().unwrap().pop().filter(|arena| arena.len() >= layout.bytes());
        // Rounded up so that a slightly longer segment fits too; pages cost nothing until they are used.
        let fresh = || anonymous_memory(layout.bytes().next_power_of_two()).context("not enough memory for the graph");
        let mut arena = idle.map_or_else(fresh, Ok)?;
        progress(Progress::Allocated);

        for (value, pieces) in &job.feeds {
            let mut bytes = &mut arena[layout.value(*value)];
            if layout.is_quantized(*value) {
                kernels.quantize(&pieces.concat(), cast_slice_mut(bytes));
                continue;
            }
            for piece in pieces {
                bytes
                    .split_off_mut(..size_of_val(*piece))
                    .expect("a feed fits its value")
                    .copy_from_slice(cast_slice(piece));
            }
            assert!(bytes.is_empty(), "a feed fills its value");
        }
        progress(Progress::Computing);
        for step in job.steps.clone() {
            self.step(kernels, job.graph, &layout, step, &mut arena);
            step_done();
        }
        let results = job.results.iter().map(|&value| match &arena[layout.value(value)] {
            bytes if layout.is_quantized(value) => cast_slice(bytes).iter().flat_map(Block::values).collect(),
            bytes => cast_slice(bytes).to_vec(),
        });
        let results = results.collect();
        self.idle_arenas.lock().unwrap().push(arena);
        Ok(results)
    }

    fn step(&self, kernels: Kernels<I>, graph: &Graph, layout: &Layout, step: usize, arena: &mut [u8]) {
        let node = &graph.nodes[step];
        let weights = graph.weights();
        let (segments, inputs, outputs) =
            (graph.segments(node.input), graph.columns(node.input), graph.columns(node.output));
        let readable = |value| if node.overwrites() == Some(value) { 0..0 } else { layout.value(value) };
        let second = node.inputs().nth(1).map_or(0..0, readable);
        let [x, second, scratch, output] = arena
            .get_disjoint_mut([readable(node.input), second, layout.scratch(step), layout.value(node.output)])
            .expect("the arena plan keeps live values apart");

        if node.overwrites() == Some(node.input) {
            for segment in segments {
                let rows = &mut cast_slice_mut(output)[segment.start * outputs..segment.end * outputs];
                match node.op {
                    Op::ChannelNorm { norm } => kernels.channel_norm(rows, weights.table(norm.table), norm.epsilon),
                    Op::GroupConv { dense, kernel, groups } => {
                        assert!(!is_integer_product(graph, node), "a grouped convolution has float weights");
                        kernels.group_conv(rows, self.packed.matrix(weights, dense.index()), kernel, groups);
                    }
                    _ => unreachable!("only those ops work in place"),
                }
            }
            return;
        }

        let (x, scratch) = (&*x, scratch);
        let left = |scratch| self.left(kernels, x, scratch, is_integer_product(graph, node), inputs);
        if let Op::Head { dense, candidates, mask } = node.op {
            let masks = mask.map(|mask| (weights.table(mask.classes), cast_slice(second)));
            let matrix = self.packed.matrix(weights, dense.index());
            return kernels.head(left(scratch), matrix, candidates, masks, cast_slice_mut(output));
        }
        let mut target = if layout.is_quantized(node.output) {
            Target::Quantize(Tile::new(cast_slice_mut(output), outputs / BLOCK))
        } else if node.overwrites().is_some() {
            Target::Add(Tile::new(cast_slice_mut(output), outputs))
        } else {
            Target::Store(Tile::new(cast_slice_mut(output), outputs))
        };
        match node.op {
            Op::Positions { scale, rates } => {
                kernels.positions(cast_slice(x), segments, scale, weights.table(rates), target)
            }
            Op::Linear { dense, activation, .. } => {
                kernels.linear(left(scratch), self.packed.matrix(weights, dense.index()), activation, target);
            }
            Op::Conv { dense, stride, activation, .. } => {
                let (left, matrix) = (left(scratch), self.packed.matrix(weights, dense.index()));
                for (from, to) in segments.iter().zip(graph.segments(node.output)) {
                    kernels.linear(
                        left.skip(from.start).step_by(stride),
                        matrix,
                        activation,
                        target.take_rows(to.len()),
                    );
                }
            }
            Op::LayerNorm { norm, activation } => {
                kernels.layer_norm(cast_slice(x), weights.table(norm.table), norm.epsilon, activation, target);
            }
            Op::Attention { heads } => {
                kernels.attention(cast_slice(x), segments, heads, cast_slice_mut(scratch), target)
            }
            Op::Fsmn { filter, .. } => {
                kernels.fsmn(cast_slice(x), segments, weights.table(filter.table), filter, target)
            }
            Op::ChannelNorm { .. } | Op::GroupConv { .. } | Op::Head { .. } => unreachable!("handled above"),
        }
    }

    /// A product's activations. An integer product has scratch exactly when they still need quantising.
    fn left<'a>(
        &self,
        kernels: Kernels<I>,
        x: &'a [u8],
        scratch: &'a mut [u8],
        integer: bool,
        columns: usize,
    ) -> Left<'a> {
        if !integer {
            return Left::Floats(Rows { items: cast_slice(x), stride: columns });
        }
        let blocks = if scratch.is_empty() {
            x
        } else {
            kernels.quantize(cast_slice(x), cast_slice_mut(scratch));
            scratch
        };
        Left::Blocks(Rows { items: cast_slice(blocks), stride: columns / BLOCK })
    }
}

impl<I: Isa> Backend for Cpu<I> {
    fn run(&self, job: &Job, progress: &dyn Fn(Progress)) -> Result<Vec<Vec<f32>>> {
        self.execute(job, progress, &mut || {})
    }

    fn profile(&self, job: &Job) -> Result<Vec<Duration>> {
        let mut times = Vec::new();
        let last = std::cell::Cell::new(Instant::now());
        self.execute(job, &|_| last.set(Instant::now()), &mut || times.push(last.replace(Instant::now()).elapsed()))?;
        Ok(times)
    }

    fn lanes(&self) -> usize {
        self.pool.threads()
    }

    fn capacity(&self) -> Capacity {
        Capacity { rows: PACKED_ROWS, value_bytes: usize::MAX }
    }

    fn tolerance(&self, graph: &Graph, step: usize) -> f32 {
        let node = &graph.nodes[step];
        let rounds = is_integer_product(graph, node) || Layout::plan(graph).is_quantized(node.output);
        if rounds { INTEGER_TOLERANCE } else { FLOAT_TOLERANCE }
    }

    fn first_damaged_weight(&self) -> Result<Option<String>> {
        self.packed.first_damaged(&self.weights)
    }
}
