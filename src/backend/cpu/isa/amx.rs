//! Intel's Advanced Matrix Extensions (AMX) as a matrix unit. In assembly, because the intrinsics are not stable.

use std::arch::asm;
use std::arch::x86_64::*;
use std::sync::LazyLock;

use super::bf16::{round_panel_block, round_rows};
use crate::backend::cpu::block::Block;
use crate::backend::cpu::gemm::Rows;
use crate::backend::cpu::linear::AlignedLine;
use crate::backend::cpu::matrix_unit::{CHUNK, GROUP, MatrixUnit, TilePair, Workspace};
use crate::backend::cpu::packing::PanelBlock;

const LINE_BYTES: usize = 64;

/// Exists only where the CPU has AMX and AVX-512, and the system lets this process use them.
pub(super) struct Amx(());

/// The operand of `ldtilecfg`. Tiles 0 to 3 hold sums, 4 and 5 activations, and 6 and 7 weights.
#[repr(C, align(64))]
struct Shapes {
    palette: [u8; 16],
    row_bytes: [u16; 16],
    rows: [u8; 16],
}

static SHAPES: Shapes = Shapes {
    palette: [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
    row_bytes: [64, 64, 64, 64, 64, 64, 64, 64, 0, 0, 0, 0, 0, 0, 0, 0],
    rows: [16, 16, 16, 16, 16, 16, 16, 16, 0, 0, 0, 0, 0, 0, 0, 0],
};

impl Amx {
    pub(super) fn detect() -> Option<&'static Self> {
        const BF16_AND_TILES: u32 = 1 << 22 | 1 << 24;
        static IS_USABLE: LazyLock<bool> = LazyLock::new(|| {
            // SAFETY: a CPU with AVX-512 has this leaf. Later versions of Rust call the function safe.
            #[allow(unused_unsafe)]
            let has_tiles = || unsafe { __cpuid_count(7, 0) }.edx & BF16_AND_TILES == BF16_AND_TILES;
            cfg!(target_os = "linux") && is_x86_feature_detected!("avx512bw") && has_tiles() && linux_permits_tiles()
        });
        IS_USABLE.then_some(&Self(()))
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

impl MatrixUnit for Amx {
    fn round_rows(&self, left: Rows<Block>, rows: usize, tiles: &mut [TilePair]) {
        // SAFETY: `self` proves the instructions.
        unsafe { round_rows(left, rows, tiles) }
    }

    fn multiply(&self, left: &[TilePair], panel: &[PanelBlock], next: &[u8], work: &mut Workspace) {
        // SAFETY: `self` proves the instructions, and the tiles have their shapes while they are used.
        unsafe {
            asm!("ldtilecfg [{}]", in(reg) &SHAPES, options(nostack, readonly));
            in_chunks(left, panel, next, work, |left, right, sums, is_first, fetch| {
                multiply_group(left, right, sums, is_first, fetch)
            });
            asm!("tilerelease", options(nostack, nomem));
        }
    }
}

/// Asks for the weights that come next, a few lines at a time.
struct Fetch<'a> {
    bytes: &'a [u8],
    lines_per_step: usize,
}

impl Fetch<'_> {
    #[inline(always)]
    fn step(&mut self) {
        let (now, later) = self.bytes.split_at(self.bytes.len().min(self.lines_per_step * LINE_BYTES));
        // SAFETY: every x86-64 has the instruction.
        now.chunks(LINE_BYTES).for_each(|line| unsafe { _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast()) });
        self.bytes = later;
    }
}

/// Rounds the panel chunk by chunk, and has `add` multiply each group by the chunk.
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn in_chunks(
    left: &[TilePair],
    panel: &[PanelBlock],
    next: &[u8],
    Workspace { rounded, results }: &mut Workspace,
    add: impl Fn(&[TilePair], &[TilePair], &mut [AlignedLine; GROUP], bool, &mut Fetch),
) {
    let groups = results.as_chunks_mut().0;
    let lines_per_step = size_of::<PanelBlock>().div_ceil(LINE_BYTES * groups.len());
    for (first, chunk) in (0..).step_by(CHUNK).zip(panel.chunks(CHUNK)) {
        chunk.iter().zip(&mut *rounded).for_each(|(block, tiles)| round_panel_block(block, tiles));
        let later = bytemuck::cast_slice(&panel[first + chunk.len()..]);
        let mut fetch = Fetch { bytes: if later.is_empty() { next } else { later }, lines_per_step };
        for (left, sums) in left.chunks(panel.len()).zip(&mut *groups) {
            add(&left[first..][..chunk.len()], rounded, sums, first == 0, &mut fetch);
        }
    }
}

