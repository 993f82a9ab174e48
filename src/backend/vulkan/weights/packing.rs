//! Weight packing: the layout of a matrix on the device, which `shaders/panels.glsl` reads.
//!
//! A panel holds 32 outputs: their gains, their biases, then lines of 16 bytes with one output after another, so that
//! neighbouring threads read neighbouring lines. The depth is padded with zeros to whole blocks of 32. A Q8 block is
//! two lines of quants for each output, then the outputs' scales.

use anyhow::Result;
use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::backend::vulkan::Tier;
use crate::graph::{Dense, RowBuffer};
use crate::weights::{Element, Q8_BLOCK_VALUES, split_q8_block};

pub(crate) const PANEL: usize = 32;
const LINE_BYTES: usize = 16;
const HEADER_BYTES: usize = 2 * PANEL * size_of::<f32>();
/// Rows that will be multiplied as halves are scaled to this peak, clear of both ends of f16's range.
const SCALED_PEAK: f32 = 16_384.0;

type Line = [u8; LINE_BYTES];

#[derive(Clone, Copy)]
pub(crate) struct PackedLayout {
    pub element: Element,
    pub panel_bytes: usize,
    pub count: usize,
}

impl PackedLayout {
    pub fn of(dense: &Dense, tier: Tier) -> Self {
        let is_rounded = (dense.element, tier) == (Element::F32, Tier::Coopmat) && !dense.is_exact;
        let element = if is_rounded { Element::F16 } else { dense.element };
        let panel_bytes = HEADER_BYTES + PANEL * element.bytes(dense.inputs.next_multiple_of(Q8_BLOCK_VALUES));
        Self { element, panel_bytes, count: dense.outputs.div_ceil(PANEL) }
    }

    pub fn panel_lines(&self) -> usize {
        self.panel_bytes / LINE_BYTES
    }

    /// Writes one panel, and gives an upper bound of each of its rows' magnitudes.
    pub fn pack(&self, dense: &Dense, panel: usize, bytes: &mut [u8]) -> Result<[f32; PANEL]> {
        let rows = panel * PANEL..dense.outputs.min((panel + 1) * PANEL);
        if rows.len() < PANEL || !dense.inputs.is_multiple_of(Q8_BLOCK_VALUES) {
            bytes.fill(0);
        }
        let (header, body) = bytes.split_at_mut(HEADER_BYTES);
        let lines = body.as_chunks_mut().0;
        let ([mut gains, mut biases, mut peaks], mut buffer) = ([[0.0; PANEL]; 3], RowBuffer::default());
        for (lane, output) in rows.clone().enumerate() {
            let row = dense.row(output, &mut buffer);
            peaks[lane] = dense.checked_peak(row)?;
            let is_copied = self.element == dense.element && self.element != Element::Q8;
            let scale = if is_copied { 1.0 } else { power_of_two_within(SCALED_PEAK, peaks[lane]) };
            match self.element {
                Element::Q8 => put_blocks(row, scale, lane, lines),
                _ if is_copied => put_lines(row, lane, lines),
                _ => put_lines(bytemuck::cast_slice(&to_f16(row, scale)), lane, lines),
            }
            (gains[lane], biases[lane]) = (dense.gain / scale, dense.bias[output]);
        }
        header.copy_from_slice(bytemuck::cast_slice(&[gains, biases]));
        dense.release(rows);
        Ok(peaks)
    }
}

/// The largest power of two that keeps `peak` within `limit`. Scaling by it rounds nothing.
pub(crate) fn power_of_two_within(limit: f32, peak: f32) -> f32 {
    // Products of two such factors must stay finite.
    const MAX_FACTOR: f32 = (1u64 << 40) as f32;
    const EXPONENT_BITS: u32 = 0x7F80_0000;
    f32::from_bits((limit / peak).min(MAX_FACTOR).to_bits() & EXPONENT_BITS)
}

fn to_f16(row: &[u8], scale: f32) -> Vec<f16> {
    let scaled: Vec<f32> = row.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes) * scale).collect();
    let mut halves = vec![f16::ZERO; scaled.len()];
    halves.convert_from_f32_slice(&scaled);
    halves
}

fn put_lines(row: &[u8], lane: usize, lines: &mut [Line]) {
    for (piece, line) in row.chunks(LINE_BYTES).zip(lines[lane..].iter_mut().step_by(PANEL)) {
        line[..piece.len()].copy_from_slice(piece);
    }
}

fn put_blocks(row: &[u8], scale: f32, lane: usize, lines: &mut [Line]) {
    const BLOCK_LINES: usize = 2 * PANEL + PANEL * size_of::<f16>() / LINE_BYTES;
    for (block, lines) in row.as_chunks().0.iter().zip(lines.as_chunks_mut::<BLOCK_LINES>().0) {
        let (step, quants) = split_q8_block(block);
        for (half, quants) in quants.as_chunks::<LINE_BYTES>().0.iter().enumerate() {
            // Unsigned, and with each word's middle bytes swapped, so that one mask picks out two neighbours.
            let words = bytemuck::cast::<Line, [u32; 4]>(*quants)
                .map(|word| (word & 0xFF00_00FF | word >> 8 & 0xFF00 | word << 8 & 0xFF_0000) ^ 0x8080_8080);
            lines[half * PANEL + lane] = bytemuck::cast(words);
        }
        let steps = lines[2 * PANEL..].as_flattened_mut().as_chunks_mut().0;
        steps[lane] = f16::from_f32_const(step.to_f32_const() * scale).to_le_bytes();
    }
}
