//! Classifies frames with FSMN-VAD. The network looks back only so far, so stretches of frames can run side by side,
//! each after a run-up of that length, and give exactly what one pass over all the audio would.

use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::network::FsmnVad;
use crate::model::{HostRunner, LoadOnHost};
use crate::pool::Pool;
use crate::segment::{AudioBuffer, Hears, Urgency, Vad};
use crate::weights::Gguf;

/// A frame is speech when its probability of silence is at most this.
const SILENCE_THRESHOLD: f32 = 0.25;
/// Live audio waits for this many frames, since each run pays for a run-up.
const MIN_FRAMES: usize = 5;
/// Shorter stretches are mostly run-up, and longer ones spill the cache.
const STRETCH_FRAMES: (usize, usize) = (256, 1024);
/// One stretch is copied to a GPU while the other is computed.
const GPU_STRETCHES: usize = 2;

#[derive(Clone)]
pub(crate) struct Detector {
    network: Arc<FsmnVad>,
    host: Arc<dyn HostRunner>,
}

impl Vad for Detector {
    fn fresh(&self) -> Box<dyn Vad> {
        Box::new(self.clone())
    }

    fn hears(&self) -> Hears {
        Hears::Voices
    }

    fn history(&self) -> usize {
        self.network.history + self.network.reach.0
    }

    fn classify(&mut self, buffer: &AudioBuffer, next: usize, urgency: Urgency, pool: &Pool) -> Result<Vec<bool>> {
        let at_end = urgency == Urgency::End;
        let end = buffer.frame_count().saturating_sub(if at_end { 0 } else { self.network.reach.1 });
        if !at_end && end < next + MIN_FRAMES {
            return Ok(Vec::new());
        }
        Ok(self.silence(buffer, next..end, pool)?.into_iter().map(|silence| silence <= SILENCE_THRESHOLD).collect())
    }
}

impl Detector {
    pub(crate) fn load(file: &Gguf, host: LoadOnHost) -> Result<Self> {
        let network = Arc::new(FsmnVad::load(file)?);
        Ok(Self { host: host(network.clone())?, network })
    }

    /// Each frame's probability of silence.
    pub(crate) fn silence(&self, buffer: &AudioBuffer, frames: Range<usize>, pool: &Pool) -> Result<Vec<f32>> {
        let tasks = match self.host.uses_gpu(frames.len() / GPU_STRETCHES) {
            true => GPU_STRETCHES,
            false => frames.len().div_ceil(STRETCH_FRAMES.1).max(1).next_multiple_of(pool.available()),
        };
        let length = frames.len().div_ceil(tasks).max(STRETCH_FRAMES.0);
        let stretches = frames.clone().step_by(length).map(|first| first..frames.end.min(first + length));
        let results: Result<Vec<_>> = pool.map(stretches, |stretch| self.run(buffer, stretch)).into_iter().collect();
        Ok(results?.concat())
    }

    fn run(&self, buffer: &AudioBuffer, stretch: Range<usize>) -> Result<Vec<f32>> {
        let rows = stretch.start.saturating_sub(self.network.history)..stretch.end;
        let (before, after) = self.network.reach;
        let held = rows.start.saturating_sub(before)..buffer.frame_count().min(rows.end + after);
        let frames = buffer.frames(held.clone());
        // The first and last frames stand in for those beyond the audio.
        let pieces = repeat_n(&frames[0][..], before - (rows.start - held.start))
            .chain([frames.as_flattened()])
            .chain(repeat_n(&frames[frames.len() - 1][..], rows.end + after - held.end));
        let response = self.host.run(&[self.network.request(pieces.collect::<Vec<_>>().concat())])?;
        let response = response.context("the VAD model gave a NaN: its file may be damaged")?.remove(0);
        Ok(FsmnVad::silence(response).split_off(stretch.start - rows.start))
    }
}
