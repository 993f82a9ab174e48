//! Runs FSMN-VAD on the CPU. The network looks back only so far, so stretches of frames can run side by side, each
//! after a run-up of that length, and give exactly what one pass over all the audio would.

use std::iter::repeat_n;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::tape::Tape;
use crate::backend::cpu::{self, Pool};
use crate::backend::{Backend, Job};
use crate::model::VadNetwork;

/// A frame is speech when its probability of silence is at most this.
const SILENCE_THRESHOLD: f32 = 0.25;
/// Live audio waits for this many frames, since each run pays for a run-up.
const FEWEST_FRAMES: usize = 5;
/// Shorter stretches are mostly run-up, and longer ones spill the cache.
const STRETCH_FRAMES: (usize, usize) = (256, 1024);

pub(crate) struct FsmnVad {
    network: VadNetwork,
    backend: Arc<dyn Backend>,
}

impl FsmnVad {
    pub(crate) fn open(path: &Path, pool: &Arc<Pool>) -> Result<Self> {
        let open = || {
            let network = VadNetwork::open(path)?;
            anyhow::Ok(Self { backend: cpu::load(&network.weights, cpu::kernel_sets()[0], pool)?, network })
        };
        open().with_context(|| format!("cannot load the VAD model {}", path.display()))
    }

    /// The frames before its own that a frame's verdict depends on.
    pub(super) fn history(&self) -> usize {
        self.network.history + self.network.reach.0
    }

    /// Whether each frame from `next` on is speech, as far as the audio decides it.
    pub(super) fn judge(&self, tape: &Tape, next: usize, at_end: bool, pool: &Pool) -> Result<Vec<bool>> {
        let end = tape.frame_count().saturating_sub(if at_end { 0 } else { self.network.reach.1 });
        if !at_end && end < next + FEWEST_FRAMES {
            return Ok(Vec::new());
        }
        Ok(self.silence(tape, next..end, pool)?.into_iter().map(|silence| silence <= SILENCE_THRESHOLD).collect())
    }

    /// Each frame's probability of silence.
    pub(super) fn silence(&self, tape: &Tape, frames: Range<usize>, pool: &Pool) -> Result<Vec<f32>> {
        let tasks = frames.len().div_ceil(STRETCH_FRAMES.1).max(1).next_multiple_of(pool.available());
        let length = frames.len().div_ceil(tasks).max(STRETCH_FRAMES.0);
        let stretches = frames.clone().step_by(length).map(|first| first..frames.end.min(first + length));
        let results: Result<Vec<_>> = pool.map(stretches, |stretch| self.run(tape, stretch)).into_iter().collect();
        Ok(results?.concat())
    }

    fn run(&self, tape: &Tape, stretch: Range<usize>) -> Result<Vec<f32>> {
        let rows = stretch.start.saturating_sub(self.network.history)..stretch.end;
        let (before, after) = self.network.reach;
        let held = rows.start.saturating_sub(before)..tape.frame_count().min(rows.end + after);
        let frames = tape.frames(held.clone());
        // The first and last frames stand in for those beyond the audio.
        let pieces = repeat_n(&frames[0][..], before - (rows.start - held.start))
            .chain([frames.as_flattened()])
            .chain(repeat_n(&frames[frames.len() - 1][..], rows.end + after - held.end));
        let (graph, ones) = (self.network.graph(rows.len()), vec![1.0; rows.len()]);
        let results = self.backend.run(&Job::whole(&graph, vec![pieces.collect(), vec![&ones]]), &|_| {})?;
        let wanted = &results[0].as_chunks().0[stretch.start - rows.start..];
        let silence: Vec<f32> = wanted.iter().map(|[_, log_probability]| log_probability.exp()).collect();
        ensure!(silence.iter().all(|value| value.is_finite()), "the VAD model gave a NaN: its file may be damaged");
        Ok(silence)
    }
}