/// Adds to `sums`, or replaces them if this `is_first`.
///
/// # Safety
///
/// The tiles must have `SHAPES`.
#[inline(always)]
unsafe fn multiply_group(
    left: &[TilePair],
    right: &[TilePair],
    sums: &mut [AlignedLine; GROUP],
    is_first: bool,
    fetch: &mut Fetch,
) {
    let (sums, pitch) = (sums.as_mut_ptr(), size_of::<AlignedLine>());
    // SAFETY: four tiles cover the sums exactly, and two each pair.
    unsafe {
        if is_first {
            asm!("tilezero tmm0", "tilezero tmm1", "tilezero tmm2", "tilezero tmm3", options(nostack, nomem));
        } else {
            asm!(
                "tileloaddt1 tmm0, [{sums} + {pitch}]",
                "tileloaddt1 tmm1, [{sums} + {pitch} + 64]",
                "tileloaddt1 tmm2, [{sums} + {pitch} + 2048]",
                "tileloaddt1 tmm3, [{sums} + {pitch} + 2112]",
                sums = in(reg) sums,
                pitch = in(reg) pitch,
                options(nostack, readonly, preserves_flags),
            );
        }
        for (left, right) in left.iter().zip(right) {
            // The activations pass by without pushing the weights out of the first-level cache.
            asm!(
                "tileloaddt1 tmm4, [{left} + {line}]",
                "tileloadd tmm6, [{right} + {line}]",
                "tdpbf16ps tmm0, tmm4, tmm6",
                "tileloadd tmm7, [{right} + {line} + 1024]",
                "tdpbf16ps tmm1, tmm4, tmm7",
                "tileloaddt1 tmm5, [{left} + {line} + 1024]",
                "tdpbf16ps tmm2, tmm5, tmm6",
                "tdpbf16ps tmm3, tmm5, tmm7",
                left = in(reg) left,
                right = in(reg) right,
                line = in(reg) LINE_BYTES,
                options(nostack, readonly, preserves_flags),
            );
            fetch.step();
        }
        asm!(
            "tilestored [{sums} + {pitch}], tmm0",
            "tilestored [{sums} + {pitch} + 64], tmm1",
            "tilestored [{sums} + {pitch} + 2048], tmm2",
            "tilestored [{sums} + {pitch} + 2112], tmm3",
            sums = in(reg) sums,
            pitch = in(reg) pitch,
            options(nostack, preserves_flags),
        );
    }
}

/// All but the tile instructions, for the tests of a machine that has only AVX-512.
#[cfg(test)]
pub(super) struct Emulated(());

#[cfg(test)]
impl Emulated {
    pub(super) fn detect() -> Option<&'static Self> {
        is_x86_feature_detected!("avx512bw").then_some(&Self(()))
    }

    #[target_feature(enable = "avx512f,avx512bw")]
    fn multiply_group(left: &[TilePair], right: &[TilePair], sums: &mut [AlignedLine; GROUP], is_first: bool) {
        let halves = |pair: u32| [f32::from_bits(pair << 16), f32::from_bits(pair & 0xFFFF_0000)];
        for (row, line) in sums.iter_mut().enumerate() {
            let mut totals = if is_first { [0.0; 32] } else { line.0 };
            for (left, right) in left.iter().zip(right) {
                for (k, [even, odd]) in left.0[row].map(halves).into_iter().enumerate() {
                    for (totals, pairs) in
                        totals.as_chunks_mut::<16>().0.iter_mut().zip([k, 16 + k].map(|at| &right.0[at]))
                    {
                        for (total, [first, second]) in totals.iter_mut().zip(pairs.iter().copied().map(halves)) {
                            *total += odd.mul_add(second, even * first);
                        }
                    }
                }
            }
            line.0 = totals;
        }
    }
}

#[cfg(test)]
impl MatrixUnit for Emulated {
    fn round_rows(&self, left: Rows<Block>, rows: usize, tiles: &mut [TilePair]) {
        // SAFETY: `self` proves the instructions.
        unsafe { round_rows(left, rows, tiles) }
    }

    fn multiply(&self, left: &[TilePair], panel: &[PanelBlock], next: &[u8], work: &mut Workspace) {
        // SAFETY: as above.
        unsafe {
            in_chunks(left, panel, next, work, |left, right, sums, is_first, _| {
                Self::multiply_group(left, right, sums, is_first)
            });
        }
    }
}
