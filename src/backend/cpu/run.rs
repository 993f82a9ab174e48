//! Runs a job's steps on one instruction set.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bytemuck::{cast_slice, cast_slice_mut};
use memmap2::MmapMut;

use super::Kernels;
use super::block::{BLOCK, Block};
use super::gemm::Rows;
use super::isa::Isa;
use super::kv_cache::{KvCache, Queries};
use super::layout::{Layout, is_q8_gemm};
use super::linear::Activations;
use super::packing::{Packed, anonymous_memory};
use super::target::Target;
use super::tile::Tile;
use crate::backend::{Backend, CACHE_TOLERANCE, FLOAT_TOLERANCE, INTEGER_TOLERANCE, Progress};
use crate::graph::{Activation, CacheId, Capacity, DenseId, Graph, Job, Op, Weights};
use crate::pool::Pool;

/// Past a few hundred rows the weights' trip from memory is paid for, and larger graphs only spill the caches.
const PACKED_ROWS: usize = 256;
/// Sequences that decode together share each trip of the weights from memory. Past a few, their caches cost more.
const MAX_SLOTS: usize = 8;
const CACHES_BYTES: usize = 512 << 20;

pub(super) struct Cpu<I> {
    isa: I,
    pool: Arc<Pool>,
    weights: Arc<Weights>,
    packed: Packed,
    slots: usize,
    caches: Vec<Mutex<KvCache>>,
    idle_arenas: Mutex<Vec<MmapMut>>,
}

impl<I: Isa> Cpu<I> {
    pub(super) fn new(isa: I, weights: &Arc<Weights>, pool: &Arc<Pool>) -> Result<Self> {
        let packed = Packed::new(weights, I::WEIGHT_OFFSET, pool)?;
        let slots = weights.slots_within(MAX_SLOTS, CACHES_BYTES, usize::MAX);
        let caches = weights.caches().iter().map(|&shape| KvCache::new(shape, slots).map(Mutex::new));
        let caches = caches.collect::<Result<_>>()?;
        Ok(Self {
            isa,
            pool: pool.clone(),
            weights: weights.clone(),
            packed,
            slots,
            caches,
            idle_arenas: Mutex::default(),
        })
    }

    fn execute(&self, job: &Job, progress: &dyn Fn(Progress), step_done: &mut dyn FnMut()) -> Result<Vec<Vec<f32>>> {
        assert!(job.graph.names(&self.weights));
        let _slot = self.pool.claim_slot();
        let kernels = Kernels { isa: self.isa, pool: &self.pool, matrix_unit: None };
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
        let first_decoder_step = first_decoder_step(job.graph);
        let results = job.in_rounds(|steps| {
            for step in steps {
                // It goes by the op and not by its rows, or a segment's text would depend on its batch.
                let matrix_unit = self.isa.matrix_unit().filter(|_| step < first_decoder_step);
                self.step(Kernels { matrix_unit, ..kernels }, job.graph, &layout, step, &mut arena);
                step_done();
            }
            let results = job.results.iter().map(|&value| match &arena[layout.value(value)] {
                bytes if layout.is_quantized(value) => cast_slice(bytes).iter().flat_map(Block::values).collect(),
                bytes => cast_slice(bytes).to_vec(),
            });
            Ok(results.collect())
        })?;
        self.idle_arenas.lock().unwrap().push(arena);
        Ok(results)
    }

