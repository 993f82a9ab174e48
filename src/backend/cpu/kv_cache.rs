//! Key-value caches, and attention over them for the few queries of a decoder's step. This is bound by memory traffic.

use std::ops::Range;

use anyhow::{Context, Result};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use memmap2::MmapMut;

use super::Kernels;
use super::block::MAGIC;
use super::isa::{Isa, MAX_VECTOR};
use super::math::{exponentiate, largest};
use super::target::{Piece, Target};
use crate::graph::{CacheRows, CacheShape};

/// Rows ahead to prefetch. The hardware's own prefetcher stops at each page.
const LOOKAHEAD: usize = 32;
/// The head of every published model. With its size known, a row takes half the instructions.
const USUAL_HEAD: usize = 64;

/// Each head's keys lie together, row after row, and so do its values. Rows cost no memory until they are written.
pub(super) struct KvCache {
    shape: CacheShape,
    rows: usize,
    quants: MmapMut,
    scales: MmapMut,
}

/// One head's keys, or its values.
struct Plane<'a, Q> {
    quants: &'a [Q],
    scales: &'a [f32],
}

/// What a cache holds its values as.
trait Quant: Pod + Into<f32> + Send + Sync {
    const MAX_QUANT: f32;

    fn from_low_bits(bits: u32) -> Self;
}

impl Quant for i8 {
    const MAX_QUANT: f32 = Self::MAX as f32;

    #[inline(always)]
    fn from_low_bits(bits: u32) -> Self {
        bits as Self
    }
}

impl Quant for i16 {
    const MAX_QUANT: f32 = Self::MAX as f32;

    #[inline(always)]
    fn from_low_bits(bits: u32) -> Self {
        bits as Self
    }
}

/// The queries of a step, and the cache rows that each attends to.
#[derive(Clone, Copy)]
pub(super) struct Queries<'a> {
    pub x: &'a [f32],
    pub keys: CacheRows,
    pub entries: &'a [f32],
}

impl KvCache {
    pub(super) fn new(shape: CacheShape, slots: usize) -> Result<Self> {
        let rows = shape.rows(slots);
        let map = |bytes| MmapMut::map_anon(2 * shape.heads * rows * bytes).context("not enough memory for the cache");
        let quant_bytes = if shape.is_coarse { size_of::<i8>() } else { size_of::<i16>() };
        Ok(Self { shape, rows, quants: map(shape.head_size * quant_bytes)?, scales: map(size_of::<f32>())? })
    }

    fn plane<Q: Quant>(&self, index: usize) -> Plane<'_, Q> {
        let size = self.rows * self.shape.head_size;
        Plane {
            quants: &cast_slice(&self.quants)[index * size..][..size],
            scales: &cast_slice(&self.scales)[index * self.rows..][..self.rows],
        }
    }
}

impl<I: Isa> Kernels<'_, I> {
    pub(super) fn cache_write(self, cache: &mut KvCache, x: &[f32], places: &[f32]) {
        let write = if cache.shape.is_coarse { Self::write::<i8> } else { Self::write::<i16> };
        write(self, cache, x, places);
    }

    pub(super) fn cached_attention(self, cache: &KvCache, queries: Queries, target: Target) {
        let attend = if cache.shape.is_coarse { Self::attend::<i8> } else { Self::attend::<i16> };
        attend(self, cache, queries, target);
    }

    pub(super) fn cached_scores(self, cache: &KvCache, queries: Queries, heads: u32, target: Target) {
        let score = if cache.shape.is_coarse { Self::score::<i8> } else { Self::score::<i16> };
        score(self, cache, queries, heads, target);
    }

    fn write<Q: Quant>(self, cache: &mut KvCache, x: &[f32], places: &[f32]) {
        let (size, stride) = (cache.shape.head_size, x.len() / places.len());
        let x = &x[stride - 2 * cache.shape.width()..];
        let quants = cast_slice_mut::<_, Q>(&mut cache.quants).chunks_mut(cache.rows * size);
        let planes = quants.zip(cast_slice_mut::<_, f32>(&mut cache.scales).chunks_mut(cache.rows));
        self.pool.each(planes.enumerate(), |(plane, (quants, scales))| {
            self.isa.run(
                #[inline(always)]
                || {
                    for (row, &place) in places.iter().enumerate() {
                        let (vector, place) = (&x[row * stride + plane * size..][..size], place as usize);
                        scales[place] = quantize::<I, Q>(vector, &mut quants[place * size..][..size]);
                    }
                },
            );
        });
    }

    fn attend<Q: Quant>(self, cache: &KvCache, queries: Queries, target: Target) {
        let CacheShape { heads, head_size, .. } = cache.shape;
        let scale = (head_size as f32).sqrt().recip();
        self.by_head(queries, target, head_size, |query, rows, Piece { column, mut target, .. }| {
            let head = column / head_size;
            let (mut weights, mut sums) = (vec![0.0; rows.len()], [0.0; CacheShape::MAX_HEAD]);
            self.isa.run(
                #[inline(always)]
                || {
                    let (keys, values) = (cache.plane::<Q>(head), cache.plane::<Q>(heads + head));
                    keys.dot(self.isa, &query[column..][..head_size], rows, &mut weights, &values);
                    let top = largest(self.isa, &weights);
                    let inverse = exponentiate(self.isa, &mut weights, top, scale).recip();
                    let sums = &mut sums[..head_size];
                    // The sums stay in registers, in as few passes over the rows as their width allows.
                    let done = values.add_up::<I, USUAL_HEAD>(rows, &weights, sums, 0..head_size);
                    values.add_up::<I, 8>(rows, &weights, sums, done..head_size);
                    sums.iter_mut().for_each(|sum| *sum *= inverse);
                    target.put(self.isa, 0, 0, sums);
                },
            );
        });
    }

    fn score<Q: Quant>(self, cache: &KvCache, queries: Queries, heads: u32, target: Target) {
        let CacheShape { head_size, slot_rows, .. } = cache.shape;
        let heads: Vec<usize> = (0..cache.shape.heads).filter(|head| heads >> head & 1 == 1).collect();
        self.by_head(queries, target, slot_rows, |query, rows, Piece { column, mut target, .. }| {
            let (head, mut scores) = (heads[column / slot_rows], vec![0.0; slot_rows]);
            self.isa.run(
                #[inline(always)]
                || {
                    let keys = cache.plane::<Q>(head);
                    keys.dot(self.isa, &query[head * head_size..][..head_size], rows, &mut scores, &keys);
                    scores.iter_mut().for_each(|score| *score /= (head_size as f32).sqrt());
                    target.put(self.isa, 0, 0, &scores);
                },
            );
        });
    }

    /// Calls `task` for each query and head, which has `columns` of the target.
    fn by_head(self, queries: Queries, target: Target, columns: usize, task: impl Fn(&[f32], &[usize], Piece) + Sync) {
        let count = target.rows();
        let entries = queries.entries.chunks(queries.entries.len() / count);
        let rows: Vec<Vec<usize>> = entries.map(|entry| queries.keys.resolve(entry).collect()).collect();
        let mut pieces = target.split(1, columns);
        // Neighbouring queries often read the same rows, which then stay in the processor's cache.
        pieces.sort_by_key(|piece| piece.column);
        self.pool
            .each(pieces, |piece| task(&queries.x[piece.row * (queries.x.len() / count)..], &rows[piece.row], piece));
    }
}

