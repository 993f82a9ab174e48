//! Depthwise convolutions. A dispatch may start and end within a segment, since a subsampler's are large.

use super::{Call, Lowering, activation_code, pieces};
use crate::backend::vulkan::kernels::dispatch::Matrix;
use crate::backend::vulkan::kernels::set::Kernel;
use crate::backend::vulkan::kernels::shaders::depthwise;
use crate::backend::vulkan::weights::upload::Weight;
use crate::graph::{Activation, Filters, Node, Prologue, Stencil};

impl Lowering<'_> {
    pub(super) fn depthwise(&mut self, node: &Node, prologue: Prologue, filters: Filters, activation: Activation) {
        let (Stencil { time, frequency, channels }, graph) = (filters.stencil, self.graph);
        let (source, target) = (self.matrix(node.input), self.matrix(node.output));
        let (kernel, workgroup_rows, [stride, reach], source_bins, stem) = match prologue {
            Prologue::Stem(stem) => (Kernel::Stem, 4, [4, 3], source.columns, Some(Weight::Table(stem.table))),
            Prologue::Glu => (Kernel::GatedDepthwise, 4 * self.target.kernels.gated_rows(), [1, time.reach()], 1, None),
            Prologue::None => (Kernel::Depthwise, 16, [time.stride, time.reach()], source.columns / channels, None),
        };
        let arguments = depthwise::Arguments {
            channels,
            source_bins,
            target_bins: target.columns / channels,
            time_taps: time.count,
            time_stride: time.stride,
            frequency_taps: frequency.count,
            frequency_stride: frequency.stride,
            activation: activation_code(activation),
            source_gain: self.precision(node.input).gains()[0].recip(),
            target_gain: self.precision(node.output).gains()[0],
        };
        let read = Matrix { columns: (2 * reach + stride) * source.stride, stride: stride * source.stride, ..source };
        for rows in pieces(target.rows, self.max_rows(&[read, target])) {
            let segments = graph.segments(node.input).iter().zip(graph.segments(node.output));
            // Each segment's source, its target, and those of its rows that this dispatch writes.
            let runs = segments
                .filter(|(_, to)| to.start < rows.end && rows.start < to.end)
                .map(|(from, to)| (from, to, rows.start.max(to.start) - to.start..rows.end.min(to.end) - to.start));
            let runs = Vec::from_iter(runs);
            let ((first, _, opening), (last, _, closing)) = (&runs[0], &runs[runs.len() - 1]);
            let read = first.start + (opening.start * stride).saturating_sub(reach)
                ..last.end.min(last.start + (closing.end - 1) * stride + reach + 1);
            let entries = runs.iter().flat_map(|(from, to, own)| {
                let target_row = to.start + own.start - rows.start;
                [[from.start.wrapping_sub(read.start), from.len()], [own.start, target_row], [own.len(), 0]]
            });
            let table = self.table(&Vec::from_iter(entries.map(|entry| entry.map(|word| word as u32))));
            let longest = runs.iter().map(|(_, _, own)| own.len()).fold(0, usize::max);
            self.push(Call {
                kernel,
                weight: Some(Weight::Table(filters.table)),
                source: source.slice(&read),
                target: target.slice(&rows),
                side: Some(table),
                arguments: &arguments.words(),
                grid: [target.columns.div_ceil(128), longest.div_ceil(workgroup_rows), runs.len()],
                rows: rows.len(),
            })
            .second_weight = stem;
        }
    }
}
