//! Integer matmuls on Intel's Advanced Matrix Extensions (AMX). In assembly, because the intrinsics are not stable.
//!
//! Every block of 32 has its own scales, so each product of tiles is stored and then scaled in AVX-512 registers. Three
//! blocks are under way at once: one is multiplied, one stored and one scaled.
//!
//! That storing costs whole graphs more than the tiles gain, so it is not the default. Tiles of bf16 would be faster, but
//! would round both operands again.

use std::arch::asm;
use std::arch::x86_64::*;
use std::sync::LazyLock;

use crate::backend::cpu::block::{BLOCK, Block};
use crate::backend::cpu::gemm::{Line, Rows};
use crate::backend::cpu::packing::{PANEL, PanelBlock};

/// Their totals for a panel fill 24 of the 32 vector registers.
const ROWS: usize = 12;
/// With fewer blocks, setting up the tiles costs more than they save.
const MIN_BLOCKS: usize = 8;

/// Exists only where the CPU has AMX and AVX-512, and the system lets this process use them.
#[derive(Clone, Copy)]
pub(super) struct Amx(());

/// The operand of `ldtilecfg`. Tiles 0 to 3 hold two blocks' sums, 4 and 5 their activations, and 6 and 7 weights.
#[repr(C, align(64))]
struct Shapes {
    palette: [u8; 16],
    row_bytes: [u16; 16],
    rows: [u8; 16],
}

