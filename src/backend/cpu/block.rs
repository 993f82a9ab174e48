//! Activations in blocks of 32 signed bytes, ready for integer products with Q8 weights.

use bytemuck::{Pod, Zeroable};

use super::isa::Isa;
use crate::weights::Q8_BLOCK_VALUES;

pub(super) const BLOCK: usize = Q8_BLOCK_VALUES;

/// 1.5 · 2²³. An integer below 2²² in magnitude, added to this number's bits, adds itself to the number.
pub(super) const MAGIC: f32 = 12_582_912.0;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Block {
    /// Four signed bytes each.
    pub quads: [i32; BLOCK / 4],
    /// Where a sum of products starts: `MAGIC`'s bits, less what the weights' offset will add. The finished sum then
    /// reads as the float `MAGIC` + Σ, with no conversion.
    pub start: i32,
    pub scale: f32,
    /// −`MAGIC` · `scale`, exactly.
    pub shift: f32,
}

impl Block {
    /// With narrow sums, the scale keeps each four values of one sign within 126 steps. Rounding can take them to
    /// 128, and 128 · 255 still fits 16 bits, where more would saturate or wrap silently.
    /// A NaN or an infinity makes the scale one too.
    #[inline(always)]
    pub(super) fn quantize<I: Isa>(values: &[f32; BLOCK]) -> Self {
        // As integers, magnitudes order with NaN on top.
        let magnitude = |value: f32| value.abs().to_bits().cast_signed();
        let mut peak = 1e-20f32.to_bits().cast_signed();
        if I::NARROW_SUMS {
            let (mut sums, mut sizes) = ([0.0; BLOCK / 2], [0.0; BLOCK / 2]);
            for index in 0..BLOCK / 2 {
                let (low, high) = (values[index], values[index + BLOCK / 2]);
                (sums[index], sizes[index]) = (low + high, low.abs() + high.abs());
            }
            for pair in 0..BLOCK / 4 {
                let (sum, size) = (sums[2 * pair] + sums[2 * pair + 1], sizes[2 * pair] + sizes[2 * pair + 1]);
                // Twice the larger of the positive and the negative total.
                peak = peak.max(magnitude(size + sum.abs()));
            }
        } else {
            for &value in values {
                peak = peak.max(magnitude(value));
            }
        }
        let step = if I::NARROW_SUMS { 0.5 / 126.0 } else { 1.0 / 127.0 };
        // Two spare bits make `shift` exact.
        let scale = f32::from_bits((f32::from_bits(peak.cast_unsigned()) * step).to_bits() & !3);
        let inverse = scale.recip();

        let mut bytes = [0i8; BLOCK];
        let mut total = 0i32;
        for index in 0..BLOCK {
            let rounded =
                I::mul_add(values[index], inverse, MAGIC).to_bits().wrapping_sub(MAGIC.to_bits()).cast_signed();
            bytes[index] = rounded as i8;
            total = total.wrapping_add(rounded);
        }
        let start = MAGIC.to_bits().cast_signed().wrapping_sub(total.wrapping_mul(I::WEIGHT_OFFSET.into()));
        Self { quads: bytemuck::cast(bytes), start, scale, shift: -MAGIC * scale }
    }

    pub(super) fn values(&self) -> [f32; BLOCK] {
        bytemuck::cast::<_, [i8; BLOCK]>(self.quads).map(|quant| f32::from(quant) * self.scale)
    }
}

pub(super) fn quantize<I: Isa>(isa: I, values: &[f32], blocks: &mut [Block]) {
    isa.run(
        #[inline(always)]
        || {
            for (block, values) in blocks.iter_mut().zip(values.as_chunks().0) {
                *block = Block::quantize::<I>(values);
            }
        },
    );
}
