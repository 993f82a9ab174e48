//! The ops that are matmuls, and the choice of a kernel for each.

use super::operand::{FEW_ROWS, Form, Normaliser, Operand};
use super::precision::Precision;
use super::{Call, Lowering, activation_code, longest_segment, pieces};
use crate::backend::vulkan::kernels::dispatch::Matrix;
use crate::backend::vulkan::kernels::set::{Access, GEMV_TILE, Kernel, UNALIGNED_TILE, element_code};
use crate::backend::vulkan::kernels::shaders::gemm;
use crate::backend::vulkan::kernels::tiles::{SIZES, Tile};
use crate::backend::vulkan::weights::packing::PackedLayout;
use crate::backend::vulkan::weights::upload::Weight;
use crate::graph::{Activation, DenseId, Graph, Node, Op};
use crate::weights::Element;

#[derive(Clone, Copy)]
pub(super) struct Gemm {
    pub dense: DenseId,
    activation: Activation,
    pub adds_to_target: bool,
    /// What the target is to be multiplied by.
    target_gains: [f32; 3],
}

impl Gemm {
    pub(super) fn plain(dense: DenseId, activation: Activation) -> Self {
        Self { dense, activation, adds_to_target: false, target_gains: [1.0; 3] }
    }

    pub(super) fn arguments(
        self,
        operand: Operand,
        target: &Matrix,
        layout: &PackedLayout,
        depth: usize,
    ) -> gemm::Arguments {
        let (norm, [query_gain, key_gain, value_gain]) = (operand.norm(), self.target_gains);
        gemm::Arguments {
            rows: target.rows,
            columns: target.columns,
            depth,
            element: element_code(layout.element),
            panel_size: layout.panel_lines(),
            activation: activation_code(self.activation),
            adds_to_target: self.adds_to_target,
            group_stride: operand.matrix.group_stride,
            source_gain: operand.gain.recip(),
            query_gain,
            key_gain,
            value_gain,
            normalises: norm.is_some(),
            epsilon: norm.map_or(0.0, |norm| norm.epsilon),
            norm_gain: operand.gain,
        }
    }
}

/// For a convolution's copy of a segment between rows of zeros.
pub(super) fn padding_bytes(graph: &Graph, node: &Node) -> usize {
    let padding = match node.op {
        Op::GroupConv { kernel, .. } => kernel,
        Op::Conv { padding: padding @ 1.., .. } => 2 * padding,
        _ => return 0,
    };
    4 * (longest_segment(graph, node.input) + padding) * graph.columns(node.input)
}

