//! Classifies frames with FSMN-VAD. The network looks back only so far, so stretches of frames can run side by side,
//! each after a run-up of that length, and give exactly what one pass over all the audio would.

use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::buffer::AudioBuffer;
use crate::pool::Pool;

/// A frame is speech when its probability of silence is at most this.
const SILENCE_THRESHOLD: f32 = 0.25;
/// Live audio waits for this many frames, since each run pays for a run-up.
const FEWEST_FRAMES: usize = 5;
/// Shorter stretches are mostly run-up, and longer ones spill the cache.
const STRETCH_FRAMES: (usize, usize) = (256, 1024);
/// One stretch is copied to a GPU while the other is computed.
const GPU_STRETCHES: usize = 2;

pub(crate) trait SilenceModel: Send + Sync {
    /// The probability of silence of each frame but those within the reach of either end.
    fn silence(&self, frames: Vec<f32>) -> Result<Vec<f32>>;

    /// Whether it would take this many frames to a GPU.
    fn uses_gpu(&self, frames: usize) -> bool;
}

#[derive(Clone)]
pub(crate) struct NeuralVad {
    pub model: Arc<dyn SilenceModel>,
    /// Frames that a row reads before its own, and after it.
    pub reach: (usize, usize),
    /// Rows before its own that a row's result depends on.
    pub earlier_rows: usize,
}

impl NeuralVad {
    /// The frames before its own that a frame's decision depends on.
    pub(super) fn history(&self) -> usize {
        self.earlier_rows + self.reach.0
    }

    /// Whether each frame from `next` on is speech, as far as the audio decides it.
    pub(super) fn classify(&self, buffer: &AudioBuffer, next: usize, at_end: bool, pool: &Pool) -> Result<Vec<bool>> {
        let end = buffer.frame_count().saturating_sub(if at_end { 0 } else { self.reach.1 });
        if !at_end && end < next + FEWEST_FRAMES {
            return Ok(Vec::new());
        }
        Ok(self.silence(buffer, next..end, pool)?.into_iter().map(|silence| silence <= SILENCE_THRESHOLD).collect())
    }

    /// Each frame's probability of silence.
    pub(super) fn silence(&self, buffer: &AudioBuffer, frames: Range<usize>, pool: &Pool) -> Result<Vec<f32>> {
        let tasks = match self.model.uses_gpu(frames.len() / GPU_STRETCHES) {
            true => GPU_STRETCHES,
            false => frames.len().div_ceil(STRETCH_FRAMES.1).max(1).next_multiple_of(pool.available()),
        };
        let length = frames.len().div_ceil(tasks).max(STRETCH_FRAMES.0);
        let stretches = frames.clone().step_by(length).map(|first| first..frames.end.min(first + length));
        let results: Result<Vec<_>> = pool.map(stretches, |stretch| self.run(buffer, stretch)).into_iter().collect();
        Ok(results?.concat())
    }

    fn run(&self, buffer: &AudioBuffer, stretch: Range<usize>) -> Result<Vec<f32>> {
        let rows = stretch.start.saturating_sub(self.earlier_rows)..stretch.end;
        let (before, after) = self.reach;
        let held = rows.start.saturating_sub(before)..buffer.frame_count().min(rows.end + after);
        let frames = buffer.frames(held.clone());
        // The first and last frames stand in for those beyond the audio.
        let pieces = repeat_n(&frames[0][..], before - (rows.start - held.start))
            .chain([frames.as_flattened()])
            .chain(repeat_n(&frames[frames.len() - 1][..], rows.end + after - held.end));
        Ok(self.model.silence(pieces.collect::<Vec<_>>().concat())?.split_off(stretch.start - rows.start))
    }
}
