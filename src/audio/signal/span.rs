//! The part of the timeline that is wanted.

use anyhow::{Result, ensure};

use super::{Chunk, SAMPLE_RATE};
use crate::error::{mention, message};

/// In seconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub start: f64,
    pub end: f64,
}

impl Default for Span {
    fn default() -> Self {
        Self { start: 0.0, end: f64::INFINITY }
    }
}

impl Span {
    /// `None` if nothing is left.
    pub fn cut(self, mut chunk: Chunk) -> Option<Chunk> {
        let place = |seconds: f64| ((seconds * f64::from(SAMPLE_RATE)).round() as u64).saturating_sub(chunk.start);
        let end = place(self.end).min(chunk.channels[0].len() as u64) as usize;
        let start = place(self.start).min(end as u64) as usize;
        for samples in &mut chunk.channels {
            samples.truncate(end);
            samples.drain(..start);
        }
        chunk.start += start as u64;
        (start < end).then_some(chunk)
    }

    pub fn check_reached(self, audio_end: f64) -> Result<()> {
        ensure!(
            self.start == 0.0 || self.start < audio_end,
            message![format!("the audio ends at {audio_end:.1} s, before "), mention("start")]
        );
        Ok(())
    }
}
