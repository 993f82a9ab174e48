//! When somebody speaks, down to the short pauses, and how well a cue's times agree with that.

use std::ops::Range;

use crate::decode::seconds;
use crate::segment::Speech;

/// In seconds: a frame of the loudness, and a cell of the tracks.
const FRAME: f64 = 0.01;
pub(super) const CELL: f64 = 0.1;
/// Speech is what comes within this many decibels of its segment's loud level, and over noise, this share of that level.
const DYNAMIC_RANGE: f32 = 22.0;
const MIN_SHARE: f32 = 0.4;
/// In seconds. Less is a consonant's closure, or a click.
const MIN_PAUSE: f64 = 0.15;
const MIN_RUN: f64 = 0.05;
/// A gap this long between two cues goes with a pause in the speech.
const CLEAR_GAP: f64 = 0.5;

#[derive(Default)]
pub(super) struct Activity {
    /// In order, in seconds.
    pub runs: Vec<Range<f64>>,
}

/// For each cell of the audio, how much likelier than on average it is that a cue starts or ends there.
pub(super) struct Tracks {
    start_after_gap: Vec<f32>,
    start_after_cue: Vec<f32>,
    end: Vec<f32>,
    /// The cells' worth of speech before each cell.
    speech_before: Vec<f32>,
}

/// A cue in cells, with the seconds to its neighbours. If its end is not known, the gap after it is zero.
pub(super) struct Shape {
    pub length: usize,
    pub gap_before: f64,
    pub gap_after: f64,
}

impl Activity {
    pub fn add(&mut self, speech: &Speech) {
        let (mut levels, mut frame) = (speech.loudness.clone(), 0);
        let Some(last) = levels.len().checked_sub(1) else { return };
        let loud = *levels.select_nth_unstable_by(last * 9 / 10, f32::total_cmp).1;
        let is_speech = |level: &f32| *level > (loud - DYNAMIC_RANGE).max(MIN_SHARE * loud);
        for run in speech.loudness.chunk_by(|one, other| is_speech(one) == is_speech(other)) {
            let [start, end] = [frame, frame + run.len()].map(|frame| seconds(speech.start) + frame as f64 * FRAME);
            frame += run.len();
            match self.runs.last_mut() {
                _ if !is_speech(&run[0]) => {}
                Some(last) if start - last.end < MIN_PAUSE => last.end = end,
                _ if end - start >= MIN_RUN => self.runs.push(start..end),
                _ => {}
            }
        }
    }

    pub fn seconds(&self) -> f64 {
        self.runs.iter().map(|run| run.end - run.start).sum()
    }

    /// Where speech begins nearest to a time.
    pub fn onset_near(&self, time: f64) -> Option<f64> {
        let after = self.runs.partition_point(|run| run.start < time);
        let near = self.runs[after.saturating_sub(1)..].iter().take(2).map(|run| run.start);
        near.min_by(|one, other| (one - time).abs().total_cmp(&(other - time).abs()))
    }

    /// Their first cell is at the `audio`'s start.
    pub fn tracks(&self, audio: &Range<f64>) -> Tracks {
        let cells = ((audio.end - audio.start) / CELL) as usize + 1;
        let [mut start_after_gap, mut start_after_cue, mut end, mut speech] = [(); 4].map(|()| vec![0.0; cells]);
        // A cue comes within a few frames of its speech, and often stays longer.
        let add_peak = |track: &mut [f32], time: f64, weight: f64, [early, late]: [f64; 2]| {
            let middle = ((time - audio.start) / CELL) as usize;
            for (cell, value) in track.iter_mut().enumerate().take(middle + 15).skip(middle.saturating_sub(10)) {
                let distance = audio.start + cell as f64 * CELL - time;
                *value += (weight * (-distance.abs() / if distance < 0.0 { early } else { late }).exp()) as f32;
            }
        };
        for (index, run) in self.runs.iter().enumerate() {
            let before = index.checked_sub(1).map_or(1.0, |before| run.start - self.runs[before].end).min(1.0);
            let after = self.runs.get(index + 1).map_or(1.0, |next| next.start - run.end).min(1.0);
            add_peak(&mut start_after_gap, run.start, before * before, [0.2, 0.12]);
            add_peak(&mut start_after_cue, run.start, before.min(CLEAR_GAP), [0.2, 0.12]);
            add_peak(&mut end, run.end, after * after, [0.15, 0.35]);
            let [first, last] =
                [run.start, run.end].map(|time| (((time - audio.start) / CELL).round() as usize).min(cells));
            speech[first..last].fill(1.0);
        }
        // The share of cues that follow no such edge.
        for (track, stray) in [(&mut start_after_gap, 0.25), (&mut start_after_cue, 0.5), (&mut end, 0.4)] {
            let mean = (track.iter().sum::<f32>() / cells as f32).max(f32::MIN_POSITIVE);
            track.iter_mut().for_each(|value| *value = stray + (1.0 - stray) * *value / mean);
        }
        let sums = speech.iter().scan(0.0, |sum, cell| Some(std::mem::replace(sum, *sum + cell)));
        Tracks { start_after_gap, start_after_cue, end, speech_before: sums.collect() }
    }
}

impl Tracks {
    pub fn cells(&self) -> usize {
        self.end.len()
    }

    /// In proportion to the likelihood that a cue starts at this cell.
    pub fn likelihood(&self, cue: &Shape, cell: usize) -> f32 {
        let within = |cell: usize| cell.min(self.cells() - 1);
        let speech = |start: usize, length: usize| {
            (self.speech_before[within(start + length)] - self.speech_before[within(start)]) / length as f32
        };
        let start = if cue.gap_before >= CLEAR_GAP { &self.start_after_gap } else { &self.start_after_cue };
        let mut likelihood = start[cell] * (0.05 + (speech(cell, cue.length) / 0.6).min(1.0).powi(2));
        if cue.gap_after >= CLEAR_GAP {
            let pause = ((cue.gap_after.min(2.0) - 0.2) / CELL) as usize;
            likelihood *= self.end[within(cell + cue.length)] * (1.0 - 0.7 * speech(cell + cue.length, pause));
        }
        likelihood
    }
}
