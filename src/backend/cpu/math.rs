//! Scalar functions and row kernels, written so that the compiler vectorises them inside `Isa::run`.

use super::block::{BLOCK, MAGIC};
use super::gemm::Rows;
use super::isa::{Isa, MAX_VECTOR, SQUARE};
use crate::graph::Activation;

/// Vectors that a reduction keeps apart, so that no addition waits for the last.
const WAYS: usize = 4;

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

/// It stops falling at e⁻³⁰. NaN stays NaN.
#[inline(always)]
pub(super) fn sigmoid<I: Isa>(x: f32) -> f32 {
    let small = exp::<I>(if x.abs() > 30.0 { -30.0 } else { -x.abs() });
    (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

#[inline(always)]
pub(super) fn add<I: Isa>(isa: I, sums: &mut [f32], terms: &[f32]) {
    let whole = sums.len() / I::LANES * I::LANES;
    for (sums, terms) in sums.chunks_exact_mut(I::LANES).zip(terms.chunks_exact(I::LANES)) {
        isa.store(isa.add(isa.load(sums), isa.load(terms)), sums);
    }
    sums[whole..].iter_mut().zip(&terms[whole..]).for_each(|(sum, term)| *sum += term);
}

#[inline(always)]
pub(super) fn scale<I: Isa>(isa: I, line: &mut [f32; BLOCK], gain: f32) {
    for vector in line.chunks_exact_mut(I::LANES) {
        isa.store(isa.fma(isa.load(vector), isa.splat(gain), isa.splat(0.0)), vector);
    }
}

#[inline(always)]
pub(super) fn activate<I: Isa>(isa: I, values: &mut [f32], activation: Activation) {
    match activation {
        Activation::None => {}
        Activation::Relu => {
            let mut vectors = values.chunks_exact_mut(I::LANES);
            for vector in &mut vectors {
                isa.store(isa.max(isa.splat(0.0), isa.load(vector)), vector);
            }
            for value in vectors.into_remainder() {
                *value = if *value < 0.0 { 0.0 } else { *value };
            }
        }
        Activation::Gelu => {
            for value in values {
                *value = gelu::<I>(*value);
            }
        }
        Activation::LeakyRelu => {
            for value in values {
                *value *= if *value < 0.0 { 0.01 } else { 1.0 };
            }
        }
        Activation::Silu => {
            for value in values {
                *value *= sigmoid::<I>(*value);
            }
        }
    }
}

/// Writes each column of `source` as a row of `target`, and those start `stride` apart.
#[inline(always)]
pub(super) fn transpose<I: Isa>(
    isa: I,
    source: Rows<f32>,
    [rows, columns]: [usize; 2],
    target: &mut [f32],
    stride: usize,
) {
    let (whole_rows, whole_columns) = (rows / SQUARE * SQUARE, columns / SQUARE * SQUARE);
    for row in (0..whole_rows).step_by(SQUARE) {
        let lines = source.skip(row).first::<SQUARE>(whole_columns);
        for column in (0..whole_columns).step_by(SQUARE) {
            let mut square = [[0.0; SQUARE]; SQUARE];
            for (values, line) in square.iter_mut().zip(lines) {
                values.copy_from_slice(&line[column..][..SQUARE]);
            }
            for (index, values) in isa.transpose(square).iter().enumerate() {
                target[(column + index) * stride + row..][..SQUARE].copy_from_slice(values);
            }
        }
    }
    for row in 0..rows {
        for column in if row < whole_rows { whole_columns } else { 0 }..columns {
            target[column * stride + row] = source.items[row * source.stride + column];
        }
    }
}

/// Folds the values into `WAYS` vectors. The last is filled up with `padding`, which must change nothing.
#[inline(always)]
fn fold<I: Isa>(
    isa: I,
    values: &[f32],
    [start, padding]: [f32; 2],
    step: impl Fn(I::Floats, I::Floats) -> I::Floats,
) -> [I::Floats; WAYS] {
    let (mut ways, rounds) = ([isa.splat(start); WAYS], values.chunks_exact(WAYS * I::LANES));
    let vectors = rounds.remainder().chunks_exact(I::LANES);
    let rest = vectors.remainder();
    for round in rounds {
        for way in 0..WAYS {
            ways[way] = step(ways[way], isa.load(&round[way * I::LANES..]));
        }
    }
    for vector in vectors {
        ways[0] = step(ways[0], isa.load(vector));
    }
    if !rest.is_empty() {
        let mut last = [padding; MAX_VECTOR];
        last[..rest.len()].copy_from_slice(rest);
        ways[1] = step(ways[1], isa.load(&last));
    }
    ways
}

#[inline(always)]
fn total<I: Isa>(isa: I, [a, b, c, d]: [I::Floats; WAYS]) -> f32 {
    isa.sum(isa.add(isa.add(a, b), isa.add(c, d)))
}

/// Σ gain · x
#[inline(always)]
pub(super) fn sum<I: Isa>(isa: I, values: &[f32], gain: f32) -> f32 {
    total(
        isa,
        fold(
            isa,
            values,
            [0.0; 2],
            #[inline(always)]
            |sums, x| isa.fma(x, isa.splat(gain), sums),
        ),
    )
}

/// Σ (x − mean)²
#[inline(always)]
pub(super) fn scatter<I: Isa>(isa: I, values: &[f32], mean: f32) -> f32 {
    let ways = fold(
        isa,
        values,
        [0.0, mean],
        #[inline(always)]
        |sums, x| {
            let deviation = isa.add(x, isa.splat(-mean));
            isa.fma(deviation, deviation, sums)
        },
    );
    total(isa, ways)
}

#[inline(always)]
pub(super) fn largest<I: Isa>(isa: I, values: &[f32]) -> f32 {
    let [a, b, c, d] = fold(
        isa,
        values,
        [f32::MIN; 2],
        #[inline(always)]
        |largest, x| isa.max(largest, x),
    );
    let mut lanes = [f32::MIN; MAX_VECTOR];
    isa.store(isa.max(isa.max(a, b), isa.max(c, d)), &mut lanes);
    let larger = |left: f32, right: f32| if left > right { left } else { right };
    let fours =
        lanes[..I::LANES].chunks_exact(4).map(|four| larger(larger(four[0], four[2]), larger(four[1], four[3])));
    fours.fold(f32::MIN, larger)
}

/// Replaces each x by exp((x − `largest`) · `scale`) and returns their sum.
#[inline(always)]
pub(super) fn exponentiate<I: Isa>(isa: I, values: &mut [f32], largest: f32, scale: f32) -> f32 {
    for value in values.iter_mut() {
        *value = exp::<I>((*value - largest) * scale);
    }
    sum(isa, values, 1.0)
}

/// 1/σ, or NaN where the variance overflowed: zero there would hide the fault behind a finite row.
#[inline(always)]
pub(super) fn inverse_deviation(variance: f32, epsilon: f32) -> f32 {
    if variance.is_finite() { (variance + epsilon).sqrt().recip() } else { f32::NAN }
}
