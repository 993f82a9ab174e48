//! Integer matmuls on ARM's i8mm extension, whose `smmla` multiplies two rows by two outputs over eight values.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use bytemuck::cast;
use half::slice::HalfFloatSliceExt;

use crate::backend::cpu::block::{BLOCK, Block};
use crate::backend::cpu::gemm::{Line, Rows};
use crate::backend::cpu::packing::{PANEL, PanelBlock};

/// A tile's rows and outputs. Its totals fill 16 of the 32 registers.
const ROWS: usize = 4;
const OUTPUTS: usize = 16;
const OCTETS: usize = BLOCK / 8;
/// With fewer rows, pairing the weights costs more than it saves.
const MIN_ROWS: usize = 12;

/// Exists only where the CPU has the extension.
#[derive(Clone, Copy)]
pub(super) struct I8mm(());

/// One block of a tile's outputs: for each pair of them, eight weights of each in a vector.
struct PairedBlock {
    octets: [[int32x4_t; OCTETS]; OUTPUTS / 2],
    scales: [f32; OUTPUTS],
}

impl I8mm {
    pub(super) fn detect() -> Option<Self> {
        is_aarch64_feature_detected!("i8mm").then_some(Self(()))
    }

    pub(super) fn gemm_q8(self, left: Rows<Block>, panel: &[PanelBlock], results: &mut [Line]) -> usize {
        if results.len() < MIN_ROWS {
            return 0;
        }
        let groups = results.as_chunks_mut::<ROWS>().0;
        for column in (0..PANEL).step_by(OUTPUTS) {
            // SAFETY: `self` proves the instructions.
            unsafe {
                let paired = Vec::from_iter(panel.iter().map(|block| pair(block, column)));
                for (group, results) in groups.iter_mut().enumerate() {
                    multiply_rows(left.skip(group * ROWS), &paired, column, results);
                }
            }
        }
        groups.len() * ROWS
    }
}

#[inline]
#[target_feature(enable = "neon")]
fn pair(block: &PanelBlock, column: usize) -> PairedBlock {
    let mut paired = PairedBlock { octets: [[vdupq_n_s32(0); OCTETS]; OUTPUTS / 2], scales: [0.0; OUTPUTS] };
    block.scales[column..][..OUTPUTS].convert_to_f32_slice(&mut paired.scales);
    for octet in 0..OCTETS {
        for four in 0..OUTPUTS / 4 {
            let quad = |quad: usize| cast(block.quads[quad][column..].as_chunks::<4>().0[four]);
            let (first, second) = (quad(2 * octet), quad(2 * octet + 1));
            paired.octets[2 * four][octet] = vzip1q_s32(first, second);
            paired.octets[2 * four + 1][octet] = vzip2q_s32(first, second);
        }
    }
    paired
}

/// A vector of sums or totals holds a row's two outputs, and then the next row's.
#[target_feature(enable = "neon,i8mm")]
fn multiply_rows(left: Rows<Block>, panel: &[PairedBlock], column: usize, results: &mut [Line; ROWS]) {
    let rows = left.first::<ROWS>(panel.len());
    let mut totals = [[vdupq_n_f32(0.0); OUTPUTS / 2]; ROWS / 2];
    for (depth, block) in panel.iter().enumerate() {
        for (totals, [upper, lower]) in totals.iter_mut().zip(rows.as_chunks().0) {
            let (upper, lower) = (&upper[depth], &lower[depth]);
            let [upper_octets, lower_octets]: [[int32x2_t; OCTETS]; 2] = [cast(upper.quads), cast(lower.quads)];
            let start = vcombine_s32(vdup_n_s32(upper.start), vdup_n_s32(lower.start));
            let scale = vcombine_f32(vdup_n_f32(upper.scale), vdup_n_f32(lower.scale));
            let shift = vcombine_f32(vdup_n_f32(upper.shift), vdup_n_f32(lower.shift));
            for (pair, total) in totals.iter_mut().enumerate() {
                let mut sums = start;
                for (octet, &weights) in block.octets[pair].iter().enumerate() {
                    sums = smmla(sums, vcombine_s32(upper_octets[octet], lower_octets[octet]), weights);
                }
                let weight_scales = cast(block.scales.as_chunks::<2>().0[pair]);
                let scaled = vfmaq_f32(shift, vreinterpretq_f32_s32(sums), scale);
                *total = vfmaq_f32(*total, scaled, vcombine_f32(weight_scales, weight_scales));
            }
        }
    }
    for (totals, [upper, lower]) in totals.iter().zip(results.as_chunks_mut().0) {
        for (pair, &total) in totals.iter().enumerate() {
            [upper[column..].as_chunks_mut::<2>().0[pair], lower[column..].as_chunks_mut::<2>().0[pair]] =
                cast::<_, [[f32; 2]; 2]>(total);
        }
    }
}

/// In assembly because the intrinsic is not stable.
#[inline]
#[target_feature(enable = "neon,i8mm")]
fn smmla(mut sums: int32x4_t, left: int32x4_t, right: int32x4_t) -> int32x4_t {
    // SAFETY: the instruction touches only these registers.
    unsafe {
        asm!("smmla {0:v}.4s, {1:v}.16b, {2:v}.16b", inout(vreg) sums, in(vreg) left, in(vreg) right, options(pure, nomem, nostack));
    }
    sums
}
