//! Gives one channel's cues the time that a style's rules ask for: to be read, to stand apart, and to lie on frames.
//!
//! A cue that lacks time takes it from the pause after it, and then from before it. Failing that, it joins a neighbour.

use std::ops::Range;

use super::{Cue, lay_out};
use crate::output::Style;
use crate::output::time::{Millis, millis};
use crate::settings::SpeakerLabels;
use crate::text::script::join;
use crate::{Segment, Word};

/// How much sooner than its words a cue may appear, for the time to read it.
const MAX_LEAD: Millis = 500;

#[derive(Debug, Default)]
pub(in crate::output) struct Pacer {
    /// The earliest start that the cues which have left allow.
    floor: Millis,
    /// It has its times, but may still give up its tail or be joined.
    previous: Option<Cue>,
    /// It waits to learn when the next one starts.
    current: Option<Cue>,
}

/// The times that a cue may have: every millisecond, or the frames of a video.
#[derive(Clone, Copy)]
struct Grid {
    frame: f64,
}

impl Pacer {
    /// Gives the cue that this one makes final.
    pub fn push(&mut self, mut next: Cue, style: &Style) -> Option<Cue> {
        let grid = Grid::of(style);
        let start = grid.nearest(next.shown.start);
        next.shown = start..grid.nearest(next.shown.end).max(grid.after(start));
        let Some(current) = self.current.take() else {
            self.current = Some(next);
            return None;
        };
        // The user's own cues may be meant to overlap.
        let overlaps = next.written.is_some() && start < current.shown.end;
        let latest = if overlaps { current.shown.end } else { grid.floor(start.saturating_sub(gap(style))) };
        self.settle(current, latest, Some(next), style)
    }

    /// The cues that are still held, when the media ends at that time.
    pub fn finish(mut self, media_end: Millis, style: &Style) -> impl Iterator<Item = Cue> + use<> {
        let latest = |last: &Cue| Grid::of(style).floor(media_end).max(last.shown.end);
        let first = self.current.take().and_then(|last| {
            let latest = latest(&last);
            self.settle(last, latest, None, style)
        });
        first.into_iter().chain(self.previous.map(|last| Grid::of(style).snap_words(last)))
    }

    /// No cue that is held, or that comes after one which starts at `last_start`, will start before this.
    pub fn earliest_start(&self, last_start: Millis, style: &Style) -> Millis {
        let held = self.previous.iter().chain(&self.current).map(|cue| cue.shown.start);
        Grid::of(style).floor(held.fold(last_start, Millis::min).saturating_sub(MAX_LEAD))
    }

    fn settle(&mut self, mut cue: Cue, latest: Millis, next: Option<Cue>, style: &Style) -> Option<Cue> {
        let (grid, overlaps) =
            (Grid::of(style), |previous: &Cue| cue.written.is_some() && cue.shown.start < previous.shown.end);
        let is_apart = self.previous.as_ref().is_none_or(|previous| !overlaps(previous));
        let earliest = match &self.previous {
            Some(previous) if is_apart => grid.ceil(earliest_end(previous, style) + gap(style)),
            Some(_) => cue.shown.start,
            None => self.floor,
        };
        let shown = fit(&cue, earliest..latest, style);
        if !has_time(&cue, &shown, style) {
            let with_previous = self.previous.as_ref().and_then(|previous| joined(previous, &cue, style));
            if let Some(mut both) = with_previous {
                both.shown = fit(&both, self.floor..latest, style);
                if has_time(&both, &both.shown, style) {
                    (self.previous, self.current) = (Some(both), next);
                    return None;
                }
            }
            // What the next one can take from its own pause is not known yet, so it is enough to be less hurried.
            let hurry = |cue: &Cue, shown: &Range<Millis>| needed(cue, style) as f64 / (shown.end - shown.start) as f64;
            let with_next = next.as_ref().and_then(|next| joined(&cue, next, style));
            if let Some(both) = with_next
                .filter(|both| hurry(both, &(shown.start..both.shown.end.max(shown.end))) < hurry(&cue, &shown))
            {
                self.current = Some(both);
                return None;
            }
        }
        cue.shown = shown;
        if let Some(previous) = self.previous.as_mut().filter(|_| is_apart) {
            previous.shown.end = previous.shown.end.min(grid.floor(cue.shown.start - gap(style)));
            self.floor = grid.ceil(previous.shown.end + gap(style));
        }
        self.current = next;
        self.previous.replace(cue).map(|cue| grid.snap_words(cue))
    }
}

