//! Attention in integers, for long segments whose result is quantised anyway.
//!
//! It works on the transpose, with a query in each lane of a panel. The softmax and the rounding of its weights then
//! need no sums across a vector, and each block of weights is rounded against its own largest.

use std::ops::Range;

use bytemuck::Zeroable;
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::Kernels;
use super::block::{BLOCK, Block, MAGIC};
use super::gemm::{Line, Rows, gemm_q8};
use super::isa::Isa;
use super::math::{coarse_exp2, exp};
use super::packing::{PANEL, PanelBlock};
use super::target::{Piece, Target};

/// From here on, attention in floats is a third of an encoder's time.
const MIN_ROWS: usize = 1024;
const MAX_QUANT: f32 = 127.0;

pub(super) fn suits(segments: &[Range<usize>], target: &Target) -> bool {
    matches!(target, Target::Quantize(_)) && segments.iter().all(|segment| segment.len() >= MIN_ROWS)
}

/// One head of one segment. Its keys and values have lost their mean, which often dwarfs what tells them apart.
struct Head<'a> {
    /// The segment's rows, from the head's first query column on.
    qkv: Rows<'a, f32>,
    rows: usize,
    size: usize,
    keys: &'a mut [Block],
    /// Channel after channel, in blocks of rows.
    values: &'a mut [Block],
    /// NaN if a key is not finite, which rounding would hide.
    mean_value: Vec<f32>,
}

impl<I: Isa> Kernels<'_, I> {
    pub(super) fn attention_q8(
        self,
        qkv: &[f32],
        segments: &[Range<usize>],
        heads: usize,
        scratch: &mut [u8],
        mut target: Target,
    ) {
        let (width, size) = (target.columns(), target.columns() / heads);
        let whole_blocks = scratch.len() / size_of::<Block>() * size_of::<Block>();
        for segment in segments {
            let (rows, mut scratch) = (segment.len(), bytemuck::cast_slice_mut(&mut scratch[..whole_blocks]));
            let mut take = |blocks| scratch.split_off_mut(..blocks).expect("floats would take more");
            let columns = (0..width).step_by(size).map(|column| {
                let qkv = Rows { items: &qkv[segment.start * 3 * width + column..], stride: 3 * width };
                let (keys, values) = (take(rows * size / BLOCK), take(size * rows.div_ceil(BLOCK)));
                Head { qkv, rows, size, keys, values, mean_value: Vec::new() }
            });
            let mut packed: Vec<_> = columns.collect();
            self.pool.each(&mut packed, |head| {
                self.isa.run(
                    #[inline(always)]
                    || head.pack(self.isa),
                )
            });
            let mut pieces = target.take_rows(rows).split(4 * PANEL, size);
            pieces.sort_by_key(|piece| piece.column);
            self.pool.each(pieces, |piece| packed[piece.column / size].attend(self.isa, piece));
        }
    }
}

impl Head<'_> {
    #[inline(always)]
    fn part(&self, row: usize, part: usize) -> &[f32] {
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
        for block in 0..blocks {
            channels.fill([0.0; BLOCK]);
            for row in block * BLOCK..self.rows.min((block + 1) * BLOCK) {
                for (index, means) in mean_key.as_chunks::<BLOCK>().0.iter().enumerate() {
                    let mut key = self.part(row, 1).as_chunks::<BLOCK>().0[index];
                    key.iter_mut().zip(means).for_each(|(key, mean)| *key -= mean);
                    self.keys[row * self.size / BLOCK + index] = Block::quantize(isa, &key);
                }
                for ((channel, value), mean) in channels.iter_mut().zip(self.part(row, 2)).zip(&mean_value) {
                    channel[row % BLOCK] = value - mean;
                }
            }
            for (index, channel) in channels.iter().enumerate() {
                self.values[index * blocks + block] = Block::quantize(isa, channel);
            }
        }
        let poison: f32 = mean_key.iter().map(|mean| mean * 0.0).sum();
        self.mean_value = mean_value.iter().map(|mean| mean + poison).collect();
    }

    fn attend<I: Isa>(&self, isa: I, Piece { row: first, mut target, .. }: Piece) {
        let blocks = self.rows.div_ceil(BLOCK);
        let mut queries = vec![PanelBlock { scales: [f16::ONE; PANEL], ..Zeroable::zeroed() }; self.size / BLOCK];
        let (mut weights, mut peaks) = (vec![PanelBlock::zeroed(); blocks], vec![[0.0; PANEL]; blocks]);
        let (mut sums, mut channels) = (peaks.clone(), vec![[0.0; PANEL]; self.size]);
        let (mut scores, mut result) = ([[0.0; PANEL]; BLOCK], vec![0.0; self.size]);
        for row in (0..target.rows()).step_by(PANEL) {
            let count = PANEL.min(target.rows() - row);
            isa.run(
                #[inline(always)]
                || {
                    let scales = self.pack_queries::<I>(first + row..first + row + count, &mut queries);
                    for block in 0..blocks {
                        let (present, absent) = scores.split_at_mut(BLOCK.min(self.rows - block * BLOCK));
                        let keys = Rows { items: self.keys, stride: queries.len() }.skip(block * BLOCK);
                        gemm_q8(isa, keys, &queries, present);
                        absent.fill([f32::MIN; PANEL]);
                        (peaks[block], sums[block]) = weigh::<I>(&scores, &scales, &mut weights[block]);
                    }
                    let totals = scale_blocks::<I>(&peaks, &sums, &scales, &mut weights);
                    gemm_q8(isa, Rows { items: self.values, stride: blocks }, &weights, &mut channels);
                    for query in 0..count {
                        let inverse = totals[query].recip() + 0.0 * scales[query];
                        for ((result, channel), mean) in result.iter_mut().zip(&channels).zip(&self.mean_value) {
                            *result = I::mul_add(channel[query], inverse, *mean);
                        }
                        target.put(isa, row + query, 0, &result);
                    }
                },
            );
        }
    }

    /// Gives what turns each query's integer scores into nats.
    #[inline(always)]
    fn pack_queries<I: Isa>(&self, rows: Range<usize>, panel: &mut [PanelBlock]) -> Line {
        let mut scales = [1.0; PANEL];
        for (lane, query) in rows.map(|row| self.part(row, 0)).enumerate() {
            // As integers, magnitudes order with NaN on top.
            let peak = f32::from_bits(query.iter().fold(1e-20f32.to_bits(), |peak, x| peak.max(x.abs().to_bits())));
            scales[lane] = peak / MAX_QUANT / (self.size as f32).sqrt();
            for (block, values) in panel.iter_mut().zip(query.as_chunks::<BLOCK>().0) {
                let mut bytes = [0; BLOCK];
                for (byte, &x) in bytes.iter_mut().zip(values) {
                    *byte = I::mul_add(x, MAX_QUANT / peak, MAGIC).to_bits() as u8 ^ I::WEIGHT_OFFSET;
                }
                for (quads, quad) in block.quads.iter_mut().zip(bytes.as_chunks().0) {
                    quads[lane] = i32::from_le_bytes(*quad);
                }
            }
        }
        scales
    }
}

