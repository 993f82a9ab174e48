//! The steps of an LSTM and of a transducer.

use super::{Call, Lowering, pieces};
use crate::backend::vulkan::kernels::set::Kernel;
use crate::backend::vulkan::kernels::shaders::{advance, lstm, lstm_cell};
use crate::backend::vulkan::weights::upload::Weight;
use crate::graph::{LstmColumns, Node, TableId, Transducer, Value};

/// Each step reads all the weights for a single row, so it takes as long as a matmul of this many times the work.
const LSTM_SLOWNESS: f64 = 16.0;

impl Lowering<'_> {
    pub(super) fn lstm_cell(&mut self, node: &Node, LstmColumns { outputs, cells, switch }: LstmColumns) {
        let (source, target) = (self.matrix(node.input), self.matrix(node.output));
        let hidden = source.columns / 4;
        let arguments =
            lstm_cell::Arguments { hidden, outputs_column: outputs, cells_column: cells, switch_column: switch };
        for rows in pieces(source.rows, self.max_rows(&[source, target])) {
            self.push(Call {
                kernel: Kernel::LstmCell,
                weight: None,
                source: source.slice(&rows),
                target: target.slice(&rows),
                side: None,
                arguments: &arguments.words(),
                grid: [hidden.div_ceil(512), rows.len(), 1],
                rows: rows.len(),
            });
        }
    }

    pub(super) fn bidirectional_lstm(&mut self, node: &Node, recurrent: TableId) {
        let (source, target) = (self.matrix(node.input), self.matrix(node.output));
        self.work_per_row *= LSTM_SLOWNESS;
        for group in self.segment_groups(node) {
            self.push(Call {
                kernel: Kernel::Lstm,
                weight: Some(Weight::Table(recurrent)),
                source: source.slice(&group.rows),
                target: target.slice(&group.rows),
                side: Some(group.table),
                arguments: &lstm::Arguments { hidden: target.columns / 2 }.words(),
                grid: [group.count, 2, 1],
                rows: group.rows.len(),
            });
        }
    }

    pub(super) fn advance(&mut self, node: &Node, transducer: Transducer, encoded: Value, slot: usize) {
        let (source, target) = (self.matrix(node.input), self.matrix(node.output));
        let Transducer { embedding, classes, tokens, durations, blank, max_symbols, hidden, encoder_width, .. } =
            transducer;
        let arguments = advance::Arguments {
            tokens,
            durations,
            blank,
            max_symbols,
            hidden,
            encoder_width,
            row_column: transducer.row_column(),
            cursor_column: transducer.cursor_column(),
            log_column: transducer.log_column(slot),
        };
        for rows in pieces(source.rows, self.max_rows(&[source, target])) {
            self.push(Call {
                kernel: Kernel::Advance,
                weight: Some(Weight::Table(classes)),
                source: source.slice(&rows),
                target: target.slice(&rows),
                side: Some(self.matrix(encoded).window()),
                arguments: &arguments.words(),
                grid: [rows.len(), 1, 1],
                rows: rows.len(),
            })
            .second_weight = Some(Weight::Table(embedding));
        }
    }
}