impl Grid {
    fn of(style: &Style) -> Self {
        Self { frame: style.frame_rate.map_or(1.0, |rate| (1000.0 / rate).max(1.0)) }
    }

    fn time(self, frame: f64) -> Millis {
        (frame * self.frame).round() as Millis
    }

    fn nearest_frame(self, time: Millis) -> f64 {
        (time as f64 / self.frame).round()
    }

    fn nearest(self, time: Millis) -> Millis {
        self.time(self.nearest_frame(time))
    }

    fn floor(self, time: Millis) -> Millis {
        self.time(self.nearest_frame(time) - f64::from(self.nearest(time) > time))
    }

    fn ceil(self, time: Millis) -> Millis {
        self.time(self.nearest_frame(time) + f64::from(self.nearest(time) < time))
    }

    fn after(self, time: Millis) -> Millis {
        self.ceil(time + 1)
    }

    fn snap_words(self, mut cue: Cue) -> Cue {
        let mut earliest = cue.shown.start;
        for word in &mut cue.words {
            let start = self.nearest(word.spoken.start).max(earliest);
            earliest = self.after(start);
            word.spoken = start..self.nearest(word.spoken.end).max(earliest);
        }
        cue
    }
}

/// What the style's reading speed asks for.
pub(in crate::output) fn reading_time(cue: &Cue, style: &Style) -> Millis {
    style.max_cps.map_or(0, |cps| (1000.0 * cue.text.chars().count() as f64 / cps).ceil() as Millis)
}

fn needed(cue: &Cue, style: &Style) -> Millis {
    reading_time(cue, style).max(style.min_cue_seconds.map_or(0, millis)).min(millis(style.max_cue_seconds))
}

fn gap(style: &Style) -> Millis {
    style.min_gap.map_or(0, millis)
}

fn has_time(cue: &Cue, shown: &Range<Millis>, style: &Style) -> bool {
    shown.end - shown.start >= needed(cue, style)
}

/// A cue can spare what it has beyond its last word and its own need.
fn earliest_end(cue: &Cue, style: &Style) -> Millis {
    let spoken = cue.words.last().filter(|_| cue.written.is_none()).map_or(cue.shown.end, |word| word.spoken.end);
    Grid::of(style).ceil(spoken.max(cue.shown.start + needed(cue, style).max(1))).min(cue.shown.end)
}

/// The cue's times within those that are free. It has a frame even if none is.
fn fit(cue: &Cue, free: Range<Millis>, style: &Style) -> Range<Millis> {
    let (grid, needed, start) = (Grid::of(style), needed(cue, style), cue.shown.start.max(free.start));
    let end = grid.ceil(start + needed).max(cue.shown.end).min(free.end).max(grid.after(start));
    let earliest = grid.ceil(cue.shown.start.saturating_sub(MAX_LEAD)).max(free.start);
    let start = grid.floor(end.saturating_sub(needed)).clamp(earliest.min(start), start);
    let longest = if cue.written.is_some() { end } else { grid.floor(start + millis(style.max_cue_seconds)) };
    start..end.min(longest).max(grid.after(start))
}

/// One cue with the words of both, if the limits allow that.
fn joined(first: &Cue, second: &Cue, style: &Style) -> Option<Cue> {
    let is_ours = |cue: &Cue| cue.written.is_none() && !cue.words.is_empty();
    if first.label != second.label || !is_ours(first) || !is_ours(second) {
        return None;
    }
    let seconds = |time: Millis| time as f64 / 1000.0;
    let words = first.words.iter().chain(&second.words).map(|word| Word {
        text: word.text.clone(),
        start: seconds(word.spoken.start),
        end: seconds(word.spoken.end),
        probability: 1.0,
    });
    let segment = Segment {
        start: seconds(first.shown.start),
        end: seconds(second.shown.end),
        channel: first.label.channel,
        speaker: first.label.speaker.clone(),
        text: join([&first.text[..], &second.text]),
        words: words.collect(),
        ..Segment::default()
    };
    let follows_own = style.speaker_labels == SpeakerLabels::Change && first.shown_label != first.label;
    let [both] = lay_out(&segment, style, 0, follows_own.then_some(&first.label)).try_into().ok()?;
    Some(Cue { shown: first.shown.start..second.shown.end.max(first.shown.end), ..both })
}
