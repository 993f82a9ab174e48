//! The state of a token-and-duration transducer (TDT), and how one choice moves it on.
//!
//! A sequence's whole state is one row, so that a graph can take many steps without the host. The row holds the last
//! token's embedding, each LSTM layer's output, the encoder's current row, each layer's cells, a [`Cursor`] and a log of
//! [`Emission`]s. So each layer's inputs lie side by side, and so do the joint network's.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::op::LstmColumns;
use super::weights::{TableId, Weights};
use crate::weights::Q8_BLOCK_VALUES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Transducer {
    pub embedding: TableId,
    /// A class for each logit, as in a [`Mask`](super::Mask).
    pub classes: TableId,
    /// The logits are those of the tokens, and then of the durations from 0 up.
    pub tokens: usize,
    pub durations: usize,
    pub blank: usize,
    /// The most tokens at one row.
    pub max_symbols: usize,
    pub layers: usize,
    pub hidden: usize,
    pub encoder_width: usize,
}

/// `shaders/advance.comp` has the same fields.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Cursor {
    /// Among the encoded rows of all the sequences.
    pub row: f32,
    /// That one included. Zero once the sequence has ended.
    pub rows_left: f32,
    /// The tokens that have been written at this row.
    pub symbols: f32,
    /// Whether the predictor has yet to take in the token.
    pub is_token_new: f32,
    /// Zero at first, when a step only fetches the row.
    pub has_row: f32,
    /// The classes that are never chosen.
    pub forbidden: f32,
    padding: [f32; 2],
}

/// What one step chose. A step that had nothing to choose leaves a certain blank.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Emission {
    pub token: f32,
    /// NaN if a logit was not finite, which also ends the sequence.
    pub log_probability: f32,
    pub row: f32,
    pub duration: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Choice {
    pub token: usize,
    pub log_probability: f32,
    pub duration: usize,
}

const CURSOR_COLUMNS: usize = size_of::<Cursor>() / size_of::<f32>();
const EMISSION_COLUMNS: usize = size_of::<Emission>() / size_of::<f32>();

impl Transducer {
    /// The entries of the log. A GPU wants many steps between two looks by the host, and the last ones are wasted.
    pub(crate) const LOGGED_STEPS: usize = 16;
    pub(crate) const MAX_DURATIONS: usize = 32;

    pub(crate) fn lstm_columns(&self, layer: usize) -> LstmColumns {
        LstmColumns {
            outputs: (layer + 1) * self.hidden,
            cells: self.row_column() + self.encoder_width + layer * self.hidden,
            switch: self.cursor_column() + std::mem::offset_of!(Cursor, is_token_new) / size_of::<f32>(),
        }
    }

    pub(crate) fn row_column(&self) -> usize {
        (self.layers + 1) * self.hidden
    }

    pub(crate) fn cursor_column(&self) -> usize {
        self.row_column() + self.encoder_width + self.layers * self.hidden
    }

    pub(crate) fn rows_left_column(&self) -> usize {
        self.cursor_column() + std::mem::offset_of!(Cursor, rows_left) / size_of::<f32>()
    }

    pub(crate) fn log_column(&self, slot: usize) -> usize {
        self.cursor_column() + CURSOR_COLUMNS + slot * EMISSION_COLUMNS
    }

    pub(crate) fn state_columns(&self) -> usize {
        self.log_column(Self::LOGGED_STEPS).next_multiple_of(Q8_BLOCK_VALUES)
    }

    pub(crate) fn cursor(&self, state: &[f32]) -> Cursor {
        cast_slice(&state[self.cursor_column()..][..CURSOR_COLUMNS])[0]
    }

    pub(crate) fn log<'a>(&self, state: &'a [f32]) -> &'a [Emission] {
        cast_slice(&state[self.log_column(0)..self.log_column(Self::LOGGED_STEPS)])
    }

    /// The state of a sequence over these encoded rows, before its first step.
    pub(crate) fn start(&self, weights: &Weights, rows: std::ops::Range<usize>, forbidden: u32) -> Vec<f32> {
        let mut state = vec![0.0; self.state_columns()];
        let (row, rows_left, forbidden) = (rows.start as f32, rows.len() as f32, forbidden as f32);
        self.set_cursor(&mut state, Cursor { row, rows_left, is_token_new: 1.0, forbidden, ..Cursor::default() });
        self.embed(weights, self.blank, &mut state);
        state
    }

    /// Logs what `choose` picks, given the forbidden classes, and brings in that token's embedding and the next row.
    pub(crate) fn advance(
        &self,
        weights: &Weights,
        encoded: &[f32],
        (state, slot): (&mut [f32], usize),
        choose: impl FnOnce(u32) -> Choice,
    ) {
        let cursor = self.cursor(state);
        let chooses = cursor.has_row > 0.0 && cursor.rows_left > 0.0;
        let idle = Choice { token: self.blank, log_probability: 0.0, duration: 0 };
        let Choice { token, log_probability, duration } = if chooses { choose(cursor.forbidden as u32) } else { idle };
        let is_token = token != self.blank;
        let must_move = chooses && (!is_token || cursor.symbols as usize + 1 >= self.max_symbols);
        let duration = if log_probability.is_nan() { cursor.rows_left } else { duration.max(must_move.into()) as f32 };
        let next = Cursor {
            row: cursor.row + duration,
            rows_left: (cursor.rows_left - duration).max(0.0),
            symbols: if is_token && duration == 0.0 { cursor.symbols + 1.0 } else { 0.0 },
            is_token_new: is_token.into(),
            has_row: 1.0,
            ..cursor
        };
        self.set_cursor(state, next);
        cast_slice_mut(&mut state[self.log_column(slot)..][..EMISSION_COLUMNS])[0] =
            Emission { token: token as f32, log_probability, row: cursor.row, duration };
        if next.rows_left > 0.0 {
            self.embed(weights, token, state);
            let row = &encoded[next.row as usize * self.encoder_width..][..self.encoder_width];
            state[self.row_column()..][..row.len()].copy_from_slice(row);
        }
    }

    fn set_cursor(&self, state: &mut [f32], cursor: Cursor) {
        cast_slice_mut(&mut state[self.cursor_column()..][..CURSOR_COLUMNS])[0] = cursor;
    }

    fn embed(&self, weights: &Weights, token: usize, state: &mut [f32]) {
        state[..self.hidden].copy_from_slice(&weights.table(self.embedding)[token * self.hidden..][..self.hidden]);
    }
}
