//! The front end: log-mel frames from samples, and the stacked, normalised rows that models read.

mod cmvn;
mod filterbank;
mod lfr;
mod slaney;
#[cfg(test)]
mod tests;

pub(crate) use cmvn::Cmvn;
pub(crate) use filterbank::{Frame, energy_of_log, fill_frames, fill_povey_frames, filterbank, whole_frames};
pub(crate) use lfr::Lfr;
pub(crate) use slaney::SlaneyMel;

use crate::pool::Pool;

/// Samples in a frame: 25 ms.
pub(crate) const FRAME_LENGTH: usize = 400;
/// Samples from one frame to the next: 10 ms.
pub(crate) const FRAME_SHIFT: usize = 160;
/// An instant reaches into three frames, and a codec smears it further.
pub(crate) const CLICK_FRAMES: usize = 4;
pub(crate) const MEL_BINS: usize = 80;

/// The form in which a model takes its audio.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SignalKind {
    /// [`Frame`]s, end to end.
    Frames,
    Samples,
}

impl SignalKind {
    pub(crate) fn of(self, samples: &[f32], pool: &Pool) -> Vec<f32> {
        match self {
            Self::Frames => filterbank(samples, pool),
            Self::Samples => samples.to_vec(),
        }
    }
}
