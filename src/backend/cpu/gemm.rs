//! GEMM microkernels: some rows of activations times one panel of weights, accumulated in registers.

use half::f16;

use super::block::{BLOCK, Block, MAGIC};
use super::isa::Isa;
use super::packing::{PANEL, PanelBlock};

/// One value for each output of a panel.
pub(super) type Line = [f32; PANEL];

/// Rows to pass at a time: a multiple of every register tile's height, whose results stay in the first-level cache.
pub(super) const STRIP: usize = 24;
const CACHE_LINE: usize = 64;

/// Rows that start `stride` items apart. They may overlap, as a convolution's windows do.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a, T> {
    pub items: &'a [T],
    pub stride: usize,
}

impl<'a, T> Rows<'a, T> {
    #[inline(always)]
    pub(super) fn skip(self, rows: usize) -> Self {
        Self { items: &self.items[rows * self.stride..], ..self }
    }

    #[inline(always)]
    pub(super) fn first<const ROWS: usize>(self, length: usize) -> [&'a [T]; ROWS] {
        let mut rows = [&self.items[..length]; ROWS];
        for (index, row) in rows.iter_mut().enumerate() {
            *row = &self.items[index * self.stride..][..length];
        }
        rows
    }
}

/// Bytes that a later matmul will read from main memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Upcoming<'a>(pub &'a [u8]);

impl Upcoming<'_> {
    #[inline(always)]
    fn fetch_lines<I: Isa, const LINES: usize>(&mut self, isa: I) {
        if let Some(bytes) = self.0.split_off(..LINES * CACHE_LINE) {
            (0..LINES).for_each(|line| isa.prefetch(&bytes[line * CACHE_LINE]));
        }
    }

    pub(super) fn fetch_all<I: Isa>(self, isa: I) {
        self.0.iter().step_by(CACHE_LINE).for_each(|byte| isa.prefetch(byte));
    }
}

/// Covers the results with tiles of the listed heights, tallest first.
macro_rules! cover {
    ($tile:ident, $vectors:literal, [$($rows:literal),*], $isa:ident, $left:ident, $panel:expr, $results:ident) => {{
        let mut done = 0;
        $(while let Some(results) = $results[done..].first_chunk_mut::<$rows>() {
            for part in 0..PANEL / ($vectors * I::LANES) {
                $tile::<I, $rows, $vectors>($isa, $left.skip(done), $panel, part * $vectors * I::LANES, results);
            }
            done += $rows;
        })*
    }};
}

pub(super) fn gemm_f32<I: Isa>(isa: I, left: Rows<f32>, panel: &[Line], results: &mut [Line]) {
    isa.run(
        #[inline(always)]
        || match I::LANES {
            16 => cover!(microkernel_f32, 2, [8, 4, 1], isa, left, panel, results),
            8 => cover!(microkernel_f32, 2, [6, 2, 1], isa, left, panel, results),
            _ => cover!(microkernel_f32, 4, [4, 1], isa, left, panel, results),
        },
    );
}

/// Multiplies the words of [`Isa::word_dot`]. After its words, each row has a float that scales its results.
pub(super) fn gemm_words<I: Isa>(isa: I, left: Rows<f32>, panel: &[Line], results: &mut [Line]) {
    isa.run(
        #[inline(always)]
        || match I::LANES {
            16 => cover!(microkernel_words, 2, [8, 4, 1], isa, left, panel, results),
            8 => cover!(microkernel_words, 2, [4, 1], isa, left, panel, results),
            _ => cover!(microkernel_words, 4, [4, 1], isa, left, panel, results),
        },
    );
}

pub(super) fn gemm_q8<I: Isa>(isa: I, left: Rows<Block>, panel: &[PanelBlock], results: &mut [Line]) {
    gemm_q8_fetching(isa, left, panel, Upcoming::default(), results);
}

/// Asks for `upcoming` bit by bit as it works. Asked for all at once, it would stall the core until most had come.
pub(super) fn gemm_q8_fetching<I: Isa>(
    isa: I,
    left: Rows<Block>,
    panel: &[PanelBlock],
    mut upcoming: Upcoming,
    results: &mut [Line],
) {
    let done = isa.matrix_gemm_q8(left, panel, results);
    if done < results.len() {
        let (left, results) = (left.skip(done), &mut results[done..]);
        upcoming = isa.run(
            #[inline(always)]
            move || {
                match I::LANES {
                    16 => cover!(microkernel_q8, 2, [6, 2, 1], isa, left, (panel, &mut upcoming), results),
                    // Narrow sums need registers of their own.
                    8 if I::NARROW_SUMS => {
                        cover!(microkernel_q8, 2, [2, 1], isa, left, (panel, &mut upcoming), results)
                    }
                    8 => cover!(microkernel_q8, 2, [3, 1], isa, left, (panel, &mut upcoming), results),
                    _ => cover!(microkernel_q8, 4, [3, 1], isa, left, (panel, &mut upcoming), results),
                }
                upcoming
            },
        );
    }
    upcoming.fetch_all(isa);
}

