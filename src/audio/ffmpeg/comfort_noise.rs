//! Fills AMR's pauses with noise at the level of the background, as the codec intends and ffmpeg's decoder does not.
//!
//! A recogniser can take the step between digital silence and the background for a sound.

use std::collections::VecDeque;

use crate::audio::block::Block;

/// An encoder sends this many frames of the background before it pauses.
const HANGOVER_FRAMES: usize = 7;
/// In seconds: half a frame.
const MIN_PAUSE: f64 = 0.01;
/// Only this many seconds at each end of a pause are filled. The rest stays a gap in the timeline.
const FILLED_END: f64 = 1.0;

#[derive(Default)]
pub(super) struct ComfortNoise {
    /// The mean square of each recent frame.
    powers: VecDeque<f32>,
    /// Where the last frame ends.
    end: Option<f64>,
    random: u32,
}

impl ComfortNoise {
    /// Returns the noise that belongs before `frame`, and then `frame`.
    pub fn fill_before(&mut self, frame: Block) -> Vec<Block> {
        let mut blocks = Vec::new();
        if let Some((start, end)) = self.end.zip(frame.time).filter(|(start, end)| end - start > MIN_PAUSE) {
            let half = ((end - start) / 2.0).min(FILLED_END);
            blocks.extend([start, end - half].map(|time| self.noise(&frame, time, half)));
        }
        self.end = frame.time.map(|time| time + frame.seconds());
        if let Some(samples) = frame.planes.first().filter(|samples| !samples.is_empty()) {
            self.powers.push_front(samples.iter().map(|sample| sample * sample).sum::<f32>() / samples.len() as f32);
            self.powers.truncate(HANGOVER_FRAMES);
        }
        blocks.push(frame);
        blocks
    }

    fn noise(&mut self, like: &Block, time: f64, seconds: f64) -> Block {
        // Uniform noise has a third of its peak's power.
        let peak = (3.0 * self.powers.iter().copied().reduce(f32::min).unwrap_or(0.0)).sqrt();
        let mut block = Block::silence(like.rate, like.planes.len(), (seconds * f64::from(like.rate)).round() as usize);
        for sample in block.planes.iter_mut().flatten() {
            self.random = self.random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            *sample = peak * self.random as i32 as f32 / i32::MAX as f32;
        }
        Block { time: Some(time), ..block }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_gets_noise_at_the_level_of_the_quietest_recent_frame() {
        let frame = |time, level| Block { time: Some(time), ..Block::new(8_000, vec![vec![level; 160]]) };
        let mut noise = ComfortNoise::default();
        assert_eq!(noise.fill_before(frame(0.96, 0.01)).len(), 1);
        assert_eq!(noise.fill_before(frame(0.98, 0.5)).len(), 1);
        let blocks = noise.fill_before(frame(30.0, 0.5));
        let places: Vec<_> = blocks.iter().map(|block| (block.time.unwrap(), block.frames())).collect();
        assert_eq!(places, [(1.0, 8_000), (29.0, 8_000), (30.0, 160)]);
        let level = (blocks[0].planes[0].iter().map(|sample| sample * sample).sum::<f32>() / 8_000.0).sqrt();
        assert!((level - 0.01).abs() < 5e-4, "{level}");
    }
}
