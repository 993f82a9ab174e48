//! Attention: keys and values are packed into panels, then a strip of queries at a time passes over them.

use std::ops::Range;

use super::Kernels;
use super::gemm::{Line, Rows, STRIP, gemm_f32};
use super::isa::Isa;
use super::math::{self, exponentiate, largest};
use super::packing::PANEL;
use super::target::{Piece, Target};

/// One head of one segment.
#[derive(Clone, Copy)]
struct Head<'a> {
    /// The segment's rows, from the head's first query column on.
    qkv: &'a [f32],
    rows: usize,
    width: usize,
    size: usize,
}

/// Scratch lines for one head's keys, and for its values.
fn panel_lines(rows: usize, size: usize) -> (usize, usize) {
    (rows.div_ceil(PANEL) * size, size.div_ceil(PANEL) * rows)
}

pub(super) fn scratch_bytes(segments: &[Range<usize>], width: usize, heads: usize) -> usize {
    let lines = segments.iter().map(|segment| panel_lines(segment.len(), width / heads));
    heads * size_of::<Line>() * lines.map(|(keys, values)| keys + values).sum::<usize>()
}

impl<I: Isa> Kernels<'_, I> {
    pub(super) fn attention(
        self,
        qkv: &[f32],
        segments: &[Range<usize>],
        heads: usize,
        mut scratch: &mut [Line],
        mut target: Target,
    ) {
        let width = target.columns();
        let size = width / heads;
        let mut packings = Vec::new();
        for segment in segments {
            let (key_lines, value_lines) = panel_lines(segment.len(), size);
            for column in (0..width).step_by(size) {
                let head = Head { qkv: &qkv[segment.start * 3 * width + column..], rows: segment.len(), width, size };
                let lines = scratch.split_off_mut(..key_lines + value_lines).expect("sized by scratch_bytes");
                packings.push((head, lines.split_at_mut(key_lines)));
            }
        }
        self.pool.each(&mut packings, |(head, (keys, values))| head.pack(keys, values));

        let band = if self.pool.available() > heads { STRIP } else { 4 * STRIP };
        let mut tasks = Vec::new();
        for (segment, packed) in segments.iter().zip(packings.chunks(heads)) {
            let mut pieces = target.take_rows(segment.len()).split(band, size);
            // A head's panels stay in cache from one band to the next.
            pieces.sort_by_key(|piece| piece.column);
            tasks.extend(pieces.into_iter().map(|piece| (&packed[piece.column / size], piece)));
        }
        self.pool.each(tasks, |((head, (keys, values)), piece)| head.attend(self.isa, keys, values, piece));
    }
}

impl Head<'_> {
    fn part(&self, row: usize, part: usize) -> &[f32] {
        &self.qkv[(3 * row + part) * self.width..][..self.size]
    }

    /// Unused lanes are cleared, since leftovers could be subnormal and slow.
    fn pack(&self, keys: &mut [Line], values: &mut [Line]) {
        keys[(self.rows - 1) / PANEL * self.size..].fill([0.0; PANEL]);
        for row in 0..self.rows {
            for (line, key) in keys[row / PANEL * self.size..].iter_mut().zip(self.part(row, 1)) {
                line[row % PANEL] = *key;
            }
            let (whole, rest) = self.part(row, 2).as_chunks();
            for (panel, chunk) in whole.iter().enumerate() {
                values[panel * self.rows + row] = *chunk;
            }
            if !rest.is_empty() {
                values[whole.len() * self.rows + row] = std::array::from_fn(|lane| *rest.get(lane).unwrap_or(&0.0));
            }
        }
    }

    fn attend<I: Isa>(&self, isa: I, keys: &[Line], values: &[Line], Piece { row: first, mut target, .. }: Piece) {
        let panels = self.rows.div_ceil(PANEL);
        let scale = (self.size as f32).sqrt().recip();
        let mut scores = vec![[0.0; PANEL]; STRIP * panels];
        let mut strip = [[0.0; PANEL]; STRIP];
        let mut inverse_sums = [0.0; STRIP];
        for row in (0..target.rows()).step_by(STRIP) {
            let lines = &mut strip[..STRIP.min(target.rows() - row)];
            let queries = Rows { items: self.qkv, stride: 3 * self.width }.skip(first + row);
            isa.run(
                #[inline(always)]
                || {
                    for (panel, keys) in keys.chunks(self.size).enumerate() {
                        gemm_f32(isa, queries, keys, lines);
                        for (query, line) in lines.iter().enumerate() {
                            scores[query * panels + panel] = *line;
                        }
                    }
                    for (scores, inverse) in scores.chunks_mut(panels).zip(&mut inverse_sums[..lines.len()]) {
                        let scores = scores.as_flattened_mut();
                        // Whole vectors are faster than a ragged tail; e⁻⁶⁰ adds nothing to the sum.
                        scores[self.rows..].fill(f32::MIN);
                        *inverse = exponentiate(isa, scores, largest(isa, scores), scale).recip();
                    }
                    for (panel, values) in values.chunks(self.rows).enumerate() {
                        gemm_f32(isa, Rows { items: scores.as_flattened(), stride: panels * PANEL }, values, lines);
                        for (query, line) in lines.iter_mut().enumerate() {
                            math::scale(isa, line, inverse_sums[query]);
                        }
                        target.put_lines(isa, row, panel * PANEL, lines);
                    }
                },
            );
        }
    }
}
