//! Attention in integers, for a result that is quantised anyway.
//!
//! It works on the transpose, with a query in each lane of a panel. The softmax and the rounding of its weights then
//! need no sums across a vector, and each block of weights is rounded against its own largest.

use std::ops::Range;

use bytemuck::Zeroable;
use half::slice::HalfFloatSliceExt;

use super::Kernels;
use super::attention::Positions;
use super::block::{BLOCK, Block, MAGIC, quantize_each};
use super::distances::{DistanceScores, Distances};
use super::gemm::{Line, Rows, gemm_q8};
use super::isa::Isa;
use super::math::{coarse_exp2, exp, transpose};
use super::packing::{PANEL, PanelBlock};
use super::scores::{Keys, Queries, take};
use super::target::{Piece, Target};

/// One head of one segment. Its keys and values have lost their mean, which often dwarfs what tells them apart.
struct Head<'a> {
    /// The segment's rows, from the head's first query column on.
    qkv: Rows<'a, f32>,
    rows: usize,
    size: usize,
    keys: Keys<'a>,
    distances: Option<&'a Distances<'a>>,
    /// Channel after channel, in blocks of rows.
    values: &'a mut [Block],
    /// NaN if a key is not finite, which rounding would hide.
    mean_value: Vec<f32>,
}

impl<I: Isa> Kernels<'_, I> {
    pub(super) fn attention_q8<'a>(
        self,
        qkv: &[f32],
        segments: &[Range<usize>],
        (heads, positions): (usize, Positions<'a>),
        mut scratch: &'a mut [u8],
        mut target: Target,
    ) {
        let (width, size) = (target.columns(), target.columns() / heads);
        let band = if self.pool.available() > heads { PANEL } else { 4 * PANEL };
        let distances = positions.map(|(keys, bias)| {
            let head = |bias| Distances::new::<I>(keys.len() / width, bias, &mut scratch);
            let mut heads = Vec::from_iter(bias.chunks(size).map(head));
            self.pool.each(heads.iter_mut().enumerate(), |(head, distances)| {
                self.isa.run(
                    #[inline(always)]
                    || distances.pack(self.isa, Rows { items: &keys[head * size..], stride: width }),
                )
            });
            heads
        });
        for segment in segments {
            let (rows, mut scratch) = (segment.len(), &mut *scratch);
            let columns = (0..heads).map(|head| Head {
                qkv: Rows { items: &qkv[segment.start * 3 * width + head * size..], stride: 3 * width },
                rows,
                size,
                keys: Keys::new::<I>(rows, size, &mut scratch),
                distances: distances.as_ref().map(|heads| &heads[head]),
                values: take(&mut scratch, size * rows.div_ceil(BLOCK)),
                mean_value: Vec::new(),
            });
            let mut packed: Vec<_> = columns.collect();
            self.pool.each(&mut packed, |head| {
                self.isa.run(
                    #[inline(always)]
                    || head.pack(self.isa),
                )
            });
            let mut pieces = target.take_rows(rows).split(band, size);
            pieces.sort_by_key(|piece| piece.column);
            self.pool.each(pieces, |piece| packed[piece.column / size].attend(self.isa, piece));
        }
    }
}

