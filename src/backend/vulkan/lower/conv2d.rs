//! A convolution over time and frequency, as a matmul that gathers its rows by the table of `shaders/stencil.glsl`.

use super::gemm::Gemm;
use super::operand::Operand;
use super::{Call, Lowering, pieces};
use crate::backend::vulkan::kernels::dispatch::Matrix;
use crate::backend::vulkan::kernels::set::Kernel;
use crate::backend::vulkan::weights::packing::PackedLayout;
use crate::backend::vulkan::weights::upload::Weight;
use crate::graph::{Node, Onto, Stencil, Taps};

impl Lowering<'_> {
    pub(super) fn conv2d(&mut self, node: &Node, mut gemm: Gemm, stencil: Stencil, onto: Option<Onto>) {
        let Stencil { time, frequency, channels } = stencil;
        let (source, target) = (self.matrix(node.input), self.matrix(node.output));
        let (dense, bins) = (self.graph.weights().dense(gemm.dense), source.columns / channels);
        let (layout, output_bins) = (PackedLayout::of(dense, self.target.weights.tier), frequency.outputs(bins));
        if stencil.is_pointwise() && onto.is_none() {
            let by_bins = |x: Matrix| Matrix::new(x.start, x.element_bytes, x.rows * bins, x.columns / bins);
            let gain = self.precision(node.input).gains()[0];
            self.work_per_row /= bins as f64;
            return self.gemm(Operand { gain, ..Operand::plain(by_bins(source)) }, by_bins(target), gemm);
        }
        gemm.adds_to_target = onto.is_some();

        let axis = |taps: Taps, length| [[taps.count, taps.stride], [taps.dilation, length]];
        let header = [&axis(time, 0)[..], &axis(frequency, bins), &[[channels, output_bins]]].concat();
        let centres = self.graph.segments(node.input).iter().flat_map(|segment| {
            let around = |row: usize| (row - segment.start).min(0xFFFF) | (segment.end - 1 - row).min(0xFFFF) << 16;
            segment.clone().step_by(time.stride).map(move |row| [row, around(row)])
        });
        let centres: Vec<_> = centres.collect();

        let tile = &self.target.kernels.conv2d_tile;
        let read =
            Matrix { columns: (2 * time.reach() + 1) * source.stride, stride: time.stride * source.stride, ..source };
        let max = self.max_rows(&[read, target]).min(self.target.info.limits.grid * tile.rows / output_bins);
        for times in pieces(target.rows, max) {
            let own = &centres[times.clone()];
            let rows =
                own[0][0].saturating_sub(time.reach())..source.rows.min(own[own.len() - 1][0] + time.reach() + 1);
            let entries = header.iter().copied().chain(own.iter().map(|&[row, around]| [row - rows.start, around]));
            let table = self.table(&Vec::from_iter(entries.map(|entry| entry.map(|word| word as u32))));
            let source = source.slice(&rows);
            let bins =
                Matrix::new(target.slice(&times).start, 4, times.len() * output_bins, target.columns / output_bins);
            for (part, columns) in pieces(dense.outputs, self.target.weights.part_outputs(&layout)).enumerate() {
                let first = onto.map_or(0, |onto| onto.channel) + columns.start;
                let target = bins.with_columns(&(first..first + columns.len()));
                let [across, down] = tile.grid(target.rows, target.columns);
                self.push(Call {
                    kernel: Kernel::Conv2d,
                    weight: Some(Weight::Dense { id: gemm.dense, part }),
                    source,
                    target,
                    side: Some(table.clone()),
                    arguments: &gemm.arguments(Operand::plain(source), &target, &layout, dense.inputs).words(),
                    grid: [across, down, 1],
                    rows: times.len(),
                });
            }
        }
    }
}
