//! Writes a subtitle file again, with only those bytes changed that hold a new time, word or name.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::{Cue, Dialect, Stamp, SubtitleFile, characters, lrc};
use crate::text::markup::Piece;

/// What has become of a cue.
pub(crate) struct Revision {
    pub shown: Range<f64>,
    /// On one line.
    pub text: String,
    pub speaker: Option<String>,
}

type Edit = (Range<usize>, String);

impl SubtitleFile {
    /// There is a revision for each cue, or `None` to leave it out. `escape` keeps new text from being read as markup.
    pub(crate) fn rewrite(&self, revisions: &[Option<Revision>], escape: fn(&str) -> String) -> String {
        let offset = if self.dialect == Dialect::Lrc { lrc::offset(&self.source) } else { 0.0 };
        let time = |Stamp { bytes, seconds }: &Stamp, new: f64| {
            let old = &self.source[bytes.clone()];
            let is_same = (new - seconds).abs() < 0.0005 && self.dialect != Dialect::Srt;
            (bytes.clone(), if is_same { old.into() } else { self.clock(new + offset, old) })
        };
        let (mut edits, mut shifts) = (Vec::new(), Vec::new());
        for (index, cue) in self.cues.iter().enumerate() {
            let Some(Revision { shown, text, speaker }) = revisions.get(index).and_then(Option::as_ref) else {
                edits.push((cue.place.whole.clone(), String::new()));
                continue;
            };
            let (pieces, shift) = (self.pieces(cue), shown.start - cue.shown.start);
            shifts.push((cue.shown.start, shift));
            edits.push(time(&cue.place.start, shown.start));
            edits.extend(cue.place.end.as_ref().map(|end| time(end, shown.end)));
            let stretch = (shown.end - shown.start) / (cue.shown.end - cue.shown.start).max(0.001);
            for (bytes, piece) in &pieces {
                match (piece, speaker) {
                    (Piece::Time(seconds), _) => {
                        let stamp = Stamp { bytes: bytes.start + 1..bytes.end - 1, seconds: seconds - offset };
                        edits.push(time(&stamp, shown.start + (stamp.seconds - cue.shown.start) * stretch));
                    }
                    (Piece::Voice(old), Some(new)) if old != new => {
                        edits.push((bytes.clone(), self.voice(&escape(new))));
                        edits.extend(cue.place.name.clone().map(|field| (field, new.replace(',', ";"))));
                    }
                    _ => {}
                }
            }
            if *text != cue.text() {
                edits.extend(text_edits(&pieces, text, escape));
            }
        }

        shifts.sort_by(|one, other| one.0.total_cmp(&other.0));
        for Cue { shown, place, .. } in self.textless.iter() {
            let before = shifts.partition_point(|(start, _)| *start <= shown.start).saturating_sub(1);
            let shift = shifts.get(before).map_or(0.0, |(_, shift)| *shift);
            edits.extend([&place.start].into_iter().chain(&place.end).map(|own| time(own, own.seconds + shift)));
        }
        apply(&self.source, edits)
    }

    /// In the form of the `old` time, where the format has several.
    fn clock(&self, seconds: f64, old: &str) -> String {
        let has_millis = match self.dialect {
            Dialect::Srt | Dialect::Vtt => true,
            Dialect::Ass => false,
            Dialect::Lrc => old.rsplit_once('.').is_some_and(|(_, fraction)| fraction.len() == 3),
        };
        let (unit, digits) = if has_millis { (1000, 3) } else { (100, 2) };
        let ticks = (seconds * unit as f64).round() as u64;
        let (minutes, whole, fraction) = (ticks / unit / 60, ticks / unit % 60, ticks % unit);
        let (hours, mark) = (minutes / 60, if self.dialect == Dialect::Srt { ',' } else { '.' });
        let front = match self.dialect {
            Dialect::Lrc => format!("{minutes:02}"),
            Dialect::Vtt if hours == 0 && old.matches(':').count() == 1 => format!("{minutes:02}"),
            Dialect::Ass => format!("{hours}:{:02}", minutes % 60),
            Dialect::Srt | Dialect::Vtt => format!("{hours:02}:{:02}", minutes % 60),
        };
        format!("{front}:{whole:02}{mark}{fraction:0digits$}")
    }

    fn voice(&self, name: &str) -> String {
        if self.dialect == Dialect::Vtt { format!("<v {name}>") } else { format!("[{name}] ") }
    }
}

/// Markup and line breaks stay where they are, between the characters that change.
fn text_edits(pieces: &[(Range<usize>, Piece)], text: &str, escape: fn(&str) -> String) -> Vec<Edit> {
    let (old, new) = (Vec::from_iter(characters(pieces)), Vec::from_iter(text.chars()));
    let spaced = Vec::from_iter(old.iter().map(|&(_, own)| if own.is_whitespace() { ' ' } else { own }));
    let mut edits = Vec::new();
    for (tag, gone, come) in capture_diff_slices(Algorithm::Myers, &spaced, &new).iter().map(|own| own.as_tag_tuple()) {
        if tag == DiffTag::Equal {
            continue;
        }
        let at = match gone.start.checked_sub(1).filter(|&before| gone.is_empty() && old[before].1 != '\n') {
            Some(before) => old[before].0.end,
            None => old.get(gone.start).map_or(old[old.len() - 1].0.end, |(bytes, _)| bytes.start),
        };
        edits.push((at..at, escape(&String::from_iter(&new[come]))));
        // A line that loses all its words must not stay as a blank one.
        let ends_a_line = |index: usize| old.get(index).is_none_or(|(_, own)| *own == '\n');
        let mut keeps_a_break = gone.start > 0 && !ends_a_line(gone.start - 1) && !ends_a_line(gone.end);
        let lost = old[gone].iter().filter(|(_, own)| *own != '\n' || !std::mem::take(&mut keeps_a_break));
        edits.extend(lost.map(|&(bytes, _)| (bytes.clone(), String::new())));
    }
    edits
}

/// Of edits that overlap, the first counts. LRC's cues can share their text and their ends.
fn apply(source: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(bytes, _)| (bytes.start, !bytes.is_empty()));
    edits.dedup();
    let (mut result, mut done) = (String::new(), 0);
    for (bytes, text) in edits {
        if bytes.start >= done {
            result.extend([&source[done..bytes.start], &text]);
            done = bytes.end;
        }
    }
    result + &source[done..]
}