impl<'a> Head<'a> {
    #[inline(always)]
    fn part(&self, row: usize, part: usize) -> &'a [f32] {
        &self.qkv.items[row * self.qkv.stride + part * self.qkv.stride / 3..][..self.size]
    }

    #[inline(always)]
    fn pack<I: Isa>(&mut self, isa: I) {
        let (mut mean_key, mut mean_value) = (vec![0.0; self.size], vec![0.0; self.size]);
        let share = (self.rows as f32).recip();
        for row in 0..self.rows {
            for (means, part) in [(&mut mean_key, 1), (&mut mean_value, 2)] {
                means.iter_mut().zip(self.part(row, part)).for_each(|(mean, x)| *mean += x * share);
            }
        }
        let (mut channels, blocks) = (vec![[0.0; BLOCK]; self.size], self.rows.div_ceil(BLOCK));
        let (mut key, mut values) = (vec![0.0; self.size], vec![0.0; BLOCK * self.size]);
        for block in 0..blocks {
            for (row, value) in (block * BLOCK..).zip(values.chunks_mut(self.size)) {
                if row < self.rows {
                    subtract(self.part(row, 1), &mean_key, &mut key);
                    self.keys.put(isa, row, &key);
                    subtract(self.part(row, 2), &mean_value, value);
                } else {
                    value.fill(0.0);
                }
            }
            let rows = Rows { items: &values, stride: self.size };
            transpose(isa, rows, [BLOCK, self.size], channels.as_flattened_mut(), BLOCK);
            quantize_each(
                isa,
                &channels,
                #[inline(always)]
                |channel, rounded| self.values[channel * blocks + block] = rounded.for_weights_without_offset(),
            );
        }
        let poison = mean_key.iter().map(|mean| mean * 0.0).chain(self.distances.map(Distances::poison)).sum::<f32>();
        self.mean_value = mean_value.iter().map(|mean| mean + poison).collect();
    }

    fn attend<I: Isa>(&self, isa: I, Piece { row: first, mut target, .. }: Piece) {
        let blocks = self.rows.div_ceil(BLOCK);
        // Weights are never negative, so unsigned ones have a bit more. Beside scores of bytes it gained nothing.
        let max_quant = 127.0 + if let Keys::Words(_) = self.keys { f32::from(I::WEIGHT_OFFSET) } else { 0.0 };
        let (mut queries, mut by_distance) = (Queries::default(), DistanceScores::default());
        let (mut weights, mut peaks) = (vec![PanelBlock::zeroed(); blocks], vec![[0.0; PANEL]; blocks]);
        let (mut sums, mut channels) = (peaks.clone(), vec![[0.0; PANEL]; self.size]);
        let (mut scores, mut results) = ([[0.0; PANEL]; BLOCK], vec![0.0; PANEL * self.size]);
        for row in (0..target.rows()).step_by(PANEL) {
            let count = PANEL.min(target.rows() - row);
            isa.run(
                #[inline(always)]
                || {
                    queries.fill(isa, &self.keys, self.qkv.skip(first + row), [count, self.size], &mut results);
                    let scales = queries.scales;
                    if let Some(distances) = self.distances {
                        let shape = [first + row, count, self.rows];
                        by_distance.fill(isa, distances, (self.qkv, &scales), shape, &mut results);
                    }
                    for block in 0..blocks {
                        let (present, absent) = scores.split_at_mut(BLOCK.min(self.rows - block * BLOCK));
                        self.keys.score(isa, block * BLOCK, &queries, present);
                        if self.distances.is_some() {
                            by_distance.add_to::<I>(block * BLOCK, present);
                        }
                        absent.fill([f32::MIN; PANEL]);
                        (peaks[block], sums[block]) = weigh::<I>(&scores, &scales, max_quant, &mut weights[block]);
                    }
                    let totals = scale_blocks::<I>(&peaks, &sums, &scales, &mut weights);
                    gemm_q8(isa, Rows { items: self.values, stride: blocks }, &weights, &mut channels);
                    self.normalise(isa, &totals, &scales, &mut channels);
                    let channels = Rows { items: channels.as_flattened(), stride: PANEL };
                    transpose(isa, channels, [self.size, PANEL], &mut results, self.size);
                    for (query, result) in results.chunks(self.size).take(count).enumerate() {
                        target.put(isa, row + query, 0, result);
                    }
                },
            );
        }
    }

    /// Divides the weighted sums by their total weights, and gives them their mean back.
    #[inline(always)]
    fn normalise<I: Isa>(&self, isa: I, totals: &Line, scales: &Line, channels: &mut [Line]) {
        let mut inverses = [0.0; PANEL];
        for lane in 0..PANEL {
            // A query that was not finite shows only in its scale.
            inverses[lane] = totals[lane].recip() + 0.0 * scales[lane];
        }
        for (channel, &mean) in channels.iter_mut().zip(&self.mean_value) {
            for (sums, inverses) in channel.chunks_exact_mut(I::LANES).zip(inverses.chunks_exact(I::LANES)) {
                isa.store(isa.fma(isa.load(sums), isa.load(inverses), isa.splat(mean)), sums);
            }
        }
    }
}

