//! Brings a matmul's input into the form that the tier's fastest kernel reads: normalised, as halves, or as integers.

use super::precision::{Precision, norm_gain};
use super::{Call, Lowering, Target, pieces};
use crate::backend::vulkan::ALIGNMENT;
use crate::backend::vulkan::kernels::dispatch::Matrix;
use crate::backend::vulkan::kernels::set::Kernel;
use crate::backend::vulkan::kernels::shaders::{copy, quantize};
use crate::backend::vulkan::kernels::tiles::SIZES;
use crate::graph::{Activation, Graph, Node, Norm, Op};
use crate::weights::{Element, Q8_BLOCK_VALUES};

/// Up to this many rows, a tile would be mostly empty.
pub(super) const FEW_ROWS: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub matrix: Matrix,
    /// What it has been multiplied by, or will be once it is normalised.
    pub gain: f32,
    pub form: Form,
}

#[derive(Clone, Copy)]
pub(super) enum Form {
    Plain,
    /// The kernel is to apply this norm.
    Unnormalised(Norm, Normaliser),
    /// As `shaders/quantize.comp` writes it.
    Quantized,
}

/// The kernels that can normalise their source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Normaliser {
    Gemv,
    FlatTile,
    Tile,
}

impl Operand {
    pub fn plain(matrix: Matrix) -> Self {
        Self { matrix, gain: 1.0, form: Form::Plain }
    }

    /// What the kernel is to apply.
    pub fn norm(&self) -> Option<Norm> {
        if let Form::Unnormalised(norm, _) = self.form { Some(norm) } else { None }
    }
}

/// The passes over the input that come before the matmul. Each writes to the node's scratch.
struct Passes {
    /// With the gain of its output, if that is f16.
    norm: Option<(Norm, Option<f32>)>,
    to_halves: Option<f32>,
    quantizes: bool,
    /// A norm that needs no pass, with its kernel and its gain.
    folded: Option<(Norm, (Normaliser, f32))>,
}

impl Passes {
    fn of(graph: &Graph, node: &Node, precisions: &[Precision], target: &Target) -> Self {
        let (rows, depth, kernels) = (graph.rows(node.input), graph.columns_read(node).len(), target.kernels);
        let dense = graph.weights().dense(node.op.dense().expect("a matmul"));
        let norm = if let Op::Linear { norm, .. } = node.op { norm } else { None };
        let is_aligned =
            depth.is_multiple_of(4) && (dense.outputs.is_multiple_of(4) || matches!(node.op, Op::Head { .. }));
        let gain = norm
            .filter(|_| kernels.coopmat.is_some())
            .and_then(|norm| norm_gain(norm, depth, &target.weights.magnitudes));
        // Each workgroup normalises its rows again, which pays only while they all run at once.
        let suits_tile = kernels.coopmat.as_ref().and_then(|tiles| tiles.normalising.as_ref()).is_some_and(|tile| {
            let is_small = || tile.grid(rows, dense.outputs).iter().product::<usize>() <= 2 * target.info.cores;
            depth <= tile.span() && target.forced_tile.map_or_else(is_small, |size| size == SIZES - 1)
        });
        let suits_flat_tile = target.flat_tiles(rows, depth).is_some_and(|tiles| depth <= tiles.normalising.span());
        let normaliser = match gain {
            Some(gain) if suits_flat_tile => Some((Normaliser::FlatTile, gain)),
            _ if rows <= FEW_ROWS => (depth <= kernels.gemv_span()).then_some((Normaliser::Gemv, 1.0)),
            _ => gain.filter(|_| suits_tile).map(|gain| (Normaliser::Tile, gain)),
        };
        let folded = norm.zip(normaliser).filter(|_| is_aligned);
        Self {
            norm: norm.filter(|_| folded.is_none()).map(|norm| (norm, gain)),
            to_halves: match precisions[node.input.index()] {
                Precision::Bounded(gain) if norm.is_none() && rows > FEW_ROWS => Some(gain),
                _ => None,
            },
            quantizes: kernels.integer_tiles.is_some() && dense.element == Element::Q8 && is_aligned && rows > FEW_ROWS,
            folded,
        }
    }

    /// The copy of floats or halves, and then the quantised one, from `start` on.
    fn copies(&self, start: usize, rows: usize, depth: usize) -> ([Option<Matrix>; 2], usize) {
        let element_bytes = match (self.norm, self.to_halves) {
            (Some((_, None)), _) => Some(size_of::<f32>()),
            (None, None) => None,
            _ => Some(2),
        };
        let words = (depth / 4 + depth / Q8_BLOCK_VALUES).next_multiple_of(4);
        let mut end = start;
        let shapes = [element_bytes.map(|bytes| (bytes, depth)), self.quantizes.then_some((4, words))];
        let copies = shapes.map(|shape| {
            let copy = shape.map(|(bytes, columns)| Matrix::new(end, bytes, rows, columns))?;
            end += (rows * copy.row_bytes()).next_multiple_of(ALIGNMENT);
            Some(copy)
        });
        (copies, end)
    }
}

pub(super) fn scratch_bytes(graph: &Graph, node: &Node, precisions: &[Precision], target: &Target) -> usize {
    Passes::of(graph, node, precisions, target).copies(0, graph.rows(node.input), graph.columns_read(node).len()).1
}

impl Lowering<'_> {
    pub(super) fn operand(&mut self, node: &Node) -> Operand {
        let source = self.matrix(node.input).with_columns(&self.graph.columns_read(node));
        let passes = Passes::of(self.graph, node, &self.plan.precisions, self.target);
        if let Some((norm, (kernel, gain))) = passes.folded {
            return Operand { matrix: source, gain, form: Form::Unnormalised(norm, kernel) };
        }
        let ([copy, quantized], _) = passes.copies(self.scratch(), source.rows, source.columns);
        let mut operand =
            Operand { gain: self.precision(node.input).gains()[0], ..Operand::plain(copy.unwrap_or(source)) };
        if let Some((norm, gain)) = passes.norm {
            operand.gain = gain.unwrap_or(1.0);
            self.layer_norm([source, operand.matrix], norm, Activation::None, operand.gain);
        }
        for rows in pieces(source.rows, self.max_rows(&[source])) {
            if let Some(gain) = passes.to_halves {
                operand.gain = gain;
                self.copy(source.slice(&rows), operand.matrix.slice(&rows), 0, gain);
            }
            if let Some(quantized) = quantized {
                self.quantize(operand.matrix.slice(&rows), quantized.slice(&rows));
            }
        }
        quantized.map_or(operand, |matrix| Operand { matrix, gain: 1.0, form: Form::Quantized })
    }

    fn quantize(&mut self, source: Matrix, target: Matrix) {
        let blocks = source.columns / Q8_BLOCK_VALUES;
        self.push(Call {
            kernel: Kernel::Quantize,
            weight: None,
            source,
            target,
            side: None,
            arguments: &quantize::Arguments { rows: source.rows, blocks }.words(),
            grid: [blocks.div_ceil(16), source.rows.div_ceil(8), 1],
            rows: 0,
        });
    }

    pub(super) fn copy(&mut self, source: Matrix, target: Matrix, rows_before: usize, gain: f32) {
        self.push(Call {
            kernel: Kernel::Copy,
            weight: None,
            source,
            target,
            side: None,
            arguments: &copy::Arguments {
                rows: source.rows,
                columns: source.columns,
                rows_before,
                padded_rows: target.rows,
                target_gain: gain,
            }
            .words(),
            grid: [source.columns.div_ceil(128), target.rows.div_ceil(4), source.groups],
            rows: 0,
        });
    }
}