    fn step(&self, kernels: Kernels<I>, graph: &Graph, layout: &Layout, step: usize, arena: &mut [u8]) {
        let node = &graph.nodes[step];
        let weights = graph.weights();
        let (segments, inputs, outputs) =
            (graph.segments(node.input), graph.columns(node.input), graph.columns(node.output));
        let readable = |value| if node.overwrites() == Some(value) { 0..0 } else { layout.value(value) };
        let [second, third] = [1, 2].map(|place| node.inputs().nth(place).map_or(0..0, readable));
        let [x, second, third, scratch, output] = arena
            .get_disjoint_mut([readable(node.input), second, third, layout.scratch(step), layout.value(node.output)])
            .expect("the arena plan keeps live values apart");

        let (x, second) = (&*x, cast_slice::<_, f32>(second));
        let left = |scratch| self.left(kernels, x, scratch, is_q8_gemm(graph, node), inputs);
        let matrix = |dense: DenseId| self.packed.matrix(weights, dense.index());
        // A cache holds no invariant that a panic could break.
        let cache = |id: CacheId| self.caches[id.index()].lock().unwrap_or_else(PoisonError::into_inner);
        let target_of_width = |output, width: usize| match layout.is_quantized(node.output) {
            true => Target::Quantize(Tile::new(cast_slice_mut(output), width / BLOCK)),
            false if node.overwrites().is_some() => Target::Add(Tile::new(cast_slice_mut(output), width)),
            false => Target::Store(Tile::new(cast_slice_mut(output), width)),
        };
        let target = |output| target_of_width(output, outputs);
        let rows_of = |segment: &Range<usize>| segment.start * outputs..segment.end * outputs;
        match node.op {
            Op::Positions(encoding) => kernels.positions(cast_slice(x), segments, encoding, weights, target(output)),
            Op::Sinusoids { rates } => kernels.sinusoids(cast_slice(x), weights.table(rates), target(output)),
            Op::Embedding { dense, .. } => kernels.embedding(cast_slice(x), weights.dense(dense), target(output)),
            Op::Linear { norm: Some(norm), dense, activation, .. } => {
                let is_integer = is_q8_gemm(graph, node);
                let normalised = match is_integer {
                    true => Target::Quantize(Tile::new(cast_slice_mut(scratch), inputs / BLOCK)),
                    false => Target::Store(Tile::new(cast_slice_mut(scratch), inputs)),
                };
                kernels.layer_norm(
                    cast_slice(x),
                    weights.table(norm.table),
                    norm.epsilon,
                    Activation::None,
                    normalised,
                );
                let left = self.left(kernels, scratch, &mut [], is_integer, inputs);
                kernels.linear(left, matrix(dense), activation, target(output))
            }
            Op::Linear { norm: None, first_column, dense, activation, .. } => {
                kernels.linear(left(scratch).skip_columns(first_column), matrix(dense), activation, target(output))
            }
            Op::Conv { dense, stride, padding, activation, .. } => {
                let (left, mut target) = (left(scratch), target(output));
                for (from, to) in segments.iter().zip(graph.segments(node.output)) {
                    left.skip(from.start).with_padding(self.isa, from.len(), padding, |left| {
                        kernels.linear(left.step_by(stride), matrix(dense), activation, target.take_rows(to.len()));
                    });
                }
            }
            Op::GroupConv { dense, kernel, groups, activation } => {
                assert!(!is_q8_gemm(graph, node), "a grouped convolution has float weights");
                for segment in segments {
                    let rows = &mut cast_slice_mut(output)[rows_of(segment)];
                    kernels.group_conv(rows, matrix(dense), kernel, groups, activation);
                }
            }
            Op::Conv2d { dense, stencil, activation, onto } => {
                let mut bins = target_of_width(output, outputs / stencil.frequency.outputs(inputs / stencil.channels));
                bins.take_columns(onto.map_or(0, |onto| onto.channel));
                let target = bins.take_columns(weights.dense(dense).outputs);
                kernels.conv2d(left(scratch), segments, stencil, matrix(dense), activation, target);
            }
            Op::Depthwise { prologue, filters, activation } => {
                let segments = [segments, graph.segments(node.output)];
                kernels.depthwise(cast_slice(x), segments, weights, (prologue, filters, activation), target(output));
            }
            Op::Affine { table, activation } => {
                kernels.affine(cast_slice(x), weights.table(table), activation, target(output));
            }
            Op::Gate { excitation, onto } => {
                let mut gated = Tile::new(cast_slice_mut(output), outputs);
                gated.take_columns(onto.channel);
                let (table, gated) = (weights.table(excitation.table), gated.take_columns(excitation.outputs));
                kernels.gate(cast_slice(x), segments, table, excitation.hidden, gated);
            }
            Op::Statistics => kernels.statistics(cast_slice(x), segments, target(output)),
            Op::MaxPool { size, of_magnitudes } => {
                kernels.max_pool(cast_slice(x), segments, size, of_magnitudes, target(output));
            }
            Op::BidirectionalLstm { recurrent } => {
                kernels.bidirectional_lstm(cast_slice(x), segments, weights.table(recurrent), target(output));
            }
            Op::LayerNorm { norm, activation } => {
                kernels.layer_norm(cast_slice(x), weights.table(norm.table), norm.epsilon, activation, target(output));
            }
            Op::ChannelNorm { norm, activation } => {
                for segment in segments {
                    let rows = &mut cast_slice_mut(output)[rows_of(segment)];
                    kernels.channel_norm(rows, weights.table(norm.table), norm.epsilon, activation);
                }
            }
            Op::Attention { heads, positions } => {
                let heads = (heads, positions.map(|positions| (second, weights.table(positions.bias))));
                match target(output) {
                    target @ Target::Quantize(_) => {
                        kernels.attention_q8(cast_slice(x), segments, heads, scratch, target)
                    }
                    target => kernels.attention(cast_slice(x), segments, heads, cast_slice_mut(scratch), target),
                }
            }
            Op::CacheWrite { cache: id, .. } => kernels.cache_write(&mut cache(id), cast_slice(output), second),
            Op::CachedAttention { cache: id, keys } => {
                kernels.cached_attention(
                    &cache(id),
                    Queries { x: cast_slice(x), keys, entries: second },
                    target(output),
                );
            }
            Op::CachedScores { cache: id, keys, heads } => {
                let queries = Queries { x: cast_slice(x), keys, entries: second };
                kernels.cached_scores(&cache(id), queries, heads, target(output));
            }
            Op::Fsmn { filter, .. } => {
                kernels.fsmn(cast_slice(x), segments, weights.table(filter.table), filter, target(output));
            }
            Op::Head { dense, candidates, mask } => {
                let masks = mask.map(|mask| (weights.table(mask.classes), second));
                kernels.head(left(scratch), matrix(dense), candidates, masks, cast_slice_mut(output));
            }
            Op::LstmCell { columns, .. } => {
                kernels.lstm_cell(cast_slice(x), inputs / 4, columns, cast_slice_mut(output))
            }
            Op::Advance { transducer, slot, .. } => {
                kernels.advance(cast_slice(x), weights, (transducer, slot), cast_slice(third), cast_slice_mut(output));
            }
        }
    }

