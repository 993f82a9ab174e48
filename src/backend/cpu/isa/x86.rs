//! What AVX2 and AVX-512 share: quantising a block, and transposing.

use std::arch::x86_64::*;

use super::Square;
use crate::backend::cpu::block::{BLOCK, MAGIC};

#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn block_peak(values: &[f32; BLOCK], narrow_sums: bool) -> i32 {
    let [a, b, c, d]: [__m256; 4] = bytemuck::cast(*values);
    let abs = |x| _mm256_andnot_ps(_mm256_set1_ps(-0.0), x);
    let bits = |x| _mm256_castps_si256(abs(x));
    let eight = if narrow_sums {
        let fours = |a, b, c, d| _mm256_hadd_ps(_mm256_add_ps(a, c), _mm256_add_ps(b, d));
        bits(_mm256_add_ps(fours(abs(a), abs(b), abs(c), abs(d)), abs(fours(a, b, c, d))))
    } else {
        _mm256_max_epi32(_mm256_max_epi32(bits(a), bits(b)), _mm256_max_epi32(bits(c), bits(d)))
    };
    across(eight, |left, right| _mm_max_epi32(left, right))
}

#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn round_block(values: &[f32; BLOCK], inverse: f32) -> ([i32; BLOCK / 4], i32) {
    let [a, b, c, d]: [__m256; 4] = bytemuck::cast(*values);
    let (inverse, magic) = (_mm256_set1_ps(inverse), _mm256_set1_ps(MAGIC));
    let round =
        |x| _mm256_sub_epi32(_mm256_castps_si256(_mm256_fmadd_ps(x, inverse, magic)), _mm256_castps_si256(magic));
    let (a, b, c, d) = (round(a), round(b), round(c), round(d));
    // Packing keeps to each half of a vector, so the words come out of order.
    let bytes = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
    let quads = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    let sums = _mm256_add_epi32(_mm256_add_epi32(a, b), _mm256_add_epi32(c, d));
    (bytemuck::cast(quads), across(sums, |left, right| _mm_add_epi32(left, right)))
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn across(eight: __m256i, join: impl Fn(__m128i, __m128i) -> __m128i) -> i32 {
    let four = join(_mm256_castsi256_si128(eight), _mm256_extracti128_si256::<1>(eight));
    let two = join(four, _mm_shuffle_epi32::<0b01_00_11_10>(four));
    _mm_cvtsi128_si32(join(two, _mm_shuffle_epi32::<0b10_11_00_01>(two)))
}

#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn transpose(square: Square) -> Square {
    let [a, b, c, d, e, f, g, h]: [__m256; 8] = bytemuck::cast(square);
    let halves = |x, y| (_mm256_permute2f128_ps::<0x20>(x, y), _mm256_permute2f128_ps::<0x31>(x, y));
    let weave = |x, y| (_mm256_unpacklo_ps(x, y), _mm256_unpackhi_ps(x, y));
    let ((a, e), (b, f), (c, g), (d, h)) = (halves(a, e), halves(b, f), halves(c, g), halves(d, h));
    let ((a, c), (b, d), (e, g), (f, h)) = (weave(a, c), weave(b, d), weave(e, g), weave(f, h));
    let ((a, b), (c, d), (e, f), (g, h)) = (weave(a, b), weave(c, d), weave(e, f), weave(g, h));
    bytemuck::cast([a, b, c, d, e, f, g, h])
}
