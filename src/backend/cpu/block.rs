//! Activations in blocks of 32 signed bytes, ready for integer matmuls with Q8 weights.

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
    #[inline(always)]
    pub(super) fn quantize<I: Isa>(isa: I, values: &[f32; BLOCK]) -> Self {
        let scale = scale::<I>(isa.block_peak(values));
        Self::rounded(isa, values, scale, scale.recip())
    }

    #[inline(always)]
    fn rounded<I: Isa>(isa: I, values: &[f32; BLOCK], scale: f32, inverse: f32) -> Self {
        let (quads, total) = isa.round_block(values, inverse);
        let start = MAGIC.to_bits().cast_signed().wrapping_sub(total.wrapping_mul(I::WEIGHT_OFFSET.into()));
        Self { quads, start, scale, shift: -MAGIC * scale }
    }

    pub(super) fn for_weights_without_offset(self) -> Self {
        Self { start: MAGIC.to_bits().cast_signed(), ..self }
    }

    pub(super) fn values(&self) -> [f32; BLOCK] {
        bytemuck::cast::<_, [i8; BLOCK]>(self.quads).map(|quant| f32::from(quant) * self.scale)
    }
}

/// The bits of the largest magnitude, since as integers they order with NaN on top. For narrow sums, it is twice the
/// largest total of one sign among the four values that are summed together.
#[inline(always)]
pub(super) fn peak(values: &[f32; BLOCK], narrow_sums: bool) -> i32 {
    let magnitude = |value: f32| value.abs().to_bits().cast_signed();
    if !narrow_sums {
        return values.iter().fold(0, |peak, &value| peak.max(magnitude(value)));
    }
    let (mut sums, mut sizes) = ([0.0; BLOCK / 2], [0.0; BLOCK / 2]);
    for index in 0..BLOCK / 2 {
        let (low, high) = (values[index], values[index + BLOCK / 2]);
        (sums[index], sizes[index]) = (low + high, low.abs() + high.abs());
    }
    let mut peak = 0;
    for pair in 0..BLOCK / 4 {
        let (sum, size) = (sums[2 * pair] + sums[2 * pair + 1], sizes[2 * pair] + sizes[2 * pair + 1]);
        peak = peak.max(magnitude(size + sum.abs()));
    }
    peak
}

/// The bytes nearest to the values times `inverse`, and their sum.
#[inline(always)]
pub(super) fn round<I: Isa>(values: &[f32; BLOCK], inverse: f32) -> ([i32; BLOCK / 4], i32) {
    let (mut bytes, mut total) = ([0i8; BLOCK], 0i32);
    for index in 0..BLOCK {
        let rounded = I::mul_add(values[index], inverse, MAGIC).to_bits().wrapping_sub(MAGIC.to_bits()).cast_signed();
        bytes[index] = rounded as i8;
        total = total.wrapping_add(rounded);
    }
    (bytemuck::cast(bytes), total)
}

/// With narrow sums, the scale keeps each four values of one sign within 126 steps. Rounding can take them to 128, and
/// 128 · 255 still fits 16 bits, where more would saturate or wrap silently. A NaN or an infinity makes it one too.
#[inline(always)]
fn scale<I: Isa>(peak: i32) -> f32 {
    let peak = f32::from_bits(peak.max(1e-20f32.to_bits().cast_signed()).cast_unsigned());
    // Two spare bits make `shift` exact.
    f32::from_bits((peak * if I::NARROW_SUMS { 0.5 / 126.0 } else { 1.0 / 127.0 }).to_bits() & !3)
}

/// Gives `put` each block with its index. One block is a long chain of steps, so several take each step together.
#[inline(always)]
pub(super) fn quantize_each<I: Isa>(isa: I, values: &[[f32; BLOCK]], mut put: impl FnMut(usize, Block)) {
    const TOGETHER: usize = 24;
    for (batch, values) in values.chunks(TOGETHER).enumerate() {
        let (mut peaks, mut scales, mut inverses) = ([0; TOGETHER], [0.0; TOGETHER], [0.0; TOGETHER]);
        for (peak, values) in peaks.iter_mut().zip(values) {
            *peak = isa.block_peak(values);
        }
        for index in 0..TOGETHER {
            scales[index] = scale::<I>(peaks[index]);
            inverses[index] = scales[index].recip();
        }
        for (index, values) in values.iter().enumerate() {
            put(batch * TOGETHER + index, Block::rounded(isa, values, scales[index], inverses[index]));
        }
    }
}

#[inline(always)]
pub(super) fn quantize<I: Isa>(isa: I, values: &[f32], blocks: &mut [Block]) {
    quantize_each(
        isa,
        values.as_chunks().0,
        #[inline(always)]
        |index, block| blocks[index] = block,
    );
}
