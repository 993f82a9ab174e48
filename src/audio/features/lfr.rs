//! Low frame rate (LFR) stacking: lays neighbouring frames side by side, for models that read fewer and wider rows.

use super::{Frame, MEL_BINS};

#[derive(Clone, Copy)]
pub(crate) struct Lfr {
    /// Frames in a row, centred on the row's own.
    pub frames: usize,
    /// Frames from one row to the next.
    pub step: usize,
}

impl Lfr {
    pub(crate) const fn columns(self) -> usize {
        self.frames * MEL_BINS
    }

    pub(crate) fn rows(self, frames: usize) -> usize {
        frames.div_ceil(self.step)
    }

    /// The first and last frames stand in for those beyond them.
    pub(crate) fn append(self, frames: &[Frame], rows: &mut Vec<f32>) {
        for centre in (0..frames.len()).step_by(self.step) {
            for offset in 0..self.frames {
                let index = (centre + offset).saturating_sub((self.frames - 1) / 2);
                rows.extend_from_slice(&frames[index.min(frames.len() - 1)]);
            }
        }
    }
}
