//! Instruction sets. A value of an [`Isa`] type exists only where the CPU has that set, which makes its methods safe.
#![allow(unsafe_code)]

/// Methods of an [`Isa`] that are one expression each. Any that takes a pointer must cut its slice to one vector first.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsics {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? = $body:expr;)+) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) $(-> $result)? {
            // SAFETY: `self` proves the instructions, and a pointer is to a whole vector.
            unsafe { $body }
        }
    )+};
}

#[cfg(target_arch = "x86_64")]
mod amx;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "x86_64")]
mod bf16;
#[cfg(target_arch = "aarch64")]
mod i8mm;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use half::f16;

use super::block::{self, BLOCK, Block};
use super::gemm::{Line, Rows};
use super::matrix_unit::MatrixUnit;
use super::packing::PanelBlock;

pub(super) const MAX_VECTOR: usize = 16;
pub(super) const SQUARE: usize = 8;

pub(super) type Square = [[f32; SQUARE]; SQUARE];

/// The vector operations of products, reductions and short loops. The compiler vectorises only long, flat loops well:
/// of a loop over lines it has made gathers and scatters, and of a sum across lanes scalar code.
pub(super) trait Isa: Copy + Send + Sync + 'static {
    /// 32-bit lanes in a vector: 4, 8 or 16.
    const LANES: usize;
    const FUSED_MULTIPLY_ADD: bool = true;
    /// What packing adds to each Q8 weight, because x86 multiplies unsigned bytes by signed ones.
    const WEIGHT_OFFSET: u8;
    /// Whether `dot` sums four products in 16 bits: a pair of neighbours from each word. The positive activations
    /// among those must then add up to at most 128, and so must the negative ones.
    const NARROW_SUMS: bool = false;
    /// Whether a word of `word_dot` is two 16-bit integers, which multiply twice as fast as one float.
    const WORDS_ARE_PAIRS: bool = false;

    type Floats: Copy;
    type Ints: Copy;

    fn name(self) -> &'static str;

    /// Compiles `kernel` for this instruction set. It and all that it calls must be `#[inline(always)]`.
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R;

    fn splat(self, value: f32) -> Self::Floats;
    fn load(self, values: &[f32]) -> Self::Floats;
    fn load_halves(self, values: &[f16]) -> Self::Floats;
    fn store(self, vector: Self::Floats, values: &mut [f32]);
    /// a · b + c
    fn fma(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats;
    fn add(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    /// `b` where either is NaN.
    fn max(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;

    fn splat_int(self, value: i32) -> Self::Ints;
    fn load_ints(self, values: &[i32]) -> Self::Ints;
    /// Adds to each lane the products of its eight packed weights and eight signed activations.
    fn dot(self, sums: Self::Ints, weights: [Self::Ints; 2], activations: [Self::Ints; 2]) -> Self::Ints;
    /// The same bits.
    fn as_floats(self, vector: Self::Ints) -> Self::Floats;

    /// Adds the product of two words in each lane. With pairs, all three hold the bits of integers.
    #[inline(always)]
    fn word_dot(self, a: Self::Floats, b: Self::Floats, sums: Self::Floats) -> Self::Floats {
        self.fma(a, b, sums)
    }

    /// The values of such sums.
    #[inline(always)]
    fn word_totals(self, sums: Self::Floats) -> Self::Floats {
        sums
    }

    /// Does as many of `gemm_q8`'s first rows as suit the CPU's matrix instructions, to the same bits. Gives how many.
    #[inline(always)]
    fn matrix_gemm_q8(self, _left: Rows<Block>, _panel: &[PanelBlock], _results: &mut [Line]) -> usize {
        0
    }

    fn matrix_unit(self) -> Option<&'static dyn MatrixUnit> {
        None
    }

    /// Of all the lanes.
    #[inline(always)]
    fn sum(self, vector: Self::Floats) -> f32 {
        let mut lanes = [0.0; MAX_VECTOR];
        self.store(vector, &mut lanes);
        lanes[..Self::LANES].chunks_exact(4).map(|four| (four[0] + four[2]) + (four[1] + four[3])).sum()
    }

    #[inline(always)]
    fn transpose(self, square: Square) -> Square {
        let mut turned = square;
        for (row, values) in square.iter().enumerate() {
            for (turned, &value) in turned.iter_mut().zip(values) {
                turned[row] = value;
            }
        }
        turned
    }

    #[inline(always)]
    fn block_peak(self, values: &[f32; BLOCK]) -> i32 {
        block::peak(values, Self::NARROW_SUMS)
    }

    #[inline(always)]
    fn round_block(self, values: &[f32; BLOCK], inverse: f32) -> ([i32; BLOCK / 4], i32) {
        block::round::<Self>(values, inverse)
    }

    #[inline(always)]
    fn prefetch(self, _byte: &u8) {}

    /// a · b + c, in the form that is fast here.
    #[inline(always)]
    fn mul_add(a: f32, b: f32, c: f32) -> f32 {
        if Self::FUSED_MULTIPLY_ADD { a.mul_add(b, c) } else { a * b + c }
    }
}

pub(super) trait Visitor {
    fn visit<I: Isa>(&mut self, isa: I);
}

/// Visits the instruction sets of this CPU, fastest first.
pub(super) fn visit_supported(visitor: &mut impl Visitor) {
    fn offer<I: Isa>(isa: Option<I>, visitor: &mut impl Visitor) {
        isa.into_iter().for_each(|isa| visitor.visit(isa));
    }
    #[cfg(target_arch = "x86_64")]
    {
        let vnni = avx512::Avx512::<true>::detect();
        offer(vnni.and_then(|isa| Some(isa.with("amx", amx::Amx::detect()?))), visitor);
        offer(vnni, visitor);
        #[cfg(test)]
        offer(vnni.and_then(|isa| Some(isa.with("amx-emulated", amx::Emulated::detect()?))), visitor);
        offer(avx512::Avx512::<false>::detect(), visitor);
        offer(avx2::Avx2::<true>::detect(), visitor);
        offer(avx2::Avx2::<false>::detect(), visitor);
    }
    #[cfg(target_arch = "aarch64")]
    {
        offer(neon::Neon::<true>::detect().and_then(neon::Neon::with_i8mm), visitor);
        offer(neon::Neon::<true>::detect(), visitor);
        offer(neon::Neon::<false>::detect(), visitor);
    }
    offer(Some(portable::Portable), visitor);
}