/// Rounds the softmax's weights for one block of keys, against the block's best. Gives that score and their sum.
#[inline(always)]
fn weigh<I: Isa>(scores: &[Line; BLOCK], scales: &Line, weights: &mut PanelBlock) -> (Line, Line) {
    let (peaks, mut sums) = (largest_by_lane(scores), [0; PANEL]);
    for (quads, lines) in weights.quads.iter_mut().zip(scores.as_chunks::<4>().0) {
        *quads = [i32::from_le_bytes([I::WEIGHT_OFFSET; 4]); PANEL];
        for (byte, line) in lines.iter().enumerate() {
            for lane in 0..PANEL {
                let weight = coarse_exp2::<I>((line[lane] - peaks[lane]) * (scales[lane] * std::f32::consts::LOG2_E));
                let quant = (I::mul_add(weight, MAX_QUANT, MAGIC).to_bits() & 0x7F).cast_signed();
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
    use crate::graph::{Activation, Builder, Job, Runner, Weights};
    use crate::testing::{POOL, noise, relative_error};
    use crate::weights::{Element, Tensor};

    const ROWS: usize = 1030;
    const WIDTH: usize = 128;

    fn attend(qkv: &[f32], runner: impl FnOnce(&Arc<Weights>) -> Box<dyn Runner>) -> Vec<f32> {
        let identity = Vec::from_iter((0..WIDTH * WIDTH).map(|at| f32::from(at % (WIDTH + 1) == 0)));
        let (mut weights, matrix) = (Weights::default(), Tensor::from_values(Element::Q8, &[WIDTH; 2], &identity));
        let dense = weights.add_dense("identity", vec![matrix], vec![0.0; WIDTH]);
        let weights = Arc::new(weights);
        let mut builder = Builder::new(&weights);
        let x = builder.input([ROWS], 3 * WIDTH);
        let x = builder.attention(x, 2);
        let x = builder.linear(x, dense, Activation::None);
        runner(&weights).run(&Job::whole(&builder.finish(&[x]), vec![vec![qkv]])).unwrap().remove(0)
    }

    #[test]
    fn it_follows_the_reference_past_an_offset_in_the_keys_and_hides_no_nan() {
        let offset = |at: usize| if at % (3 * WIDTH) == WIDTH + 5 { 300.0 } else { 0.0 };
        let qkv = Vec::from_iter(noise(1).take(ROWS * 3 * WIDTH).enumerate().map(|(at, x)| 2.5 * x + offset(at)));
        let expected = attend(&qkv, |_| Box::new(Tracer::default()));
        for set in cpu::kernel_sets() {
            let on_cpu = |qkv: &[f32]| attend(qkv, |weights| Box::new(cpu::load(weights, set, &POOL).unwrap()));
            let error = relative_error(&on_cpu(&qkv), &expected);
            assert!(error < 0.04, "{set}: {error}");
            for part in 0..3 {
                let mut spoilt = qkv.clone();
                spoilt[(3 * 700 + part) * WIDTH + 3] = f32::NAN;
                assert!(on_cpu(&spoilt)[700 * WIDTH + 3].is_nan(), "{set}: part {part}");
            }
        }
    }
}
