//! The scores of integer attention: a head's keys, rounded once, times a panel with a query in each lane.

use bytemuck::{Pod, Zeroable, cast_slice_mut};
use half::f16;

use super::block::{BLOCK, Block, MAGIC, quantize};
use super::gemm::{Line, Rows, gemm_q8, gemm_words};
use super::isa::Isa;
use super::math::{scatter, transpose};
use super::packing::{PANEL, PanelBlock};

/// From here on, scores are so much of an encoder's time that they take bytes. The softmax multiplies a score's relative
/// error by the score, so shorter segments keep about the precision of halves.
const MIN_ROWS_FOR_BYTES: usize = 1024;
const MAX_BYTE: f32 = 127.0;
/// The length of a rounded vector. The product of two then fits 32 bits.
const PAIRS_LENGTH: f32 = 32_700.0;

pub(super) enum Keys<'a> {
    Bytes(&'a mut [Block]),
    /// As `gemm_words` takes them.
    Words(&'a mut [f32]),
}

/// Only the form that the keys have is filled.
#[derive(Default)]
pub(super) struct Queries {
    bytes: Vec<PanelBlock>,
    words: Vec<Line>,
    /// What turns each one's scores into nats. It is not finite if the query was not.
    pub scales: Line,
}

pub(super) fn take<'a, T: Pod>(scratch: &mut &'a mut [u8], items: usize) -> &'a mut [T] {
    cast_slice_mut(scratch.split_off_mut(..items * size_of::<T>()).expect("floats would take more"))
}

fn words_of<I: Isa>(size: usize) -> usize {
    if I::WORDS_ARE_PAIRS { size / 2 } else { size }
}

/// Gives their scale.
#[inline(always)]
fn to_words<I: Isa>(isa: I, values: &[f32], words: &mut [f32]) -> f32 {
    let length = (scatter(isa, values, 0.0) + 1e-30).sqrt();
    if !I::WORDS_ARE_PAIRS {
        words.copy_from_slice(values);
        return 1.0 + 0.0 * length;
    }
    let (gain, (lows, highs)) = (PAIRS_LENGTH / length, values.split_at(words.len()));
    for ((word, &low), &high) in words.iter_mut().zip(lows).zip(highs) {
        let (low, high) = (I::mul_add(low, gain, MAGIC).to_bits(), I::mul_add(high, gain, MAGIC).to_bits());
        *word = f32::from_bits(low & 0xFFFF | high << 16);
    }
    length / PAIRS_LENGTH
}

impl<'a> Keys<'a> {
    /// Takes its memory from `scratch`.
    pub(super) fn new<I: Isa>(rows: usize, size: usize, scratch: &mut &'a mut [u8]) -> Self {
        match rows {
            MIN_ROWS_FOR_BYTES.. => Self::Bytes(take(scratch, rows * size / BLOCK)),
            _ => Self::words::<I>(rows, size, scratch),
        }
    }

    pub(super) fn words<I: Isa>(rows: usize, size: usize, scratch: &mut &'a mut [u8]) -> Self {
        Self::Words(take(scratch, rows * (words_of::<I>(size) + 1)))
    }

    #[inline(always)]
    pub(super) fn put<I: Isa>(&mut self, isa: I, row: usize, key: &[f32]) {
        match self {
            Self::Bytes(blocks) => quantize(isa, key, &mut blocks[row * key.len() / BLOCK..]),
            Self::Words(all) => {
                let count = words_of::<I>(key.len());
                let (words, rest) = all[row * (count + 1)..].split_at_mut(count);
                rest[0] = to_words(isa, key, words);
            }
        }
    }

    /// The scores of the keys from `first` on.
    #[inline(always)]
    pub(super) fn score<I: Isa>(
        &self,
        isa: I,
        first: usize,
        Queries { bytes, words, .. }: &Queries,
        scores: &mut [Line],
    ) {
        match self {
            Self::Bytes(items) => gemm_q8(isa, Rows { items, stride: bytes.len() }.skip(first), bytes, scores),
            Self::Words(items) => gemm_words(isa, Rows { items, stride: words.len() + 1 }.skip(first), words, scores),
        }
    }
}

impl Queries {
    /// Takes the first `count` of `rows`, at most a panel's worth. `spare` holds as many.
    #[inline(always)]
    pub(super) fn fill<I: Isa>(
        &mut self,
        isa: I,
        keys: &Keys,
        rows: Rows<f32>,
        [count, size]: [usize; 2],
        spare: &mut [f32],
    ) {
        let stride = words_of::<I>(size);
        for lane in 0..count {
            let query = &rows.skip(lane).items[..size];
            let scale = match keys {
                Keys::Bytes(_) => self.put_bytes::<I>(lane, query),
                Keys::Words(_) => to_words(isa, query, &mut spare[lane * stride..][..stride]),
            };
            self.scales[lane] = scale / (size as f32).sqrt();
        }
        if let Keys::Words(_) = keys {
            self.words.resize(stride, [0.0; PANEL]);
            transpose(isa, Rows { items: spare, stride }, [count, stride], self.words.as_flattened_mut(), PANEL);
        }
    }

    #[inline(always)]
    fn put_bytes<I: Isa>(&mut self, lane: usize, query: &[f32]) -> f32 {
        self.bytes.resize_with(query.len() / BLOCK, || PanelBlock { scales: [f16::ONE; PANEL], ..Zeroable::zeroed() });
        // As integers, magnitudes order with NaN on top.
        let peak = f32::from_bits(query.iter().fold(1e-20f32.to_bits(), |peak, x| peak.max(x.abs().to_bits())));
        for (block, values) in self.bytes.iter_mut().zip(query.as_chunks::<BLOCK>().0) {
            let mut bytes = [0; BLOCK];
            for (byte, &x) in bytes.iter_mut().zip(values) {
                *byte = I::mul_add(x, MAX_BYTE / peak, MAGIC).to_bits() as u8 ^ I::WEIGHT_OFFSET;
            }
            for (quads, quad) in block.quads.iter_mut().zip(bytes.as_chunks().0) {
                quads[lane] = i32::from_le_bytes(*quad);
            }
        }
        peak / MAX_BYTE
    }
}