static SHAPES: Shapes = {
    let (rows, quads, block) = (ROWS as u8, BLOCK as u8 / 4, BLOCK as u16);
    Shapes {
        palette: [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
        row_bytes: [64, 64, 64, 64, block, block, 64, 64, 0, 0, 0, 0, 0, 0, 0, 0],
        rows: [rows, rows, rows, rows, rows, rows, quads, quads, 0, 0, 0, 0, 0, 0, 0, 0],
    }
};

/// One block's integer sums, for each row and each half of the panel.
type Sums = [[__m512i; 2]; ROWS];

impl Amx {
    pub(super) fn detect() -> Option<Self> {
        const TILE_AND_INT8: u32 = 0b11 << 24;
        static IS_USABLE: LazyLock<bool> = LazyLock::new(|| {
            // SAFETY: a CPU with AVX-512 has this leaf. Later versions of Rust call the function safe.
            #[allow(unused_unsafe)]
            let has_tiles = || unsafe { __cpuid_count(7, 0) }.edx & TILE_AND_INT8 == TILE_AND_INT8;
            cfg!(target_os = "linux") && is_x86_feature_detected!("avx512f") && has_tiles() && linux_permits_tiles()
        });
        IS_USABLE.then_some(Self(()))
    }

    pub(super) fn gemm_q8(self, left: Rows<Block>, panel: &[PanelBlock], results: &mut [Line]) -> usize {
        let groups = results.as_chunks_mut::<ROWS>().0;
        if panel.len() < MIN_BLOCKS || groups.is_empty() {
            return 0;
        }
        // SAFETY: `self` proves the instructions, and the tiles have their shapes while they are used.
        unsafe {
            asm!("ldtilecfg [{}]", in(reg) &SHAPES, options(nostack, readonly));
            for (group, results) in groups.iter_mut().enumerate() {
                multiply_rows(left.skip(group * ROWS), panel, results);
            }
            asm!("tilerelease", options(nostack, nomem));
        }
        groups.len() * ROWS
    }
}

/// `arch_prctl(ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA)`. Without it, the first use of a tile ends the process.
fn linux_permits_tiles() -> bool {
    let outcome: i64;
    // SAFETY: the call only enlarges what the kernel saves of this process's threads.
    unsafe {
        asm!("syscall", inlateout("rax") 158i64 => outcome, in("rdi") 0x1023i64, in("rsi") 18i64, out("rcx") _, out("r11") _, options(nostack));
    }
    outcome == 0
}

/// # Safety
///
/// The tiles must have `SHAPES`.
#[target_feature(enable = "avx512f")]
unsafe fn multiply_rows(left: Rows<Block>, panel: &[PanelBlock], results: &mut [Line; ROWS]) {
    let blocks = &left.items[..(ROWS - 1) * left.stride + panel.len()];
    let mut totals = [[_mm512_setzero_ps(); 2]; ROWS];
    let mut sums: [Sums; 2] = [[[_mm512_setzero_si512(); 2]; ROWS]; 2];
    for step in 0..panel.len() + 2 {
        // SAFETY: the tiles have their shapes, and `blocks` holds this depth for all the rows.
        unsafe {
            match panel.get(step) {
                Some(weights) if step % 2 == 0 => multiply_tiles::<0, 1, 4>(&blocks[step..], left.stride, weights),
                Some(weights) => multiply_tiles::<2, 3, 5>(&blocks[step..], left.stride, weights),
                None => {}
            }
            match step {
                _ if step == 0 || step > panel.len() => {}
                _ if step % 2 == 0 => store_tiles::<2, 3>(&mut sums[1]),
                _ => store_tiles::<0, 1>(&mut sums[0]),
            }
        }
        let Some(depth) = step.checked_sub(2) else { continue };
        let scales: [__m256i; 2] = bytemuck::cast(panel[depth].scales);
        let scales = [_mm512_cvtph_ps(scales[0]), _mm512_cvtph_ps(scales[1])];
        // The compiler would not unroll a loop over the rows, and the totals would then leave their registers.
        macro_rules! add_rows {
            ($($row:literal)*) => {$(
                // SAFETY: `blocks` reaches the last depth of the last row.
                let Block { start, scale, shift, .. } = *unsafe { blocks.get_unchecked($row * left.stride + depth) };
                for half in 0..2 {
                    let sum = _mm512_add_epi32(sums[depth % 2][$row][half], _mm512_set1_epi32(start));
                    let scaled = _mm512_fmadd_ps(_mm512_castsi512_ps(sum), _mm512_set1_ps(scale), _mm512_set1_ps(shift));
                    totals[$row][half] = _mm512_fmadd_ps(scaled, scales[half], totals[$row][half]);
                }
            )*};
        }
        add_rows!(0 1 2 3 4 5 6 7 8 9 10 11);
    }
    // SAFETY: a line is two vectors.
    unsafe { results.as_mut_ptr().cast::<[[__m512; 2]; ROWS]>().write_unaligned(totals) };
}

/// # Safety
///
/// The tiles must have `SHAPES`, and `blocks` must hold `ROWS` blocks that are `stride` apart.
#[inline(always)]
unsafe fn multiply_tiles<const LOW: u8, const HIGH: u8, const LEFT: u8>(
    blocks: &[Block],
    stride: usize,
    weights: &PanelBlock,
) {
    // SAFETY: it reads the quads that those blocks start with, and those of `weights`.
    unsafe {
        asm!(
            "tileloadd tmm{left}, [{blocks} + {stride}]",
            "tileloadd tmm6, [{weights} + {line}]",
            "tilezero tmm{low}",
            "tdpbsud tmm{low}, tmm{left}, tmm6",
            "tileloadd tmm7, [{weights} + {line} + 64]",
            "tilezero tmm{high}",
            "tdpbsud tmm{high}, tmm{left}, tmm7",
            low = const LOW,
            high = const HIGH,
            left = const LEFT,
            blocks = in(reg) blocks.as_ptr(),
            stride = in(reg) stride * size_of::<Block>(),
            weights = in(reg) &weights.quads,
            line = in(reg) size_of::<[i32; PANEL]>(),
            options(nostack, readonly, preserves_flags),
        );
    }
}

/// # Safety
///
/// The tiles must have `SHAPES`.
#[inline(always)]
unsafe fn store_tiles<const LOW: u8, const HIGH: u8>(sums: &mut Sums) {
    // SAFETY: the two tiles fill `sums` exactly.
    unsafe {
        asm!(
            "tilestored [{sums} + {line}], tmm{low}",
            "tilestored [{sums} + {line} + 64], tmm{high}",
            low = const LOW,
            high = const HIGH,
            sums = in(reg) sums,
            line = in(reg) size_of::<[__m512i; 2]>(),
            options(nostack, preserves_flags),
        );
    }
}
