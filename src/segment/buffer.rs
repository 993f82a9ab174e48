//! The recent part of an unbroken run of audio. Its frames are computed once, for the detector and the model alike.

use std::ops::Range;

use super::first_sample;
use super::level::{self, Bands};
use crate::audio::features::{FRAME_SHIFT, Frame, MEL_BINS, SignalKind, fill_frames, whole_frames};
use crate::pool::Pool;

/// Some 200 µs of work.
const TASK_FRAMES: usize = 128;

/// Samples and frames are counted from the start of the run, whatever has been forgotten since.
pub(crate) struct AudioBuffer {
    pub kind: SignalKind,
    pub keeps_samples: bool,
    /// Where the run starts on the media's timeline.
    pub origin: u64,
    forgotten_samples: u64,
    samples: Vec<f32>,
    forgotten_frames: usize,
    frames: Vec<Frame>,
    bands: Vec<Bands>,
}

impl AudioBuffer {
    pub(super) fn new(kind: SignalKind, origin: u64) -> Self {
        let (samples, frames, bands) = Default::default();
        Self { kind, keeps_samples: false, origin, forgotten_samples: 0, samples, forgotten_frames: 0, frames, bands }
    }

    pub(super) fn sample_count(&self) -> u64 {
        self.forgotten_samples + self.samples.len() as u64
    }

    pub(crate) fn frame_count(&self) -> usize {
        self.forgotten_frames + self.frames.len()
    }

    pub(super) fn extend(&mut self, samples: &[f32], pool: &Pool) {
        self.samples.extend_from_slice(samples);
        let unread = &self.samples[self.place(first_sample(self.frame_count()))..];
        let known = self.frames.len();
        self.frames.resize(known + whole_frames(unread.len()), [0.0; MEL_BINS]);
        self.bands.resize(self.frames.len(), Bands::default());
        let tasks = self.frames[known..].chunks_mut(TASK_FRAMES).zip(self.bands[known..].chunks_mut(TASK_FRAMES));
        pool.each(tasks.enumerate(), |(task, (frames, bands))| {
            fill_frames(&unread[task * TASK_FRAMES * FRAME_SHIFT..], frames);
            bands.iter_mut().zip(&*frames).for_each(|(bands, frame)| *bands = level::bands(frame));
        });
    }

    pub(super) fn forget_before(&mut self, frame: usize, needs_samples: bool) {
        let needs_samples = needs_samples || self.keeps_samples || self.kind == SignalKind::Samples;
        let wanted = first_sample(if needs_samples { frame } else { self.frame_count() });
        self.samples.drain(..self.place(wanted));
        self.forgotten_samples = wanted;
        self.frames.drain(..frame - self.forgotten_frames);
        self.bands.drain(..frame - self.forgotten_frames);
        self.forgotten_frames = frame;
    }

    pub(crate) fn frames(&self, frames: Range<usize>) -> &[Frame] {
        &self.frames[frames.start - self.forgotten_frames..frames.end - self.forgotten_frames]
    }

    pub(super) fn bands(&self, frames: Range<usize>) -> &[Bands] {
        &self.bands[frames.start - self.forgotten_frames..frames.end - self.forgotten_frames]
    }

    /// Just what the front end would make of these samples alone.
    pub(super) fn signal(&self, samples: &Range<u64>) -> &[f32] {
        match self.kind {
            SignalKind::Frames => self.frames(frames_within(samples)).as_flattened(),
            SignalKind::Samples => self.samples(samples),
        }
    }

    pub(super) fn samples(&self, samples: &Range<u64>) -> &[f32] {
        &self.samples[self.place(samples.start)..self.place(samples.end)]
    }

    pub(crate) fn samples_of(&self, frames: Range<usize>) -> &[f32] {
        self.samples(&(first_sample(frames.start)..first_sample(frames.end)))
    }

    #[cfg(test)]
    pub(super) fn held_bytes(&self) -> usize {
        size_of_val(&self.samples[..]) + size_of_val(&self.frames[..]) + size_of_val(&self.bands[..])
    }

    fn place(&self, sample: u64) -> usize {
        (sample - self.forgotten_samples) as usize
    }
}

/// The whole frames of samples that start on a frame.
pub(super) fn frames_within(samples: &Range<u64>) -> Range<usize> {
    let first = (samples.start / FRAME_SHIFT as u64) as usize;
    first..first + whole_frames((samples.end - samples.start) as usize)
}