    /// A matmul's activations. An integer matmul has scratch exactly when they still need quantising.
    fn left<'a>(
        &self,
        kernels: Kernels<I>,
        x: &'a [u8],
        scratch: &'a mut [u8],
        integer: bool,
        columns: usize,
    ) -> Activations<'a> {
        if !integer {
            return Activations::Floats(Rows { items: cast_slice(x), stride: columns });
        }
        let blocks = if scratch.is_empty() {
            x
        } else {
            kernels.quantize(cast_slice(x), cast_slice_mut(scratch));
            scratch
        };
        Activations::Blocks(Rows { items: cast_slice(blocks), stride: columns / BLOCK })
    }
}

/// From here on a graph works token by token, on too few rows for a matrix unit.
fn first_decoder_step(graph: &Graph) -> usize {
    let decodes = || graph.nodes.iter().any(|node| matches!(node.op, Op::CachedAttention { .. } | Op::LstmCell { .. }));
    graph.repeat.map_or_else(|| if decodes() { 0 } else { graph.nodes.len() }, |repeat| repeat.first_step)
}

impl<I: Isa> Backend for Cpu<I> {
    fn run(&self, job: &Job, progress: &dyn Fn(Progress)) -> Result<Vec<Vec<f32>>> {
        self.execute(job, progress, &mut || {})
    }

    fn profile(&self, job: &Job) -> Result<(Vec<Vec<f32>>, Vec<Duration>)> {
        let mut times = Vec::new();
        let last = std::cell::Cell::new(Instant::now());
        let results = self
            .execute(job, &|_| last.set(Instant::now()), &mut || times.push(last.replace(Instant::now()).elapsed()))?;
        Ok((results, times))
    }

    fn streams(&self) -> usize {
        self.pool.threads()
    }

    fn capacity(&self) -> Capacity {
        Capacity { rows: PACKED_ROWS, value_bytes: usize::MAX, slots: self.slots }
    }

    fn tolerance(&self, graph: &Graph, step: usize) -> f32 {
        let node = &graph.nodes[step];
        let rounds = is_q8_gemm(graph, node) || Layout::plan(graph).is_quantized(node.output);
        match node.op {
            _ if rounds => INTEGER_TOLERANCE,
            Op::CachedAttention { cache, .. } | Op::CachedScores { cache, .. } => {
                if graph.weights().cache(cache).is_coarse { INTEGER_TOLERANCE } else { CACHE_TOLERANCE }
            }
            _ => FLOAT_TOLERANCE,
        }
    }

    fn first_damaged_weight(&self) -> Result<Option<String>> {
        self.packed.first_damaged(&self.weights)
    }
}