/// Gives the scale, which is not finite if a value is not.
#[inline(always)]
fn quantize<I: Isa, Q: Quant>(values: &[f32], quants: &mut [Q]) -> f32 {
    // As integers, magnitudes order with NaN on top.
    let peak = values.iter().fold(1e-20f32.to_bits(), |peak, value| peak.max(value.abs().to_bits()));
    let scale = f32::from_bits(peak) / Q::MAX_QUANT;
    let inverse = scale.recip();
    for (quant, &value) in quants.iter_mut().zip(values) {
        *quant = Q::from_low_bits(I::mul_add(value, inverse, MAGIC).to_bits());
    }
    scale
}

impl<Q: Quant> Plane<'_, Q> {
    #[inline(always)]
    fn prefetch<I: Isa>(&self, isa: I, row: usize, size: usize) {
        for line in cast_slice::<_, u8>(&self.quants[row * size..][..size]).chunks(64) {
            isa.prefetch(&line[0]);
        }
    }

    /// Meanwhile fetches the same rows of `next`, since two streams come from memory faster than one.
    #[inline(always)]
    fn dot<I: Isa>(&self, isa: I, query: &[f32], rows: &[usize], scores: &mut [f32], next: &Self) {
        match <[f32; USUAL_HEAD]>::try_from(query) {
            Ok(query) => self.dot_rows(isa, &query, rows, scores, next),
            Err(_) => self.dot_rows(isa, query, rows, scores, next),
        }
    }

    #[inline(always)]
    fn dot_rows<I: Isa>(&self, isa: I, query: &[f32], rows: &[usize], scores: &mut [f32], next: &Self) {
        let (size, whole) = (query.len(), query.len() / I::LANES * I::LANES);
        for (index, (score, &row)) in scores.iter_mut().zip(rows).enumerate() {
            self.prefetch(isa, *rows.get(index + LOOKAHEAD).unwrap_or(&row), size);
            next.prefetch(isa, row, size);
            let (key, mut sums) = (&self.quants[row * size..][..size], isa.splat(0.0));
            // In the instruction set's own terms: left to itself, the compiler makes vectors of two.
            for (query, key) in query.chunks_exact(I::LANES).zip(key.chunks_exact(I::LANES)) {
                let mut wide = [0.0; MAX_VECTOR];
                wide.iter_mut().zip(key).for_each(|(wide, &key)| *wide = key.into());
                sums = isa.fma(isa.load(query), isa.load(&wide), sums);
            }
            let mut total = isa.sum(sums);
            for column in whole..size {
                total += query[column] * key[column].into();
            }
            *score = total * self.scales[row];
        }
    }

    /// Fills as many whole runs of `WIDTH` among the `columns` of `sums` as there are, and says where they end.
    #[inline(always)]
    fn add_up<I: Isa, const WIDTH: usize>(
        &self,
        rows: &[usize],
        weights: &[f32],
        sums: &mut [f32],
        columns: Range<usize>,
    ) -> usize {
        let (size, mut column) = (sums.len(), columns.start);
        for run in sums[columns].as_chunks_mut::<WIDTH>().0 {
            let mut totals = [0.0; WIDTH];
            for (&row, weight) in rows.iter().zip(weights) {
                let (weight, values) = (weight * self.scales[row], &self.quants[row * size + column..][..WIDTH]);
                for lane in 0..WIDTH {
                    totals[lane] = I::mul_add(weight, values[lane].into(), totals[lane]);
                }
            }
            *run = totals;
            column += WIDTH;
        }
        column
    }
}
