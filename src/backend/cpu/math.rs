//! Scalar functions and row kernels, written so that the compiler vectorises them inside `Isa::run`.

use super::block::MAGIC;
use super::isa::Isa;
use crate::graph::Activation;

/// Independent running values in a reduction: the compiler may not reorder float sums by itself.
const WAYS: usize = 32;

/// eˣ for x ≤ 0, to 2e-7 relative. It stops falling at e⁻⁶⁰, since products with smaller values would be subnormal
/// and slow. NaN stays NaN.
#[inline(always)]
pub(super) fn exp<I: Isa>(x: f32) -> f32 {
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
    let x = if x < -60.0 { -60.0 } else { x };
    let shifted = I::mul_add(x, std::f32::consts::LOG2_E, MAGIC);
    let power = shifted - MAGIC;
    let rest = I::mul_add(power, -LN_2_LOW, I::mul_add(power, -LN_2_HIGH, x));
    let mut series = 1.0 / 720.0;
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = I::mul_add(series, rest, coefficient);
    }
    series * f32::from_bits((shifted.to_bits() << 23).wrapping_add(1f32.to_bits()))
}

/// 2ˣ for x ≤ 0, to 0.2%, which is finer than a byte. It stops falling at 2⁻¹⁶.
#[inline(always)]
pub(super) fn coarse_exp2<I: Isa>(x: f32) -> f32 {
    let x = if x > -16.0 { x } else { -16.0 };
    let shifted = x + MAGIC;
    let rest = x - (shifted - MAGIC);
    let series = I::mul_add(I::mul_add(0.238_43, rest, 0.703_45), rest, 1.000_44);
    f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 23))
}

/// With formula 7.1.26 of Abramowitz and Stegun, whose error function is within 1.5e-7.
#[inline(always)]
fn gelu<I: Isa>(x: f32) -> f32 {
    let z = x.abs() * std::f32::consts::FRAC_1_SQRT_2;
    let t = I::mul_add(z, 0.327_591_1, 1.0).recip();
    let mut series = 1.061_405_4;
    for coefficient in [-1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6] {
        series = I::mul_add(series, t, coefficient);
    }
    let tail = 0.5 * series * t * exp::<I>((-z * z).max(-30.0));
    x * if x < 0.0 { tail } else { 1.0 - tail }
}

#[inline(always)]
pub(super) fn activate<I: Isa>(values: &mut [f32], activation: Activation) {
    match activation {
        Activation::None => {}
        Activation::Relu => {
            for value in values {
                *value = if *value < 0.0 { 0.0 } else { *value };
            }
        }
        Activation::Gelu => {
            for value in values {
                *value = gelu::<I>(*value);
            }
        }
    }
}

#[inline(always)]
fn reduce(values: &[f32], start: f32, term: impl Fn(f32) -> f32, join: impl Fn(f32, f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<WAYS>();
    let mut ways = [start; WAYS];
    for chunk in chunks {
        for way in 0..WAYS {
            ways[way] = join(ways[way], term(chunk[way]));
        }
    }
    let mut halves = [start; WAYS / 4];
    for way in 0..WAYS / 4 {
        halves[way] = join(join(ways[way], ways[way + 8]), join(ways[way + 16], ways[way + 24]));
    }
    let mut total = start;
    for half in halves {
        total = join(total, half);
    }
    for &value in rest {
        total = join(total, term(value));
    }
    total
}

#[inline(always)]
pub(super) fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    reduce(values, 0.0, term, |left, right| left + right)
}

#[inline(always)]
pub(super) fn largest(values: &[f32]) -> f32 {
    reduce(values, f32::MIN, |value| value, |left, right| if left > right { left } else { right })
}

/// Replaces each x by exp((x − `largest`) · `scale`) and returns their sum.
#[inline(always)]
pub(super) fn exponentiate<I: Isa>(values: &mut [f32], largest: f32, scale: f32) -> f32 {
    for value in values.iter_mut() {
        *value = exp::<I>((*value - largest) * scale);
    }
    sum(values, |value| value)
}

/// 1/σ, or NaN where the variance overflowed: zero there would hide the fault behind a finite row.
#[inline(always)]
pub(super) fn inverse_deviation(variance: f32, epsilon: f32) -> f32 {
    if variance.is_finite() { (variance + epsilon).sqrt().recip() } else { f32::NAN }
}
