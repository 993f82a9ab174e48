//! Decides when cues are shown: while their words are spoken, and a little longer where that helps.

use std::ops::Range;

use crate::output::time::Millis;

pub(super) const MIN_CUE: Millis = 500;
/// How far the first cue reaches back for its segment's start.
const MAX_LEAD: Millis = 700;
/// The same for the end. It is longer because a word's end is only an estimate.
const MAX_TAIL: Millis = 900;
/// A gap between cues up to this long would be seen as a flicker.
const FLICKER: Millis = 200;

/// Widens the times at which a segment's cues are `spoken`, without overlap and never beyond `bounds` or `longest`.
/// There must be at least one, and none may start before `bounds`.
pub(super) fn show(spoken: &[Range<Millis>], bounds: Range<Millis>, longest: Millis) -> Vec<Range<Millis>> {
    let mut cues: Vec<_> = spoken.iter().map(|cue| cue.start..cue.end.min(cue.start + longest)).collect();
    let last = cues.len() - 1;
    let segment_end = bounds.end.max(cues[last].end);

    if cues[0].start - bounds.start <= MAX_LEAD && cues[0].end - bounds.start <= longest {
        cues[0].start = bounds.start;
    }
    if segment_end - cues[last].end <= MAX_TAIL && segment_end - cues[last].start <= longest {
        cues[last].end = segment_end;
    }

    let shortest = MIN_CUE.min(longest);
    let mut earliest = bounds.start;
    for index in 0..=last {
        let latest = cues.get(index + 1).map_or(segment_end, |next| next.start);
        let cue = &mut cues[index];
        cue.end = (cue.start + shortest).clamp(cue.end, latest);
        cue.start = cue.end.saturating_sub(shortest).clamp(earliest, cue.start);
        earliest = cue.end;
    }

    for index in 0..last {
        let (next_start, cue) = (cues[index + 1].start, &mut cues[index]);
        if next_start - cue.end <= FLICKER && next_start - cue.start <= longest {
            cue.end = next_start;
        }
    }
    cues
}
