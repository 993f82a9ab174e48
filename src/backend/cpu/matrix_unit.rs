//! Matmuls of Q8 weights on a CPU's matrix unit, which multiplies tiles of bf16.
//!
//! Integer tiles would have to be stored and scaled after every block of 32, which costs more than they gain. So both
//! operands get their scales first. Rounding them to bf16 adds about a thirtieth to the error of having eight bits.

use std::cell::RefCell;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::Kernels;
use super::block::{BLOCK, Block};
use super::gemm::{Rows, STRIP};
use super::isa::Isa;
use super::linear::{AlignedLine, finish, panel_bias};
use super::packing::{Matrix, PANEL, PanelBlock};
use super::target::{Piece, Target};
use crate::graph::Activation;

/// The rows that are multiplied together.
pub(super) const GROUP: usize = 32;
/// The blocks of weights that are rounded at a time. They fill most of the first-level cache.
pub(super) const CHUNK: usize = 16;
/// With less depth, a tile's sums take longer to store than to make.
pub(super) const MIN_DEPTH: usize = 8 * BLOCK;
/// A band of rounded activations stays in the second-level cache, and its sums for a panel stay near.
const BAND_BYTES: usize = 1 << 20;
const MAX_BAND_GROUPS: usize = 16;

/// Two tiles, each of 16 lines of 16 pairs of bf16: one block of a group's rows, or of a panel's outputs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct TilePair(pub [[u32; 16]; 32]);

/// What one thread multiplies a panel in.
pub(super) struct Workspace {
    /// A chunk of the panel.
    pub rounded: Vec<TilePair>,
    /// For whole groups of rows.
    pub results: Vec<AlignedLine>,
}

pub(super) trait MatrixUnit: Sync {
    /// Rounds the first `rows`, at most a group's, into a pair of tiles for each block.
    fn round_rows(&self, left: Rows<Block>, rows: usize, tiles: &mut [TilePair]);

    /// `left` holds the blocks of one group after another. `next` is the panel after this.
    fn multiply(&self, left: &[TilePair], panel: &[PanelBlock], next: &[u8], work: &mut Workspace);
}

thread_local! {
    /// Kept, since fresh pages would cost as much as the rounding.
    static BAND: RefCell<Vec<TilePair>> = const { RefCell::new(Vec::new()) };
    static WORKSPACE: RefCell<Workspace> =
        RefCell::new(Workspace { rounded: vec![TilePair::zeroed(); CHUNK], results: Vec::new() });
}

