//! Voice activity detection (VAD): which frames are speech.

use anyhow::Result;

use super::AudioBuffer;
use crate::pool::Pool;

/// A detector, with what it remembers of one unbroken run of audio.
pub(crate) trait Vad: Send + Sync {
    /// The same detector, for another run.
    fn fresh(&self) -> Box<dyn Vad>;

    fn hears(&self) -> Hears;

    /// The frames before `next` that the buffer must still hold.
    fn history(&self) -> usize;

    /// Whether it must hold their samples too.
    fn reads_samples(&self) -> bool {
        false
    }

    /// Whether each frame from `next` on is speech, as far as the audio decides it.
    fn classify(&mut self, buffer: &AudioBuffer, next: usize, urgency: Urgency, pool: &Pool) -> Result<Vec<bool>>;
}

/// How long a detector may wait for more audio.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Urgency {
    None,
    /// Someone is waiting, and the audio comes no faster than it is spoken. `patience` frames of silence end a segment.
    Live {
        patience: usize,
    },
    /// No more will come, so every frame must be decided.
    End,
}

/// What a detector takes for speech.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hears {
    Voices,
    AnySound,
    Everything,
}

pub(crate) struct NoVad;

impl Vad for NoVad {
    fn fresh(&self) -> Box<dyn Vad> {
        Box::new(Self)
    }

    fn hears(&self) -> Hears {
        Hears::Everything
    }

    fn history(&self) -> usize {
        0
    }

    fn classify(&mut self, buffer: &AudioBuffer, next: usize, _: Urgency, _: &Pool) -> Result<Vec<bool>> {
        Ok(vec![true; buffer.frame_count() - next])
    }
}
