//! Follows one unbroken run of one channel through the segmentation model's windows, and cuts it into stretches in which
//! one person speaks, or two.

use std::collections::VecDeque;
use std::ops::Range;

use super::embedding::best;
use super::sightings::Sightings;
use super::stretch::Stretch;
use crate::audio::features::FRAME_SHIFT;
use crate::segment::Activity;

// All of these are frames of 10 ms.
const WINDOW: usize = Activity::WINDOW_FRAMES;
const HOP: usize = WINDOW / 2;
/// A window counts for less this near its edges.
const TAPER: usize = 200;
const MAX_PAUSE: usize = 30;
/// A stretch's samples are held until it ends.
const MAX_STRETCH: usize = 3000;

/// Probabilities. The model misses far more overlap than it invents.
const SILENCE_THRESHOLD: f32 = 0.5;
const OVERLAP_THRESHOLD: f32 = 0.4;

/// Frames are counted from the start of the run.
pub(crate) struct Tracker {
    channel: Option<usize>,
    /// Where the run starts on the media's timeline.
    origin: u64,
    forgotten: usize,
    samples: VecDeque<f32>,
    /// Where the last window that was asked for ends.
    covered: usize,
    /// Those that reach past `judged`.
    windows: VecDeque<Window>,
    judged: usize,
    open: Option<Open>,
}

struct Window {
    start: usize,
    frames: Vec<Activity>,
    /// The last of its three speakers to speak alone.
    speaker: Option<usize>,
}

struct Open {
    frames: Range<usize>,
    is_overlap: bool,
    sightings: Sightings,
}

impl Tracker {
    pub(crate) fn new(channel: Option<usize>, origin: u64) -> Self {
        let (samples, windows) = Default::default();
        Self { channel, origin, forgotten: 0, samples, covered: 0, windows, judged: 0, open: None }
    }

    /// Where the next samples of the run would lie on the timeline.
    pub(crate) fn end(&self) -> u64 {
        self.place(self.forgotten) + self.samples.len() as u64
    }

    pub(crate) fn extend(&mut self, samples: &[f32]) {
        self.samples.extend(samples);
    }

    /// The frames of the next window that is due. The last one ends where the run does.
    pub(crate) fn next_window(&mut self, has_ended: bool) -> Option<Range<usize>> {
        let (available, due) = (self.forgotten + self.samples.len() / FRAME_SHIFT, WINDOW.max(self.covered + HOP));
        let end = Some(due.min(available)).filter(|&end| end > self.covered && (has_ended || end == due))?;
        self.covered = end;
        Some(end.saturating_sub(WINDOW)..end)
    }

    pub(crate) fn samples(&self, frames: &Range<usize>) -> Vec<f32> {
        let [start, end] = [frames.start, frames.end].map(|frame| (frame - self.forgotten) * FRAME_SHIFT);
        let (front, back) = self.samples.as_slices();
        let split = front.len();
        [&front[start.min(split)..end.min(split)], &back[start.max(split) - split..end.max(split) - split]].concat()
    }

    /// Takes the windows' results in order. Gives the stretches that have ended, with their samples.
    pub(crate) fn add(&mut self, start: usize, frames: Vec<Activity>) -> Vec<(Stretch, Vec<f32>)> {
        let found = self.judge(start);
        self.windows.retain(|window| window.start + window.frames.len() > start);
        self.windows.push_back(Window { start, frames, speaker: None });
        let wanted = self.open.as_ref().map_or(start, |open| open.frames.start);
        self.samples.drain(..(wanted - self.forgotten) * FRAME_SHIFT);
        self.forgotten = wanted;
        found
    }

    /// After the last window's result.
    pub(crate) fn finish(mut self) -> Vec<(Stretch, Vec<f32>)> {
        let mut found = self.judge(self.covered);
        found.extend(self.close());
        found
    }

    fn judge(&mut self, end: usize) -> Vec<(Stretch, Vec<f32>)> {
        (std::mem::replace(&mut self.judged, end)..end).filter_map(|frame| self.step(frame)).collect()
    }

    fn step(&mut self, frame: usize) -> Option<(Stretch, Vec<f32>)> {
        let (mut total, mut nobody, mut overlap) = (0.0, 0.0, 0.0);
        for (place, activity) in self.windows.iter().filter_map(|window| window.at(frame)) {
            let weight = (place + 1).min(WINDOW - place).min(TAPER) as f32;
            (total, nobody, overlap) =
                (total + weight, nobody + weight * activity.nobody, overlap + weight * activity.overlap);
        }
        if nobody >= SILENCE_THRESHOLD * total {
            let has_ended = self.open.as_ref().is_some_and(|open| frame >= open.frames.end + MAX_PAUSE);
            return if has_ended { self.close() } else { None };
        }
        let (is_overlap, mut changes) = (overlap >= OVERLAP_THRESHOLD * total, false);
        for window in self.windows.iter_mut().filter(|_| !is_overlap) {
            if let Some(speaker) = window.lone_speaker(frame) {
                changes |= window.speaker.replace(speaker).is_some_and(|before| before != speaker);
            }
        }
        let ends = |open: &Open| changes || open.is_overlap != is_overlap || open.frames.len() >= MAX_STRETCH;
        let closed = if self.open.as_ref().is_some_and(ends) { self.close() } else { None };
        let open = self.open.get_or_insert(Open { frames: frame..frame, is_overlap, sightings: Sightings::default() });
        open.frames.end = frame + 1;
        for window in &self.windows {
            if let Some((_, activity)) = window.at(frame) {
                open.sightings.add(self.origin + (window.start * FRAME_SHIFT) as u64, activity.alone);
            }
        }
        closed
    }

    fn close(&mut self) -> Option<(Stretch, Vec<f32>)> {
        let Open { frames, is_overlap, sightings } = self.open.take()?;
        let stretch = Stretch::new(self.channel, self.place(frames.start)..self.place(frames.end));
        Some((Stretch { is_overlap, sightings, ..stretch }, self.samples(&frames)))
    }

    fn place(&self, frame: usize) -> u64 {
        self.origin + (frame * FRAME_SHIFT) as u64
    }
}

impl Window {
    /// With the frame's place in the window.
    fn at(&self, frame: usize) -> Option<(usize, &Activity)> {
        let place = frame.checked_sub(self.start)?;
        Some((place, self.frames.get(place)?))
    }

    fn lone_speaker(&self, frame: usize) -> Option<usize> {
        let (_, Activity { nobody, alone, overlap }) = self.at(frame)?;
        Some(best(*alone)).filter(|&speaker| alone[speaker] > nobody.max(*overlap))
    }
}