impl<I: Isa> Kernels<'_, I> {
    pub(super) fn linear_on_tiles(
        self,
        unit: &dyn MatrixUnit,
        left: Rows<Block>,
        matrix: Matrix,
        activation: Activation,
        mut target: Target,
    ) {
        let (blocks, groups) = (matrix.dense.inputs / BLOCK, target.rows().div_ceil(GROUP));
        let max_groups = (BAND_BYTES / size_of::<TilePair>() / blocks).clamp(1, MAX_BAND_GROUPS);
        let band_rows = GROUP * groups.div_ceil(groups.div_ceil(max_groups));
        BAND.with_borrow_mut(|tiles| {
            tiles.resize(tiles.len().max(band_rows / GROUP * blocks), TilePair::zeroed());
            for first in (0..target.rows()).step_by(band_rows) {
                let band = target.take_rows(band_rows);
                let (rows, tiles) = (band.rows(), &mut tiles[..band.rows().div_ceil(GROUP) * blocks]);
                self.pool.each((0..rows).step_by(GROUP).zip(tiles.chunks_mut(blocks)), |(row, tiles)| {
                    unit.round_rows(left.skip(first + row), GROUP.min(rows - row), tiles);
                });
                self.pool.each(band.split_ever_finer(rows, PANEL, self.pool.available()), |piece| {
                    WORKSPACE
                        .with_borrow_mut(|work| self.multiply_tiles((unit, work), tiles, matrix, activation, piece));
                });
            }
        });
    }

    fn multiply_tiles(
        self,
        (unit, work): (&dyn MatrixUnit, &mut Workspace),
        left: &[TilePair],
        matrix: Matrix,
        activation: Activation,
        Piece { column: first_output, mut target, .. }: Piece,
    ) {
        let rows = target.rows();
        work.results.resize(rows.next_multiple_of(GROUP), AlignedLine::zeroed());
        for column in (0..target.columns()).step_by(PANEL) {
            let (index, bias) = ((first_output + column) / PANEL, panel_bias(matrix.dense, first_output + column));
            unit.multiply(left, cast_slice(matrix.panel(index)), matrix.panel(index + 1), work);
            for (row, lines) in (0..).step_by(STRIP).zip(work.results[..rows].chunks_mut(STRIP)) {
                let scaling = (matrix.dense.gain, &bias);
                finish(self.isa, cast_slice_mut(lines), scaling, activation, (row, column), &mut target);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use crate::backend::cpu;
    use crate::backend::verify::Tracer;
    use crate::graph::{Activation, Builder, Job, Runner, Weights};
    use crate::testing::{POOL, noise, relative_error};
    use crate::weights::{Element, Tensor};

    /// Several chunks of depth, and a last panel that is not whole.
    const SHAPE: [usize; 2] = [70, 27 * 32];

    fn product(x: &[f32], runner: impl FnOnce(&Arc<Weights>) -> Box<dyn Runner>) -> Vec<f32> {
        let values = Vec::from_iter(noise(1).take(SHAPE[0] * SHAPE[1]));
        let (mut weights, matrix) = (Weights::default(), Tensor::from_values(Element::Q8, &SHAPE, &values));
        let dense = weights.add_dense("matrix", vec![matrix], noise(2).take(SHAPE[0]).collect());
        let weights = Arc::new(weights);
        let mut builder = Builder::new(&weights);
        let input = builder.input([x.len() / SHAPE[1]], SHAPE[1]);
        let output = builder.linear(input, dense, Activation::None);
        runner(&weights).run(&Job::whole(&builder.finish(&[output]), vec![vec![x]])).unwrap().remove(0)
    }

    fn on_cpu(set: &str, x: &[f32]) -> Vec<f32> {
        product(x, |weights| Box::new(cpu::load(weights, set, &POOL).unwrap()))
    }

    #[test]
    fn several_bands_lose_little_more_than_integers_do_and_a_row_gives_the_same_bits_alone() {
        let x = Vec::from_iter(noise(3).take(547 * SHAPE[1]));
        let exact = product(&x, |_| Box::new(Tracer::default()));
        let of_integers = relative_error(&on_cpu("portable", &x), &exact);
        for set in cpu::kernel_sets() {
            let together = on_cpu(set, &x);
            // Narrow sums round the activations more coarsely.
            let allowed = if set.starts_with("amx") { 1.2 } else { 4.0 } * of_integers;
            assert!(relative_error(&together, &exact) < allowed, "{set}");
            for row in [0, 17, 300, 546] {
                let alone = on_cpu(set, &x[row * SHAPE[1]..][..SHAPE[1]]);
                assert!(alone == together[row * SHAPE[0]..][..SHAPE[0]], "{set}, row {row}");
            }
        }
    }

    #[test]
    fn a_value_that_is_not_finite_spoils_its_own_row_and_no_other() {
        for set in cpu::kernel_sets() {
            for spoiler in [f32::NAN, f32::from_bits(0x7FFF_FFFF), f32::INFINITY] {
                let mut x = Vec::from_iter(noise(3).take(3 * SHAPE[1]));
                x[SHAPE[1] + 500] = spoiler;
                let finite = |row: &[f32]| row.iter().filter(|value| value.is_finite()).count();
                assert!(on_cpu(set, &x).chunks(SHAPE[0]).map(finite).eq([SHAPE[0], 0, SHAPE[0]]), "{set}, {spoiler}");
            }
        }
    }
}
