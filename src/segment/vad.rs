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

    /// Whether each frame from `next` on is speech, as far as the audio decides it. `at_end` decides them all.
    fn classify(&mut self, buffer: &AudioBuffer, next: usize, at_end: bool, pool: &Pool) -> Result<Vec<bool>>;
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

    fn classify(&mut self, buffer: &AudioBuffer, next: usize, _: bool, _: &Pool) -> Result<Vec<bool>> {
        Ok(vec![true; buffer.frame_count() - next])
    }
}
