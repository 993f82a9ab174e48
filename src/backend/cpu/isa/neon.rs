//! NEON, and the dot-product and i8mm extensions on top of it.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use half::f16;

use super::Isa;
use super::i8mm::I8mm;
use crate::backend::cpu::block::Block;
use crate::backend::cpu::gemm::{Line, Rows};
use crate::backend::cpu::packing::PanelBlock;

#[derive(Clone, Copy)]
pub(super) struct Neon<const DOT: bool> {
    i8mm: Option<I8mm>,
}

impl<const DOT: bool> Neon<DOT> {
    pub(super) fn detect() -> Option<Self> {
        (is_aarch64_feature_detected!("neon") && (!DOT || is_aarch64_feature_detected!("dotprod")))
            .then_some(Self { i8mm: None })
    }

    pub(super) fn with_i8mm(self) -> Option<Self> {
        Some(Self { i8mm: Some(I8mm::detect()?) })
    }
}

#[target_feature(enable = "neon,dotprod")]
fn with_dot_product<R>(kernel: impl FnOnce() -> R) -> R {
    kernel()
}

/// In assembly because the intrinsic is not stable.
#[inline]
#[target_feature(enable = "neon,dotprod")]
fn sdot(mut sums: int32x4_t, left: int32x4_t, right: int32x4_t) -> int32x4_t {
    // SAFETY: the instruction touches only these registers.
    unsafe {
        asm!("sdot {0:v}.4s, {1:v}.16b, {2:v}.16b", inout(vreg) sums, in(vreg) left, in(vreg) right, options(pure, nomem, nostack));
    }
    sums
}

impl<const DOT: bool> Isa for Neon<DOT> {
    const LANES: usize = 4;
    const WEIGHT_OFFSET: u8 = 0;
    const NARROW_SUMS: bool = !DOT;

    type Floats = float32x4_t;
    type Ints = int32x4_t;

    fn name(self) -> &'static str {
        match self.i8mm {
            Some(_) => "neon-i8mm",
            None if DOT => "neon-dot",
            None => "neon",
        }
    }

    #[inline(always)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        // SAFETY: `self` proves the instructions.
        unsafe { if DOT { with_dot_product(kernel) } else { kernel() } }
    }

    intrinsics! {
        fn splat(value: f32) -> float32x4_t = vdupq_n_f32(value);
        fn load(values: &[f32]) -> float32x4_t = vld1q_f32(values[..4].as_ptr());
        fn store(vector: float32x4_t, values: &mut [f32]) = vst1q_f32(values[..4].as_mut_ptr(), vector);
        fn fma(a: float32x4_t, b: float32x4_t, c: float32x4_t) -> float32x4_t = vfmaq_f32(c, a, b);
        fn add(a: float32x4_t, b: float32x4_t) -> float32x4_t = vaddq_f32(a, b);
        fn max(a: float32x4_t, b: float32x4_t) -> float32x4_t = vbslq_f32(vcgtq_f32(a, b), a, b);
        fn splat_int(value: i32) -> int32x4_t = vdupq_n_s32(value);
        fn load_ints(values: &[i32]) -> int32x4_t = vld1q_s32(values[..4].as_ptr());
        fn as_floats(vector: int32x4_t) -> float32x4_t = vreinterpretq_f32_s32(vector);
    }

    #[inline(always)]
    fn load_halves(self, values: &[f16]) -> float32x4_t {
        // SAFETY: `self` proves the instructions, and the slice is cut to one vector.
        unsafe {
            let floats;
            let halves = vld1_u16(values[..4].as_ptr().cast());
            asm!("fcvtl {0:v}.4s, {1:v}.4h", out(vreg) floats, in(vreg) halves, options(pure, nomem, nostack));
            floats
        }
    }

    #[inline(always)]
    fn dot(self, sums: int32x4_t, weights: [int32x4_t; 2], activations: [int32x4_t; 2]) -> int32x4_t {
        // SAFETY: `self` proves the instructions.
        unsafe {
            if DOT {
                return sdot(sdot(sums, weights[0], activations[0]), weights[1], activations[1]);
            }
            let (left, right) = (vreinterpretq_s8_s32(weights[0]), vreinterpretq_s8_s32(activations[0]));
            let (low, high) = (vmull_s8(vget_low_s8(left), vget_low_s8(right)), vmull_high_s8(left, right));
            let (left, right) = (vreinterpretq_s8_s32(weights[1]), vreinterpretq_s8_s32(activations[1]));
            let (low, high) = (vmlal_s8(low, vget_low_s8(left), vget_low_s8(right)), vmlal_high_s8(high, left, right));
            vpadalq_s16(sums, vpaddq_s16(low, high))
        }
    }

    #[inline(always)]
    fn matrix_gemm_q8(self, left: Rows<Block>, panel: &[PanelBlock], results: &mut [Line]) -> usize {
        self.i8mm.map_or(0, |i8mm| i8mm.gemm_q8(left, panel, results))
    }
}