pub(super) fn widen<I: Isa>(isa: I, halves: &[[f16; PANEL]], lines: &mut [Line]) {
    isa.run(
        #[inline(always)]
        || {
            for (line, halves) in lines.iter_mut().zip(halves) {
                for vector in 0..PANEL / I::LANES {
                    isa.store(isa.load_halves(&halves[vector * I::LANES..]), &mut line[vector * I::LANES..]);
                }
            }
        },
    );
}

#[inline(always)]
fn microkernel_f32<I: Isa, const ROWS: usize, const VECTORS: usize>(
    isa: I,
    left: Rows<f32>,
    panel: &[Line],
    column: usize,
    results: &mut [Line; ROWS],
) {
    let sums = accumulate::<I, ROWS, VECTORS, false>(isa, left, panel, column);
    store(isa, &sums, column, results);
}

#[inline(always)]
fn microkernel_words<I: Isa, const ROWS: usize, const VECTORS: usize>(
    isa: I,
    left: Rows<f32>,
    panel: &[Line],
    column: usize,
    results: &mut [Line; ROWS],
) {
    let mut sums = accumulate::<I, ROWS, VECTORS, true>(isa, left, panel, column);
    for (row, sums) in sums.iter_mut().enumerate() {
        let scale = isa.splat(left.items[row * left.stride + panel.len()]);
        for sum in sums {
            *sum = isa.fma(isa.word_totals(*sum), scale, isa.splat(0.0));
        }
    }
    store(isa, &sums, column, results);
}

#[inline(always)]
fn accumulate<I: Isa, const ROWS: usize, const VECTORS: usize, const WORDS: bool>(
    isa: I,
    left: Rows<f32>,
    panel: &[Line],
    column: usize,
) -> [[I::Floats; VECTORS]; ROWS] {
    let rows = left.first::<ROWS>(panel.len());
    let mut sums = [[isa.splat(0.0); VECTORS]; ROWS];
    for (depth, line) in panel.iter().enumerate() {
        let mut weights = [isa.splat(0.0); VECTORS];
        for (vector, weights) in weights.iter_mut().enumerate() {
            *weights = isa.load(&line[column + vector * I::LANES..]);
        }
        for row in 0..ROWS {
            let activation = isa.splat(rows[row][depth]);
            for vector in 0..VECTORS {
                sums[row][vector] = match WORDS {
                    true => isa.word_dot(activation, weights[vector], sums[row][vector]),
                    false => isa.fma(activation, weights[vector], sums[row][vector]),
                };
            }
        }
    }
    sums
}

#[inline(always)]
fn microkernel_q8<I: Isa, const ROWS: usize, const VECTORS: usize>(
    isa: I,
    left: Rows<Block>,
    (panel, upcoming): (&[PanelBlock], &mut Upcoming),
    column: usize,
    results: &mut [Line; ROWS],
) {
    let rows = left.first::<ROWS>(panel.len());
    let mut totals = [[isa.splat(0.0); VECTORS]; ROWS];
    for (depth, block) in panel.iter().enumerate() {
        if I::LANES == 16 {
            upcoming.fetch_lines::<I, 2>(isa)
        } else {
            upcoming.fetch_lines::<I, 1>(isa)
        }
        let mut sums = [[isa.splat_int(0); VECTORS]; ROWS];
        for row in 0..ROWS {
            sums[row] = [isa.splat_int(rows[row][depth].start); VECTORS];
        }
        // Each quad goes with the one half a block on, as `Block::quantize` expects.
        for low in 0..BLOCK / 8 {
            let high = low + BLOCK / 8;
            let mut weights = [[isa.splat_int(0); 2]; VECTORS];
            for (vector, weights) in weights.iter_mut().enumerate() {
                let first = column + vector * I::LANES;
                *weights = [isa.load_ints(&block.quads[low][first..]), isa.load_ints(&block.quads[high][first..])];
            }
            for row in 0..ROWS {
                let quads = &rows[row][depth].quads;
                let activations = [isa.splat_int(quads[low]), isa.splat_int(quads[high])];
                for vector in 0..VECTORS {
                    sums[row][vector] = isa.dot(sums[row][vector], weights[vector], activations);
                }
            }
        }
        let mut weight_scales = [isa.splat(0.0); VECTORS];
        for (vector, scales) in weight_scales.iter_mut().enumerate() {
            *scales = isa.load_halves(&block.scales[column + vector * I::LANES..]);
        }
        for row in 0..ROWS {
            let Block { scale, shift, .. } = rows[row][depth];
            for vector in 0..VECTORS {
                let sum = isa.as_floats(sums[row][vector]);
                let scaled = if I::FUSED_MULTIPLY_ADD {
                    isa.fma(sum, isa.splat(scale), isa.splat(shift))
                } else {
                    // Rounding the product first would lose the sum's low bits.
                    isa.fma(isa.fma(sum, isa.splat(1.0), isa.splat(-MAGIC)), isa.splat(scale), isa.splat(0.0))
                };
                totals[row][vector] = isa.fma(scaled, weight_scales[vector], totals[row][vector]);
            }
        }
    }
    store(isa, &totals, column, results);
}

