//! Plain arrays, for CPUs with none of the other instruction sets.

use std::array::from_fn;

use half::f16;

use super::Isa;

#[derive(Clone, Copy)]
pub(super) struct Portable;

impl Isa for Portable {
    const LANES: usize = 8;
    const FUSED_MULTIPLY_ADD: bool = false;
    const WEIGHT_OFFSET: u8 = 0;

    type Floats = [f32; 8];
    type Ints = [i32; 8];

    fn name(self) -> &'static str {
        "portable"
    }

    #[inline(always)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> [f32; 8] {
        [value; 8]
    }

    #[inline(always)]
    fn load(self, values: &[f32]) -> [f32; 8] {
        from_fn(|lane| values[lane])
    }

    #[inline(always)]
    fn load_halves(self, values: &[f16]) -> [f32; 8] {
        from_fn(|lane| values[lane].to_f32())
    }

    #[inline(always)]
    fn store(self, vector: [f32; 8], values: &mut [f32]) {
        values[..8].copy_from_slice(&vector);
    }

    #[inline(always)]
    fn fma(self, a: [f32; 8], b: [f32; 8], c: [f32; 8]) -> [f32; 8] {
        from_fn(|lane| a[lane] * b[lane] + c[lane])
    }

    #[inline(always)]
    fn add(self, a: [f32; 8], b: [f32; 8]) -> [f32; 8] {
        from_fn(|lane| a[lane] + b[lane])
    }

    #[inline(always)]
    fn max(self, a: [f32; 8], b: [f32; 8]) -> [f32; 8] {
        from_fn(|lane| if a[lane] > b[lane] { a[lane] } else { b[lane] })
    }

    #[inline(always)]
    fn splat_int(self, value: i32) -> [i32; 8] {
        [value; 8]
    }

    #[inline(always)]
    fn load_ints(self, values: &[i32]) -> [i32; 8] {
        from_fn(|lane| values[lane])
    }

    #[inline(always)]
    fn dot(self, sums: [i32; 8], weights: [[i32; 8]; 2], activations: [[i32; 8]; 2]) -> [i32; 8] {
        let byte =
            |words: &[[i32; 8]; 2], lane: usize, index: usize| words[index / 4][lane] << (24 - index % 4 * 8) >> 24;
        from_fn(|lane| {
            (0..8).fold(sums[lane], |sum, index| sum + byte(&weights, lane, index) * byte(&activations, lane, index))
        })
    }

    #[inline(always)]
    fn as_floats(self, vector: [i32; 8]) -> [f32; 8] {
        bytemuck::cast(vector)
    }
}