#[inline(always)]
fn subtract(values: &[f32], means: &[f32], differences: &mut [f32]) {
    differences.iter_mut().zip(values).zip(means).for_each(|((difference, x), mean)| *difference = x - mean);
}

/// Rounds the softmax's weights for one block of keys, against the block's best. Gives that score and their sum.
#[inline(always)]
fn weigh<I: Isa>(scores: &[Line; BLOCK], scales: &Line, max_quant: f32, weights: &mut PanelBlock) -> (Line, Line) {
    let (peaks, mut sums) = (largest_by_lane(scores), [0; PANEL]);
    for (quads, lines) in weights.quads.iter_mut().zip(scores.as_chunks::<4>().0) {
        *quads = [0; PANEL];
        for (byte, line) in lines.iter().enumerate() {
            for lane in 0..PANEL {
                let weight = coarse_exp2::<I>((line[lane] - peaks[lane]) * (scales[lane] * std::f32::consts::LOG2_E));
                let quant = (I::mul_add(weight, max_quant, MAGIC).to_bits() & 0xFF).cast_signed();
                sums[lane] += quant;
                quads[lane] |= quant << (8 * byte);
            }
        }
    }
    (peaks, sums.map(|sum| sum as f32))
}

/// Scales each block of weights against the best score of all, and gives the total weight.
#[inline(always)]
fn scale_blocks<I: Isa>(peaks: &[Line], sums: &[Line], scales: &Line, weights: &mut [PanelBlock]) -> Line {
    let (best, mut totals) = (largest_by_lane(peaks), [0.0; PANEL]);
    for ((peaks, sums), block) in peaks.iter().zip(sums).zip(weights) {
        let mut factors = [0.0; PANEL];
        for lane in 0..PANEL {
            factors[lane] = exp::<I>((peaks[lane] - best[lane]) * scales[lane]);
            totals[lane] = I::mul_add(factors[lane], sums[lane], totals[lane]);
        }
        block.scales.convert_from_f32_slice(&factors);
    }
    totals
}