#[inline(always)]
fn store<I: Isa, const ROWS: usize, const VECTORS: usize>(
    isa: I,
    sums: &[[I::Floats; VECTORS]; ROWS],
    column: usize,
    results: &mut [Line; ROWS],
) {
    for (sums, line) in sums.iter().zip(results) {
        for (vector, &sum) in sums.iter().enumerate() {
            isa.store(sum, &mut line[column + vector * I::LANES..]);
        }
    }
}

#[cfg(test)]
mod tests {
    use bytemuck::Zeroable;

    use super::*;
    use crate::backend::cpu::isa::{Visitor, visit_supported};
    use crate::testing::noise;

    struct Extremes;

    /// Every choice of zero or either sign among four values, at each spacing, and sizes that round outwards.
    fn activations() -> Vec<[f32; BLOCK]> {
        let mut blocks = Vec::new();
        for (choice, spacing) in (0..81).flat_map(|choice| [2, 4, 16].map(|spacing| (choice, spacing))) {
            let sign =
                |index: usize| (choice / 3usize.pow((index % 2 + index / spacing % 2 * 2) as u32) % 3) as f32 - 1.0;
            blocks.push(std::array::from_fn(sign));
            let mut sizes = noise(blocks.len() as u64).map(|noise| 1.0 + 0.02 * noise);
            blocks.push(std::array::from_fn(|index| sign(index) * sizes.next().unwrap()));
        }
        blocks
    }

    impl Visitor for Extremes {
        fn visit<I: Isa>(&mut self, isa: I) {
            // The outputs have every choice of the two extreme weights within a quad.
            let weight = |output: usize, index: usize| if output >> (index % 4) & 1 == 0 { i8::MAX } else { i8::MIN };
            let word =
                |output| i32::from_le_bytes([0, 1, 2, 3].map(|index| weight(output, index) as u8 ^ I::WEIGHT_OFFSET));
            let panel = [PanelBlock { quads: [std::array::from_fn(word); BLOCK / 4], scales: [f16::ONE; PANEL] }];
            let blocks: Vec<Block> = activations().iter().map(|values| Block::quantize(isa, values)).collect();
            for height in 1..=STRIP {
                for rows in blocks.chunks(height) {
                    let mut results = vec![Line::zeroed(); rows.len()];
                    gemm_q8(isa, Rows { items: rows, stride: 1 }, &panel, &mut results);
                    for (block, line) in rows.iter().zip(results) {
                        for (output, found) in line.into_iter().enumerate() {
                            let terms = block.values().into_iter().enumerate();
                            let expected: f32 = terms.map(|(index, x)| x * f32::from(weight(output, index))).sum();
                            assert!((found - expected).abs() < 0.01, "{}: {found} for {expected}", isa.name());
                        }
                    }
                }
            }
        }
    }

    struct Heights;

    impl Visitor for Heights {
        fn visit<I: Isa>(&mut self, isa: I) {
            let mut noise = noise(1);
            for depth in [1, 8, 9, 16] {
                let mut panel = vec![PanelBlock::zeroed(); depth];
                for PanelBlock { quads, scales } in &mut panel {
                    quads.as_flattened_mut().fill_with(|| (noise.next().unwrap() * 2e9) as i32 ^ 0x55);
                    scales.fill_with(|| f16::from_f32(noise.next().unwrap()));
                }
                let block = |_| Block::quantize(isa, &std::array::from_fn(|_| noise.next().unwrap()));
                let blocks = Vec::from_iter((0..(STRIP + 1) * (depth + 1)).map(block));
                let left = Rows { items: &blocks, stride: depth + 1 };
                let mut alone = [Line::zeroed(); STRIP + 1];
                alone.chunks_mut(1).enumerate().for_each(|(row, line)| gemm_q8(isa, left.skip(row), &panel, line));
                for height in 2..=alone.len() {
                    let mut together = vec![Line::zeroed(); height];
                    gemm_q8(isa, left, &panel, &mut together);
                    assert!(together == alone[..height], "{}: {height} rows of {depth} blocks", isa.name());
                }
            }
        }
    }

    /// Matrix instructions take only some heights, and a segment's text must not depend on its batch.
    #[test]
    fn a_row_gives_the_same_bits_in_a_tile_of_any_height() {
        visit_supported(&mut Heights);
    }

    #[test]
    fn integer_sums_neither_saturate_nor_wrap_at_the_extremes() {
        visit_supported(&mut Extremes);
    }
}
