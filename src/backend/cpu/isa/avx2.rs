//! AVX2 with FMA, and AVX-VNNI on top of it.

use std::arch::asm;
use std::arch::x86_64::*;

use half::f16;

use super::{Isa, Square, x86};
use crate::backend::cpu::block::BLOCK;

#[derive(Clone, Copy)]
pub(super) struct Avx2<const VNNI: bool>(());

impl<const VNNI: bool> Avx2<VNNI> {
    pub(super) fn detect() -> Option<Self> {
        let base =
            is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c");
        (base && (!VNNI || is_x86_feature_detected!("avxvnni"))).then_some(Self(()))
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn plain<R>(kernel: impl FnOnce() -> R) -> R {
    kernel()
}

#[target_feature(enable = "avx2,fma,f16c,avxvnni")]
fn with_vnni<R>(kernel: impl FnOnce() -> R) -> R {
    kernel()
}

/// Holds a sum at its place in the code. The compiler otherwise regroups the additions row by row, and then has no
/// registers for the weights, which costs a quarter of a matmul's speed.
#[inline]
#[target_feature(enable = "avx2")]
fn pinned(mut sums: __m256i) -> __m256i {
    // SAFETY: there is no instruction.
    unsafe { asm!("/* {0} */", inout(ymm_reg) sums, options(nomem, nostack, preserves_flags)) };
    sums
}

/// The compiler would split this instruction in two.
#[inline]
#[target_feature(enable = "avx2,avxvnni")]
fn add_pairs(mut sums: __m256i, a: __m256i, b: __m256i) -> __m256i {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!("{{vex}} vpdpwssd {}, {}, {}", inout(ymm_reg) sums, in(ymm_reg) a, in(ymm_reg) b, options(pure, nomem, nostack))
    };
    sums
}

impl<const VNNI: bool> Isa for Avx2<VNNI> {
    const LANES: usize = 8;
    const WEIGHT_OFFSET: u8 = 128;
    const NARROW_SUMS: bool = !VNNI;
    const WORDS_ARE_PAIRS: bool = true;

    type Floats = __m256;
    type Ints = __m256i;

    fn name(self) -> &'static str {
        if VNNI { "avx-vnni" } else { "avx2" }
    }

    #[inline(always)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        // SAFETY: `self` proves the instructions.
        unsafe { if VNNI { with_vnni(kernel) } else { plain(kernel) } }
    }

    intrinsics! {
        fn splat(value: f32) -> __m256 = _mm256_set1_ps(value);
        fn load(values: &[f32]) -> __m256 = _mm256_loadu_ps(values[..8].as_ptr());
        fn load_halves(values: &[f16]) -> __m256 = _mm256_cvtph_ps(_mm_loadu_si128(values[..8].as_ptr().cast()));
        fn store(vector: __m256, values: &mut [f32]) = _mm256_storeu_ps(values[..8].as_mut_ptr(), vector);
        fn fma(a: __m256, b: __m256, c: __m256) -> __m256 = _mm256_fmadd_ps(a, b, c);
        fn add(a: __m256, b: __m256) -> __m256 = _mm256_add_ps(a, b);
        fn max(a: __m256, b: __m256) -> __m256 = _mm256_max_ps(a, b);
        fn splat_int(value: i32) -> __m256i = _mm256_set1_epi32(value);
        fn load_ints(values: &[i32]) -> __m256i = _mm256_loadu_si256(values[..8].as_ptr().cast());
        fn as_floats(vector: __m256i) -> __m256 = _mm256_castsi256_ps(vector);
        fn word_totals(sums: __m256) -> __m256 = _mm256_cvtepi32_ps(_mm256_castps_si256(sums));
        fn word_dot(a: __m256, b: __m256, sums: __m256) -> __m256 = {
            let (a, b, sums) = (_mm256_castps_si256(a), _mm256_castps_si256(b), _mm256_castps_si256(sums));
            _mm256_castsi256_ps(match VNNI {
                true => add_pairs(sums, a, b),
                false => _mm256_add_epi32(sums, _mm256_madd_epi16(a, b)),
            })
        };
        fn transpose(square: Square) -> Square = x86::transpose(square);
        fn block_peak(values: &[f32; BLOCK]) -> i32 = x86::block_peak(values, !VNNI);
        fn round_block(values: &[f32; BLOCK], inverse: f32) -> ([i32; BLOCK / 4], i32) = x86::round_block(values, inverse);
        fn prefetch(byte: &u8) = _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(byte).cast());
    }

    #[inline(always)]
    fn dot(self, sums: __m256i, weights: [__m256i; 2], activations: [__m256i; 2]) -> __m256i {
        // SAFETY: `self` proves the instructions.
        unsafe {
            if VNNI {
                _mm256_dpbusd_avx_epi32(
                    _mm256_dpbusd_avx_epi32(sums, weights[0], activations[0]),
                    weights[1],
                    activations[1],
                )
            } else {
                let fours = _mm256_add_epi16(
                    _mm256_maddubs_epi16(weights[0], activations[0]),
                    _mm256_maddubs_epi16(weights[1], activations[1]),
                );
                pinned(_mm256_add_epi32(sums, _mm256_madd_epi16(fours, _mm256_set1_epi16(1))))
            }
        }
    }
}
