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

/// The keys of relative positions, and the bias of the queries for them.
pub(super) type Positions<'a> = Option<(&'a [f32], &'a [f32])>;

/// One head's share of those, with the keys packed into panels.
#[derive(Clone, Copy)]
struct PackedPositions<'a> {
    keys: &'a [Line],
    /// The key of the distance 0.
    middle: usize,
    bias: &'a [f32],
}

/// Scratch lines for one head's keys, and for its values.
fn panel_lines(rows: usize, size: usize) -> (usize, usize) {
    (rows.div_ceil(PANEL) * size, size.div_ceil(PANEL) * rows)
}

pub(super) fn scratch_bytes(segments: &[Range<usize>], width: usize, heads: usize) -> usize {
    let lines = segments.iter().map(|segment| panel_lines(segment.len(), width / heads));
    heads * size_of::<Line>() * lines.map(|(keys, values)| keys + values).sum::<usize>()
}

/// In integer attention, each head's key also has a scale.
pub(super) fn position_scratch_bytes(distances: usize, width: usize, heads: usize) -> usize {
    distances.div_ceil(PANEL) * (width + heads) * size_of::<Line>()
}

/// Unused lanes are cleared, since leftovers could be subnormal and slow.
fn pack_keys<I: Isa>(isa: I, keys: Rows<f32>, [rows, size]: [usize; 2], panels: &mut [Line]) {
    panels[(rows - 1) / PANEL * size..].fill([0.0; PANEL]);
    isa.run(
        #[inline(always)]
        || {
            for (first, panel) in (0..rows).step_by(PANEL).zip(panels.chunks_mut(size)) {
                math::transpose(
                    isa,
                    keys.skip(first),
                    [PANEL.min(rows - first), size],
                    panel.as_flattened_mut(),
                    PANEL,
                );
            }
        },
    );
}

impl<I: Isa> Kernels<'_, I> {
    pub(super) fn attention(
        self,
        qkv: &[f32],
        segments: &[Range<usize>],
        (heads, positions): (usize, Positions),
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
        self.pool.each(&mut packings, |(head, (keys, values))| head.pack(self.isa, keys, values));
        let positions = positions.map(|(keys, bias)| {
            let distances = keys.len() / width;
            let panels = scratch.chunks_mut(panel_lines(distances, size).0).take(heads);
            self.pool.map(panels.zip(bias.chunks(size)).enumerate(), |(head, (panels, bias))| {
                pack_keys(self.isa, Rows { items: &keys[head * size..], stride: width }, [distances, size], panels);
                PackedPositions { keys: panels, middle: distances / 2, bias }
            })
        });

        let band = if self.pool.available() > heads { STRIP } else { 4 * STRIP };
        let mut tasks = Vec::new();
        for (segment, packed) in segments.iter().zip(packings.chunks(heads)) {
            let mut pieces = target.take_rows(segment.len()).split(band, size);
            // A head's panels stay in cache from one band to the next.
            pieces.sort_by_key(|piece| piece.column);
            tasks.extend(pieces.into_iter().map(|piece| (&packed[piece.column / size], piece)));
        }
        self.pool.each(tasks, |((head, (keys, values)), piece)| {
            let positions = positions.as_ref().map(|heads| heads[piece.column / size]);
            head.attend(self.isa, keys, values, positions, piece);
        });
    }
}

impl Head<'_> {
    fn part(&self, row: usize, part: usize) -> &[f32] {
        &self.qkv[(3 * row + part) * self.width..][..self.size]
    }

    fn pack<I: Isa>(&self, isa: I, keys: &mut [Line], values: &mut [Line]) {
        pack_keys(isa, Rows { items: &self.qkv[self.width..], stride: 3 * self.width }, [self.rows, self.size], keys);
        for row in 0..self.rows {
            let (whole, rest) = self.part(row, 2).as_chunks();
            for (panel, chunk) in whole.iter().enumerate() {
                values[panel * self.rows + row] = *chunk;
            }
            if !rest.is_empty() {
                values[whole.len() * self.rows + row] = std::array::from_fn(|lane| *rest.get(lane).unwrap_or(&0.0));
            }
        }
    }

    /// Adds to the scores of some queries. Their keys are one band of the distances, shifted by one for each query.
    #[inline(always)]
    fn add_positions<I: Isa>(&self, isa: I, positions: PackedPositions, queries: Range<usize>, scores: &mut [Line]) {
        let mut biased = Vec::from_iter(queries.clone().flat_map(|query| self.part(query, 0)).copied());
        biased.chunks_mut(self.size).for_each(|query| math::add(isa, query, positions.bias));
        let band = positions.middle + 1 - queries.end..positions.middle - queries.start + self.rows;
        let (mut strip, pitch) = ([[0.0; PANEL]; STRIP], self.rows.next_multiple_of(PANEL));
        for panel in band.start / PANEL..band.end.div_ceil(PANEL) {
            let (lines, keys) = (&mut strip[..queries.len()], &positions.keys[panel * self.size..][..self.size]);
            gemm_f32(isa, Rows { items: &biased, stride: self.size }, keys, lines);
            for ((query, line), scores) in queries.clone().zip(lines).zip(scores.as_flattened_mut().chunks_mut(pitch)) {
                let first = positions.middle - query;
                let (start, end) = (first.max(panel * PANEL), (first + self.rows).min((panel + 1) * PANEL));
                if start < end {
                    math::add(isa, &mut scores[start - first..end - first], &line[start % PANEL..][..end - start]);
                }
            }
        }
    }

    fn attend<I: Isa>(
        &self,
        isa: I,
        keys: &[Line],
        values: &[Line],
        positions: Option<PackedPositions>,
        Piece { row: first, mut target, .. }: Piece,
    ) {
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
                    if let Some(positions) = positions {
                        self.add_positions(isa, positions, first + row..first + row + lines.len(), &mut scores);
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
