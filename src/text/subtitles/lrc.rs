//! LRC, the timed lyrics of music players. A line lasts until the next one.

use super::{Cue, Line, Place, Stamp, lines, seconds};
use crate::text::markup::{Piece, enclosed};

/// How long the last line lasts, if no empty one follows.
const LAST_SECONDS: f64 = 5.0;

/// Most of its lines have a time, leaving aside tags such as `[ar:Artist]`.
pub(super) fn is_one(text: &str) -> bool {
    let timed = lines(text).filter(|&line| !stamps(line).0.is_empty()).count();
    timed > text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['[', '#'])).count()
}

pub(super) fn read(source: &str) -> Vec<Cue> {
    let (mut cues, offset) = (Vec::new(), offset(source));
    for line in lines(source) {
        let (starts, text) = stamps(line);
        for start in starts {
            let (start, whole) =
                (Stamp { seconds: start.seconds - offset, ..start }, line.start..source.len().min(line.end() + 1));
            cues.push(Cue::new(line, Place { whole, start, end: None, text: line.bytes_of(text), name: None }));
        }
    }
    cues.sort_by(|one, other| one.shown.start.total_cmp(&other.shown.start));
    // A translation has its original's time.
    let mut following: Option<Cue> = None;
    for together in cues.chunk_by_mut(|one, other| one.shown.start == other.shown.start).rev() {
        for cue in together.iter_mut() {
            cue.shown.end = following.as_ref().map_or(cue.shown.start + LAST_SECONDS, |next| next.shown.start);
            cue.place.end =
                following.as_ref().filter(|next| next.place.text.is_empty()).map(|next| next.place.start.clone());
        }
        following = together.last().cloned();
    }
    cues
}

/// The seconds by which `[offset:+500]` makes every line come sooner.
pub(super) fn offset(source: &str) -> f64 {
    let millis = |line: &str| line.trim().strip_prefix("[offset:")?.strip_suffix(']')?.trim().parse::<i32>().ok();
    source.lines().find_map(millis).map_or(0.0, |millis| f64::from(millis) / 1000.0)
}

/// A chorus has several times before its text.
fn stamps(line: Line<'_>) -> (Vec<Stamp>, &str) {
    let (mut stamps, mut rest) = (Vec::new(), line.text.trim());
    while let Some(whole) = enclosed(rest, "[", ']').filter(|whole| whole.matches(':').count() == 1)
        && let Some(stamp) = line.stamp(&whole[1..whole.len() - 1])
    {
        stamps.push(stamp);
        rest = rest[whole.len()..].trim_start();
    }
    (stamps, rest)
}

/// A word's own time.
pub(super) fn markup(text: &str) -> Option<(usize, Piece)> {
    let whole = enclosed(text, "<", '>')?;
    Some((whole.len(), Piece::Time(seconds(&whole[1..whole.len() - 1])?)))
}
