//! A detector that needs no model: a frame is speech when some band stands well above its own recent low, and it
//! is not far fainter than the sound just before.

use std::collections::VecDeque;

use anyhow::Result;

use super::level::{Bands, mean, power};
use super::{AudioBuffer, Hears, Urgency, Vad};
use crate::pool::Pool;

/// The frames before its own that a frame's level is averaged with.
const HISTORY: usize = 4;
/// 7 dB. Steady noise stays within about 5 dB of its low.
const RISE: f32 = 5.0;
/// 30 dB, and 6 dB less with each second. Where the low is digital silence, as on a gated line, the faint noise of a pause
/// would otherwise join the phrases around it.
const MAX_FALL: f32 = 1000.0;
const PEAK_DECAY: f32 = 0.986;
/// The low is taken over the last ten blocks of half a second, in which any speaker pauses.
const BLOCK_FRAMES: usize = 50;
const BLOCKS: usize = 10;
/// Audio may begin in mid-word, so its first second is heard out before any of it is classified.
const OPENING_FRAMES: usize = 100;
/// Bridges weak consonants, yet leaves a click too short to open a segment.
const HANGOVER_FRAMES: usize = 5;

#[derive(Default)]
pub(crate) struct EnergyVad {
    /// Each block's lowest levels, the newest last.
    lows: VecDeque<Bands>,
    last_loud: Option<usize>,
    peak: f32,
}

impl Vad for EnergyVad {
    fn fresh(&self) -> Box<dyn Vad> {
        Box::<Self>::default()
    }

    fn hears(&self) -> Hears {
        Hears::AnySound
    }

    fn history(&self) -> usize {
        HISTORY
    }

    fn classify(&mut self, buffer: &AudioBuffer, next: usize, urgency: Urgency, _: &Pool) -> Result<Vec<bool>> {
        let level = |frame: usize| mean(buffer.bands(frame.saturating_sub(HISTORY)..frame + 1));
        let end = buffer.frame_count();
        if next == 0 {
            if end < OPENING_FRAMES && urgency != Urgency::End {
                return Ok(Vec::new());
            }
            self.lows.extend((0..end.min(OPENING_FRAMES)).map(level).reduce(lower));
        }
        Ok((next..end).map(|frame| self.step(frame, level(frame))).collect())
    }
}

impl EnergyVad {
    fn step(&mut self, frame: usize, level: Bands) -> bool {
        match self.lows.back_mut() {
            Some(low) if !frame.is_multiple_of(BLOCK_FRAMES) => *low = lower(*low, level),
            _ => self.lows.push_back(level),
        }
        if self.lows.len() > BLOCKS {
            self.lows.pop_front();
        }
        let low = self.lows.iter().copied().fold(level, lower);
        self.peak = power(level).max(PEAK_DECAY * self.peak);
        if MAX_FALL * power(level) > self.peak && level.iter().zip(low).any(|(&level, low)| level > RISE * low) {
            self.last_loud = Some(frame);
        }
        self.last_loud.is_some_and(|loud| frame - loud <= HANGOVER_FRAMES)
    }
}

fn lower(left: Bands, right: Bands) -> Bands {
    std::array::from_fn(|band| left[band].min(right[band]))
}
