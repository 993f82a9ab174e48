//! The number formats of stored weights. Bytes are little-endian and may lie at any alignment.

use half::{bf16, f16};

pub(crate) const Q8_BLOCK_VALUES: usize = 32;
/// An f16 scale, then 32 signed bytes.
const Q8_BLOCK_BYTES: usize = 34;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Element {
    F32,
    F16,
    Q8,
    /// Only in files: backends hold such a matrix as F16.
    Bf16,
}

pub(crate) fn split_q8_block(block: &[u8; Q8_BLOCK_BYTES]) -> (f16, &[u8; Q8_BLOCK_VALUES]) {
    let [low, high, quants @ ..] = block;
    (f16::from_le_bytes([*low, *high]), quants)
}

impl Element {
    pub(crate) fn checked_bytes(self, count: usize) -> Option<usize> {
        match self {
            Self::F32 => count.checked_mul(4),
            Self::F16 | Self::Bf16 => count.checked_mul(2),
            Self::Q8 => (count / Q8_BLOCK_VALUES).checked_mul(Q8_BLOCK_BYTES),
        }
    }

    pub(crate) fn bytes(self, count: usize) -> usize {
        self.checked_bytes(count).expect("tensor sizes are checked against their file")
    }

    pub(crate) fn decode(self, bytes: &[u8], values: &mut [f32]) {
        assert_eq!(bytes.len(), self.bytes(values.len()));
        match self {
            Self::F32 => bytemuck::cast_slice_mut(values).copy_from_slice(bytes),
            Self::F16 => {
                for (value, bytes) in values.iter_mut().zip(bytes.as_chunks().0) {
                    *value = f16::from_le_bytes(*bytes).to_f32();
                }
            }
            Self::Bf16 => {
                for (value, bytes) in values.iter_mut().zip(bytes.as_chunks().0) {
                    *value = bf16::from_le_bytes(*bytes).to_f32();
                }
            }
            Self::Q8 => {
                for (values, block) in values.chunks_mut(Q8_BLOCK_VALUES).zip(bytes.as_chunks().0) {
                    let (scale, quants) = split_q8_block(block);
                    let scale = scale.to_f32();
                    for (value, &quant) in values.iter_mut().zip(quants) {
                        *value = scale * f32::from(quant.cast_signed());
                    }
                }
            }
        }
    }

    /// Replaces the content of `bytes`.
    pub(crate) fn encode(self, values: &[f32], bytes: &mut Vec<u8>) {
        bytes.clear();
        match self {
            Self::F32 => bytes.extend_from_slice(bytemuck::cast_slice(values)),
            Self::F16 => bytes.extend(values.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes())),
            Self::Bf16 => bytes.extend(values.iter().flat_map(|&value| bf16::from_f32(value).to_le_bytes())),
            Self::Q8 => {
                for block in values.chunks_exact(Q8_BLOCK_VALUES) {
                    let step = Self::F32.peak(bytemuck::cast_slice(block)) / 127.0;
                    // Rounded up, so that the largest value still fits when the scale is one of f16's coarse tiny ones.
                    let nearest = f16::from_f32(step);
                    let scale = f16::from_bits(nearest.to_bits() + u16::from(nearest.to_f32() < step));
                    let inverse = if step > 0.0 { scale.to_f32().recip() } else { 0.0 };
                    bytes.extend(scale.to_le_bytes());
                    let round = |value: &f32| ((value * inverse + 0.5f32.copysign(*value)) as i8).cast_unsigned();
                    bytes.extend(block.iter().map(round));
                }
            }
        }
    }

    /// An upper bound of the values' magnitudes; not finite if any of them is not.
    pub(crate) fn peak(self, bytes: &[u8]) -> f32 {
        // Without their signs floats order as integers do, with NaN above infinity.
        let half_magnitude = |bytes: [u8; 2]| i16::from_le_bytes(bytes) & i16::MAX;
        let largest_half = || bytes.as_chunks().0.iter().map(|bytes| half_magnitude(*bytes)).fold(0, i16::max);
        let widen = |bits: i16| f16::from_bits(bits.cast_unsigned()).to_f32();
        match self {
            Self::F32 => {
                let magnitudes = bytes.as_chunks().0.iter().map(|bytes| i32::from_le_bytes(*bytes) & i32::MAX);
                f32::from_bits(magnitudes.fold(0, i32::max).cast_unsigned())
            }
            Self::F16 => widen(largest_half()),
            Self::Bf16 => bf16::from_bits(largest_half().cast_unsigned()).to_f32(),
            Self::Q8 => {
                let scales = bytes.chunks_exact(Q8_BLOCK_BYTES).map(|block| half_magnitude([block[0], block[1]]));
                128.0 * widen(scales.fold(0, i16::max))
            }
        }
    }
}