impl Lowering<'_> {
    pub(super) fn linear(&mut self, node: &Node, gemm: Gemm) {
        let operand = self.operand(node);
        let (adds_to_target, target_gains) = (node.overwrites().is_some(), self.precision(node.output).gains());
        self.gemm(operand, self.matrix(node.output), Gemm { adds_to_target, target_gains, ..gemm });
    }

    /// A window of rows is consecutive in memory, so overlapping rows of a plain GEMM make the convolution.
    pub(super) fn conv(&mut self, node: &Node, gemm: Gemm, kernel: usize, stride: usize, padding: usize) {
        let (source, target) = (self.matrix(node.input), self.matrix(node.output));
        let gemm = Gemm { target_gains: self.precision(node.output).gains(), ..gemm };
        // The copy that pads a bounded input also makes halves of it.
        let (element_bytes, gain) = match self.precision(node.input) {
            Precision::Bounded(gain) if padding > 0 && target.is_aligned() => (2, gain),
            _ => (4, 1.0),
        };
        for (from, to) in self.graph.segments(node.input).iter().zip(self.graph.segments(node.output)) {
            let mut x = source.slice(from);
            if padding > 0 {
                let padded = Matrix::new(self.scratch(), element_bytes, x.rows + 2 * padding, x.columns);
                self.copy(x, padded, padding, gain);
                x = padded;
            }
            let windows = Matrix { rows: to.len(), columns: kernel * x.columns, stride: stride * x.columns, ..x };
            self.gemm(Operand { gain, ..Operand::plain(windows) }, target.slice(to), gemm);
        }
    }

    pub(super) fn group_conv(&mut self, node: &Node, gemm: Gemm, kernel: usize, groups: usize) {
        for segment in self.graph.segments(node.input) {
            let x = self.matrix(node.input).slice(segment).in_groups(groups);
            let padded = Matrix::new(self.scratch(), 4, x.rows + kernel - 1, x.columns);
            let padded = Matrix { groups, group_stride: padded.rows * x.columns, ..padded };
            self.copy(x, padded, kernel / 2, 1.0);
            let windows = Matrix { rows: x.rows, columns: kernel * x.columns, ..padded };
            self.gemm(Operand::plain(windows), x, Gemm { adds_to_target: true, ..gemm });
        }
    }

    pub(super) fn gemm(&mut self, operand: Operand, target: Matrix, gemm: Gemm) {
        let (source, dense) = (operand.matrix, self.graph.weights().dense(gemm.dense));
        let norm = operand.norm();
        let layout = PackedLayout::of(dense, self.target.weights.tier);
        let part_outputs = self.target.weights.part_outputs(&layout);
        let [query_gain, key_gain, value_gain] = gemm.target_gains;
        let is_uniform = target.groups == 1 && query_gain == key_gain && key_gain == value_gain;
        assert!(is_uniform || target.groups * target.columns <= part_outputs, "only a plain matrix can have parts");
        for (part, columns) in pieces(target.columns, part_outputs).enumerate() {
            for rows in pieces(target.rows, self.max_rows(&[source, target])) {
                let (source, target) = (source.slice(&rows), target.slice(&rows).with_columns(&columns));
                let (mut kernel, mut grid) =
                    self.gemm_kernel(Operand { matrix: source, ..operand }, &target, layout.element);
                let (weight, mut slices) = (Weight::Dense { id: gemm.dense, part }, None);
                let arguments = gemm.arguments(operand, &target, &layout, dense.inputs);
                if matches!(kernel, Kernel::CoopGemm { .. } | Kernel::NormCoopGemm { .. })
                    && let Some((own_kernel, own_grid, window)) = self.expanded(weight, &arguments)
                {
                    (kernel, grid, slices) = (own_kernel, own_grid, Some(window));
                }
                let dispatch = self.push(Call {
                    kernel,
                    weight: Some(weight),
                    source,
                    target,
                    side: None,
                    arguments: &arguments.words(),
                    grid: [grid[0], grid[1], target.groups],
                    rows: target.rows,
                });
                dispatch.second_weight = norm.map(|norm| Weight::Table(norm.table));
                if let Some(slices) = slices {
                    dispatch.windows[3] = slices;
                }
            }
        }
    }

    /// The kernel and its grid, if a flat tile is best.
    fn flat_kernel(&self, operand: Operand, target: &Matrix, element: Element) -> Option<(Kernel, [usize; 2])> {
        let node = &self.graph.nodes[self.step];
        let tiles = self.target.flat_tiles(self.graph.rows(node.input), operand.matrix.columns)?;
        let reads_halves = operand.matrix.access(target) == Access::Halves;
        let (kernel, tile) = match (operand.form, node.op) {
            (Form::Unnormalised(_, Normaliser::FlatTile), _) => (Kernel::NormFlatGemm { element }, &tiles.normalising),
            (Form::Plain, Op::Linear { .. } | Op::Head { .. }) if reads_halves => {
                let fills = target.columns >= 2 * self.target.info.cores * tiles.plain[1].columns;
                let is_wide = self.target.forced_tile.map_or(fills, |size| size < SIZES - 1);
                (Kernel::FlatGemm { is_wide, element }, &tiles.plain[usize::from(is_wide)])
            }
            _ => return None,
        };
        Some((kernel, tile.grid(target.rows, target.columns)))
    }

    /// The kernel for a shape, and its grid.
    fn gemm_kernel(&self, operand: Operand, target: &Matrix, element: Element) -> (Kernel, [usize; 2]) {
        let (kernels, access) = (self.target.kernels, operand.matrix.access(target));
        let best = |tiles: &[Tile; SIZES], largest| {
            let size = self.target.tile_size(tiles, largest, [target.rows, target.columns, target.groups]);
            (size, tiles[size].grid(target.rows, target.columns))
        };
        let node = &self.graph.nodes[self.step];
        if let Some(flat) = self.flat_kernel(operand, target, element) {
            return flat;
        }
        let is_for_gemv = match operand.form {
            // Beside cooperative matrices that kernel is not compiled for f32 weights.
            Form::Plain if kernels.coopmat.is_some() && element == Element::F32 => false,
            // Beside integer tiles that kernel rounds its source, which a convolution's other rows are not.
            Form::Plain
                if kernels.integer_tiles.is_some() && matches!(node.op, Op::Conv { .. } | Op::Conv2d { .. }) =>
            {
                false
            }
            Form::Plain => target.rows <= FEW_ROWS && access != Access::Any && target.groups == 1,
            Form::Unnormalised(_, kernel) => kernel == Normaliser::Gemv,
            Form::Quantized => false,
        };
        if is_for_gemv {
            return (
                Kernel::Gemv { element },
                [target.columns.div_ceil(GEMV_TILE[1]), target.rows.div_ceil(GEMV_TILE[0])],
            );
        }
        match (operand.form, &kernels.coopmat, &kernels.integer_tiles) {
            (Form::Unnormalised(..), Some(tiles), _) => {
                let tile = tiles.normalising.as_ref().expect("the norm was left to this tile");
                (Kernel::NormCoopGemm { element }, tile.grid(target.rows, target.columns))
            }
            (Form::Quantized, _, Some(tiles)) => {
                let (size, grid) = best(tiles, self.target.largest_tile);
                (Kernel::DotGemm { size }, grid)
            }
            (_, Some(tiles), _) if access == Access::Halves => {
                let (size, grid) = best(&tiles.gemm, self.target.largest_tile);
                (Kernel::CoopGemm { size, element }, grid)
            }
            _ if access == Access::Any => (
                Kernel::Gemm { size: UNALIGNED_TILE },
                kernels.float_tiles[UNALIGNED_TILE].grid(target.rows, target.columns),
            ),
            (_, coopmat, integers) => {
                // Only the tier's own kernel has been timed.
                let largest = if coopmat.is_none() && integers.is_none() { self.target.largest_tile } else { 0 };
                let (size, grid) = best(&kernels.float_tiles, largest);
                (Kernel::Gemm { size }, grid)
            }
        }
    }
}
