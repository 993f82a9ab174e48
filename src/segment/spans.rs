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
/// Under music or noise, FSMN-VAD can miss a first or last word. So a segment also takes in up to this many frames before
/// its lead and after its tail, if they are within 10 dB of the speech beside them.
const EXTRA_FRAMES: usize = 60;
const MASKING_RATIO: f32 = 10.0;
/// Speech fades at its end, so its level there is taken over this many frames.
const LEVEL_FRAMES: usize = 100;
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
    extra: usize,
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
            extra: if hears == Hears::Voices { EXTRA_FRAMES } else { 0 },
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

    pub(super) fn patience(&self) -> usize {
        self.patience
    }

    pub(super) fn longest(&self) -> usize {
        self.longest
    }

    pub(super) fn open_since(&self) -> Option<usize> {
        self.open_since
    }

    /// Of the open segment, or else of any that is to come.
    pub(super) fn earliest_start(&self) -> usize {
        self.open_since.unwrap_or(self.frames.saturating_sub(LEAD_FRAMES + self.extra).max(self.previous_end))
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
            Some(off) if self.frames - off >= enough => {
                let end = self.end(start, off, buffer);
                // The sound may be the next word's beginning, and the window will soon tell.
                let is_rising = self.window != 0 && end > (off + TAIL_FRAMES).max(self.frames - TAIL_FRAMES);
                if is_rising && !is_full {
                    return None;
                }
                (end, None)
            }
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
        let speech = self.frames.saturating_sub(WINDOW_FRAMES as usize).max(usual)..self.frames + 1;
        if may_hide_a_word(earliest..usual, speech, buffer) { earliest } else { usual }
    }

    /// Of a segment whose window turned off at that frame.
    fn end(&self, start: usize, off: usize, buffer: &AudioBuffer) -> usize {
        let (mut end, speech) = (off + TAIL_FRAMES, off.saturating_sub(LEVEL_FRAMES).max(start)..off);
        let latest = self.frames.min(end + self.extra);
        while may_hide_a_word(end..latest.min(end + TAIL_FRAMES), speech.clone(), buffer) {
            end = latest.min(end + TAIL_FRAMES);
        }
        end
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

fn may_hide_a_word(frames: Range<usize>, speech: Range<usize>, buffer: &AudioBuffer) -> bool {
    let power = |frames: Range<usize>| level::power(level::mean(buffer.bands(frames)));
    !frames.is_empty() && !speech.is_empty() && MASKING_RATIO * power(frames) > power(speech)
}
