//! Looks rows up in a matrix that is packed for matmuls.

use super::{Call, Lowering, pieces};
use crate::backend::vulkan::kernels::set::{Kernel, element_code};
use crate::backend::vulkan::kernels::shaders::embedding;
use crate::backend::vulkan::weights::packing::PackedLayout;
use crate::backend::vulkan::weights::upload::Weight;
use crate::graph::{DenseId, Node};

impl Lowering<'_> {
    pub(super) fn embedding(&mut self, node: &Node, id: DenseId) {
        let (source, target, dense) =
            (self.matrix(node.input), self.matrix(node.output), self.graph.weights().dense(id));
        let layout = PackedLayout::of(dense, self.target.weights.tier);
        for (part, ids) in pieces(dense.outputs, self.target.weights.part_outputs(&layout)).enumerate() {
            let arguments = embedding::Arguments {
                columns: target.columns,
                element: element_code(layout.element),
                panel_size: layout.panel_lines(),
                first_id: ids.start,
                ids: ids.len(),
            };
            for rows in pieces(target.rows, self.max_rows(&[source, target])) {
                self.push(Call {
                    kernel: Kernel::Embedding,
                    weight: Some(Weight::Dense { id, part }),
                    source: source.slice(&rows),
                    target: target.slice(&rows),
                    side: None,
                    arguments: &arguments.words(),
                    grid: [target.columns.div_ceil(512), rows.len(), 1],
                    rows: rows.len(),
                });
            }
        }
    }
}
