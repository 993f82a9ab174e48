//! AVX-512 as Skylake has it, and VNNI and AMX on top of it.

use std::arch::asm;
use std::arch::x86_64::*;

use half::f16;

use super::{Isa, Square, x86};
use crate::backend::cpu::block::BLOCK;
use crate::backend::cpu::matrix_unit::MatrixUnit;

#[derive(Clone, Copy)]
pub(super) struct Avx512<const VNNI: bool> {
    name: &'static str,
    matrix_unit: Option<&'static dyn MatrixUnit>,
}

impl<const VNNI: bool> Avx512<VNNI> {
    pub(super) fn detect() -> Option<Self> {
        let base = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        let name = if VNNI { "avx512-vnni" } else { "avx512" };
        (base && (!VNNI || is_x86_feature_detected!("avx512vnni"))).then_some(Self { name, matrix_unit: None })
    }

    pub(super) fn with(self, name: &'static str, matrix_unit: &'static dyn MatrixUnit) -> Self {
        Self { name, matrix_unit: Some(matrix_unit) }
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
fn plain<R>(kernel: impl FnOnce() -> R) -> R {
    kernel()
}

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
fn with_vnni<R>(kernel: impl FnOnce() -> R) -> R {
    kernel()
}

/// The compiler would split this instruction in two.
#[inline]
#[target_feature(enable = "avx512f,avx512vnni")]
fn add_pairs(mut sums: __m512i, a: __m512i, b: __m512i) -> __m512i {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!("vpdpwssd {}, {}, {}", inout(zmm_reg) sums, in(zmm_reg) a, in(zmm_reg) b, options(pure, nomem, nostack))
    };
    sums
}

impl<const VNNI: bool> Isa for Avx512<VNNI> {
    const LANES: usize = 16;
    const WEIGHT_OFFSET: u8 = 128;
    const NARROW_SUMS: bool = !VNNI;
    const WORDS_ARE_PAIRS: bool = true;

    type Floats = __m512;
    type Ints = __m512i;

    fn name(self) -> &'static str {
        self.name
    }

    #[inline(always)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        // SAFETY: `self` proves the instructions.
        unsafe { if VNNI { with_vnni(kernel) } else { plain(kernel) } }
    }

    intrinsics! {
        fn splat(value: f32) -> __m512 = _mm512_set1_ps(value);
        fn load(values: &[f32]) -> __m512 = _mm512_loadu_ps(values[..16].as_ptr());
        fn load_halves(values: &[f16]) -> __m512 = _mm512_cvtph_ps(_mm256_loadu_si256(values[..16].as_ptr().cast()));
        fn store(vector: __m512, values: &mut [f32]) = _mm512_storeu_ps(values[..16].as_mut_ptr(), vector);
        fn fma(a: __m512, b: __m512, c: __m512) -> __m512 = _mm512_fmadd_ps(a, b, c);
        fn add(a: __m512, b: __m512) -> __m512 = _mm512_add_ps(a, b);
        fn max(a: __m512, b: __m512) -> __m512 = _mm512_max_ps(a, b);
        fn splat_int(value: i32) -> __m512i = _mm512_set1_epi32(value);
        fn load_ints(values: &[i32]) -> __m512i = _mm512_loadu_si512(values[..16].as_ptr().cast());
        fn as_floats(vector: __m512i) -> __m512 = _mm512_castsi512_ps(vector);
        fn sum(vector: __m512) -> f32 = _mm512_reduce_add_ps(vector);
        fn word_totals(sums: __m512) -> __m512 = _mm512_cvtepi32_ps(_mm512_castps_si512(sums));
        fn word_dot(a: __m512, b: __m512, sums: __m512) -> __m512 = {
            let (a, b, sums) = (_mm512_castps_si512(a), _mm512_castps_si512(b), _mm512_castps_si512(sums));
            _mm512_castsi512_ps(match VNNI {
                true => add_pairs(sums, a, b),
                false => _mm512_add_epi32(sums, _mm512_madd_epi16(a, b)),
            })
        };
        fn transpose(square: Square) -> Square = x86::transpose(square);
        fn block_peak(values: &[f32; BLOCK]) -> i32 = x86::block_peak(values, !VNNI);
        fn round_block(values: &[f32; BLOCK], inverse: f32) -> ([i32; BLOCK / 4], i32) = x86::round_block(values, inverse);
        fn prefetch(byte: &u8) = _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(byte).cast());
    }

    #[inline(always)]
    fn dot(self, sums: __m512i, weights: [__m512i; 2], activations: [__m512i; 2]) -> __m512i {
        // SAFETY: `self` proves the instructions.
        unsafe {
            if VNNI {
                _mm512_dpbusd_epi32(_mm512_dpbusd_epi32(sums, weights[0], activations[0]), weights[1], activations[1])
            } else {
                let fours = _mm512_add_epi16(
                    _mm512_maddubs_epi16(weights[0], activations[0]),
                    _mm512_maddubs_epi16(weights[1], activations[1]),
                );
                _mm512_add_epi32(sums, _mm512_madd_epi16(fours, _mm512_set1_epi16(1)))
            }
        }
    }

    fn matrix_unit(self) -> Option<&'static dyn MatrixUnit> {
        self.matrix_unit
    }
}
