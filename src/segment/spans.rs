//! Turns each frame's decision into segments, by FunASR's rules, and cuts those that grow too long.

use std::ops::Range;

use super::buffer::AudioBuffer;
use super::{Hears, Limits, MAX_SEGMENT_MS, MIN_SEGMENT_LIMIT_MS, level};

const FRAME_MS: u32 = 10;
const WINDOW_FRAMES: u32 = 20;
/// The window turns on at this many frames of speech, and off again at as many or fewer.
const WINDOW_THRESHOLD: u32 = 15;
/// What a segment takes in before the window turns on, and after it turns off.
const LEAD_FRAMES: usize = 40;
const TAIL_FRAMES: usize = 11;
/// Under music or noise, FSMN-VAD can miss a first word. So a segment also takes in this many frames before its lead, if
/// they are within 10 dB of its speech.
const EXTRA_LEAD_FRAMES: usize = 60;
const MASKING_RATIO: f32 = 10.0;
/// FunASR takes this off the silence setting.
const SILENCE_DISCOUNT_MS: u32 = 150;
/// A frame's samples reach into this many more.
const FRAME_OVERHANG: usize = 2;

pub(super) struct Spans {
    longest: usize,
    /// How long the window stays off before a segment closes.
    patience: usize,
    /// Without a detector, a segment is always open.
    detects: bool,
    extra_lead: usize,
    frames: usize,
    /// A bit for each of the last frames, set for speech.
    window: u32,
    /// The frame at which the window turned off, while it is off.
    off_since: Option<usize>,
    open_since: Option<usize>,
    previous_end: usize,
}

impl Spans {
    pub(super) fn new(limits: Limits, hears: Hears) -> Self {
        let detects = hears != Hears::Everything;
        let patience = (limits.silence_ms.saturating_sub(SILENCE_DISCOUNT_MS) / FRAME_MS) as usize;
        Self {
            longest: (limits.longest_ms.clamp(MIN_SEGMENT_LIMIT_MS, MAX_SEGMENT_MS) / FRAME_MS) as usize,
            patience: patience.max(TAIL_FRAMES),
            detects,
            extra_lead: if hears == Hears::Voices { EXTRA_LEAD_FRAMES } else { 0 },
            frames: 0,
            window: 0,
            off_since: detects.then_some(0),
            open_since: None,
            previous_end: 0,
        }
    }

    /// How many frames have been classified.
    pub(super) fn frames(&self) -> usize {
        self.frames
    }

    pub(super) fn longest(&self) -> usize {
        self.longest
    }

    pub(super) fn open_since(&self) -> Option<usize> {
        self.open_since
    }

    /// Of the open segment, or else of any that is to come.
    pub(super) fn earliest_start(&self) -> usize {
        self.open_since.unwrap_or(self.frames.saturating_sub(LEAD_FRAMES + self.extra_lead).max(self.previous_end))
    }

    /// Takes the next frame, and gives the segment that it closes.
    pub(super) fn step(&mut self, is_speech: bool, buffer: &AudioBuffer) -> Option<Range<usize>> {
        if self.detects {
            self.slide(is_speech);
        }
        if self.off_since.is_none() && self.open_since.is_none() {
            self.open_since = Some(self.start(buffer));
        }
        self.frames += 1;

        let start = self.open_since?;
        let is_full = self.frames + FRAME_OVERHANG - start > self.longest;
        let enough = if is_full { TAIL_FRAMES } else { self.patience };
        (self.previous_end, self.open_since) = match self.off_since {
            Some(off) if self.frames - off >= enough => (off + TAIL_FRAMES, None),
            _ if is_full => {
                let cut = start + level::quietest(buffer.bands(start..self.frames));
                (cut, Some(cut))
            }
            _ => return None,
        };
        Some(start..self.previous_end)
    }

    /// Of a segment whose window turns on now.
    fn start(&self, buffer: &AudioBuffer) -> usize {
        let earliest = self.earliest_start();
        let usual = self.frames.saturating_sub(LEAD_FRAMES).max(earliest);
        let power = |frames: Range<usize>| level::power(level::mean(buffer.bands(frames)));
        let speech = self.frames.saturating_sub(WINDOW_FRAMES as usize).max(usual)..self.frames + 1;
        if earliest < usual && MASKING_RATIO * power(earliest..usual) > power(speech) { earliest } else { usual }
    }

    fn slide(&mut self, is_speech: bool) {
        self.window = (self.window << 1 | u32::from(is_speech)) & ((1 << WINDOW_FRAMES) - 1);
        let count = self.window.count_ones();
        match self.off_since {
            Some(_) if count >= WINDOW_THRESHOLD => self.off_since = None,
            None if count <= WINDOW_THRESHOLD => self.off_since = Some(self.frames),
            _ => {}
        }
    }
}