#[inline(always)]
fn largest_by_lane(lines: &[Line]) -> Line {
    let mut largest = lines[0];
    for line in lines {
        for lane in 0..PANEL {
            largest[lane] = if line[lane] > largest[lane] { line[lane] } else { largest[lane] };
        }
    }
    largest
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use crate::backend::cpu;
    use crate::backend::verify::Tracer;
    use crate::graph::{Activation, Builder, Job, RelativePositions, Runner, Weights};
    use crate::testing::{POOL, noise, relative_error};
    use crate::weights::{Element, Tensor};

    const WIDTH: usize = 128;

    /// `distances` are the keys of relative positions, if there are any.
    fn attend(
        [qkv, distances]: [&[f32]; 2],
        segments: &[usize],
        runner: impl FnOnce(&Arc<Weights>) -> Box<dyn Runner>,
    ) -> Vec<f32> {
        let identity = Vec::from_iter((0..WIDTH * WIDTH).map(|at| f32::from(at % (WIDTH + 1) == 0)));
        let (mut weights, matrix) = (Weights::default(), Tensor::from_values(Element::Q8, &[WIDTH; 2], &identity));
        let dense = weights.add_dense("identity", vec![matrix], vec![0.0; WIDTH]);
        let bias = weights.add_table("bias", noise(2).take(WIDTH).collect());
        let weights = Arc::new(weights);
        let mut builder = Builder::new(&weights);
        let (mut x, mut inputs) = (builder.input(segments.iter().copied(), 3 * WIDTH), vec![vec![qkv]]);
        if distances.is_empty() {
            x = builder.attention(x, 2);
        } else {
            inputs.push(vec![distances]);
            let keys = builder.input([distances.len() / WIDTH], WIDTH);
            x = builder.relative_attention(x, 2, RelativePositions { keys, bias });
        }
        let x = builder.linear(x, dense, Activation::None);
        runner(&weights).run(&Job::whole(&builder.finish(&[x]), inputs)).unwrap().remove(0)
    }

    fn on_cpu(set: &str, inputs: [&[f32]; 2], segments: &[usize]) -> Vec<f32> {
        attend(inputs, segments, |weights| Box::new(cpu::load(weights, set, &POOL).unwrap()))
    }

    /// Those that so many rows need. A distance has the same key among any number.
    fn distance_keys(rows: usize) -> Vec<f32> {
        (2000 - rows + 1..2000 + rows).flat_map(|distance| noise(distance as u64).take(WIDTH)).collect()
    }

    /// One channel of the keys has an offset that dwarfs them.
    fn sample(rows: usize, size: f32) -> Vec<f32> {
        let offset = |at: usize| if at % (3 * WIDTH) == WIDTH + 5 { 300.0 } else { 0.0 };
        noise(1).take(rows * 3 * WIDTH).enumerate().map(|(at, x)| size * x + offset(at)).collect()
    }

    #[test]
    fn it_follows_the_reference_and_below_the_longest_segments_even_with_scores_in_the_hundreds() {
        for (rows, size, bound) in
            [(1, 2.5, 0.02), (33, 2.5, 0.02), (500, 2.5, 0.02), (500, 20.0, 0.02), (1030, 2.5, 0.04)]
        {
            let qkv = sample(rows, size);
            for distances in [Vec::new(), distance_keys(rows), distance_keys(rows + 40)] {
                let expected = attend([&qkv, &distances], &[rows], |_| Box::new(Tracer::default()));
                for set in cpu::kernel_sets() {
                    let error = relative_error(&on_cpu(set, [&qkv, &distances], &[rows]), &expected);
                    assert!(
                        error < bound,
                        "{set}, {rows} rows of size {size}, {} keys: {error}",
                        distances.len() / WIDTH
                    );
                }
            }
        }
    }

    #[test]
    fn rounding_hides_no_nan() {
        for set in cpu::kernel_sets() {
            for (rows, part) in [40, 1030].into_iter().flat_map(|rows| (0..3).map(move |part| (rows, part))) {
                let mut spoilt = sample(rows, 2.5);
                spoilt[(3 * 35 + part) * WIDTH + 3] = f32::NAN;
                assert!(
                    on_cpu(set, [&spoilt, &[]], &[rows])[35 * WIDTH + 3].is_nan(),
                    "{set}, {rows} rows, part {part}"
                );
            }
            let mut spoilt = distance_keys(40);
            spoilt[39 * WIDTH + 3] = f32::NAN;
            assert!(on_cpu(set, [&sample(40, 2.5), &spoilt], &[40])[3].is_nan(), "{set}, in a distance's key");
        }
    }

    #[test]
    fn a_segment_gives_the_same_bits_beside_others() {
        let (segments, qkv) = ([1030, 3, 70], sample(1103, 2.5));
        for set in cpu::kernel_sets() {
            for distances in [|_| Vec::new(), distance_keys] {
                let mut rest = &qkv[..];
                let mut own = |rows| rest.split_off(..3 * WIDTH * rows).unwrap();
                let alone = segments.map(|rows| on_cpu(set, [own(rows), &distances(rows)], &[rows]));
                assert!(on_cpu(set, [&qkv, &distances(1030)], &segments) == alone.concat(), "{set}");
            }
        }
    }
}
