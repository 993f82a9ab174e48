//! Scales blocks of bytes and rounds them to tiles of bf16, with AVX-512.

use std::arch::x86_64::*;

use bytemuck::cast;

use crate::backend::cpu::block::Block;
use crate::backend::cpu::gemm::Rows;
use crate::backend::cpu::matrix_unit::TilePair;
use crate::backend::cpu::packing::PanelBlock;

/// A byte in the second place of this float's bits adds itself to it.
const CARRIER: f32 = 32_768.0;
/// The bytes are 128 too large. With a weight's scale of eleven bits, this has an exact product.
const OFFSET: f32 = CARRIER + 128.0;

/// For each word, its bytes `first` and the next, times the word's scale, as a pair of bf16.
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn round_pair(words: __m512i, first: i32, scales: __m512) -> __m512i {
    let starts = _mm512_broadcast_i32x4(_mm_setr_epi32(0, 0x0404_0404, 0x0808_0808, 0x0C0C_0C0C));
    let shifts = _mm512_mul_ps(scales, _mm512_set1_ps(-OFFSET));
    let rounded = |byte: i32| {
        let places = _mm512_add_epi32(starts, _mm512_set1_epi32(byte << 8));
        let carrier = _mm512_castps_si512(_mm512_set1_ps(CARRIER));
        let carried = _mm512_mask_shuffle_epi8(carrier, 0x2222_2222_2222_2222, words, places);
        let scaled = _mm512_fmadd_ps(_mm512_castsi512_ps(carried), scales, shifts);
        _mm512_add_epi32(_mm512_castps_si512(scaled), _mm512_set1_epi32(0x8000))
    };
    let upper_halves = _mm512_add_epi32(starts, _mm512_set1_epi32(0x0302));
    _mm512_mask_shuffle_epi8(rounded(first + 1), 0x3333_3333_3333_3333, rounded(first), upper_halves)
}

/// A tile for each half of the outputs, with a line for each pair of the depth.
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
pub(super) fn round_panel_block(block: &PanelBlock, TilePair(lines): &mut TilePair) {
    for (half, scales) in cast::<_, [__m256i; 2]>(block.scales).into_iter().enumerate() {
        let scales = _mm512_cvtph_ps(scales);
        for (quad, words) in block.quads.iter().enumerate() {
            let words = cast::<_, [__m512i; 2]>(*words)[half];
            lines[16 * half + 2 * quad] = cast(round_pair(words, 0, scales));
            lines[16 * half + 2 * quad + 1] = cast(round_pair(words, 2, scales));
        }
    }
}

/// A line for each row.
#[target_feature(enable = "avx512f,avx512bw")]
pub(super) fn round_rows(left: Rows<Block>, rows: usize, tiles: &mut [TilePair]) {
    for (depth, TilePair(lines)) in tiles.iter_mut().enumerate() {
        for (row, line) in lines[..rows].iter_mut().enumerate() {
            let block = &left.items[row * left.stride + depth];
            let words = _mm512_cvtepu16_epi32(_mm256_xor_si256(cast(block.quads), _mm256_set1_epi8(i8::MIN)));
            // Rounding would carry some NaNs over into zero.
            let scale = if block.scale.is_finite() { block.scale } else { f32::NAN };
            *line = cast(round_pair(words, 0, _mm512_set1_ps(scale)));
        }
    }
}
