//! Gives each segment's cues their final times, and writes them in order of their start, in some `syntax`.

mod ass;
mod syntax;

use std::collections::BTreeMap;

use syntax::Printer;
pub(super) use syntax::Syntax;

use super::Style;
use super::cue::{self, Cue};
use super::time::{Millis, millis};
use crate::Segment;

/// How much sooner than its words a cue may appear, for the time to read it.
const MAX_LEAD: Millis = 500;

#[derive(Debug)]
pub(super) struct Subtitles {
    printer: Printer,
    style: Style,
    channels: BTreeMap<Option<usize>, Channel>,
    /// Cues that another channel's next segment may yet precede. WebVTT demands order, and SRT players expect it.
    held: Vec<Cue>,
}

#[derive(Debug, Default)]
struct Channel {
    /// Where its last final cue ends.
    end: Millis,
    /// A cue that is too fast to read, until it is known how long the pause after it is.
    hurried: Option<Cue>,
}

impl Subtitles {
    pub fn new(syntax: Syntax, style: &Style) -> Self {
        Self { printer: Printer::new(syntax, style), style: style.clone(), channels: BTreeMap::new(), held: Vec::new() }
    }

    pub fn segment(&mut self, segment: &Segment) -> String {
        let header = self.printer.header(segment);
        let channel = self.channels.entry(segment.channel).or_default();
        let not_before = channel.hurried.as_ref().map_or(channel.end, |cue| cue.shown.end);
        for cue in cue::lay_out(segment, &self.style, not_before) {
            let before = channel.prolong(cue.shown.start, &self.style);
            self.held.extend(before.into_iter().flat_map(|cue| self.printer.frames(cue)));
            if cue.shown.end - cue.shown.start < reading_time(&cue, &self.style) {
                channel.hurried = Some(cue);
            } else {
                channel.end = cue.shown.end;
                self.held.extend(self.printer.frames(cue));
            }
        }
        let lead = if self.style.max_cps.is_some() { MAX_LEAD } else { 0 };
        let waiting = self.channels.values().filter_map(|channel| Some(channel.hurried.as_ref()?.shown.start));
        let earliest_to_come = waiting.fold(millis(segment.start), Millis::min).saturating_sub(lead);
        header + &self.release(if segment.channel.is_some() { earliest_to_come } else { Millis::MAX })
    }

    /// The rest of a whole file, which has its header even if it has no cues.
    pub fn finish(mut self, media_end: f64) -> String {
        self.printer.header(&Segment::default()) + &self.close(media_end)
    }

    /// The cues that are still held.
    pub fn close(mut self, media_end: f64) -> String {
        let last = self.channels.values_mut().filter_map(|channel| channel.prolong(millis(media_end), &self.style));
        self.held.extend(last.flat_map(|cue| self.printer.frames(cue)));
        self.release(Millis::MAX) + &self.printer.footer()
    }

    fn release(&mut self, latest_start: Millis) -> String {
        self.held.sort_by_key(|cue| cue.shown.start);
        self.held.extract_if(.., |cue| cue.shown.start <= latest_start).map(|cue| self.printer.cue(&cue)).collect()
    }
}

impl Channel {
    /// Makes the hurried cue final. It grows into the pause up to `limit`, and then into the one before it.
    fn prolong(&mut self, limit: Millis, style: &Style) -> Option<Cue> {
        let mut cue = self.hurried.take()?;
        let (wanted, shown) = (reading_time(&cue, style), &mut cue.shown);
        shown.end = (shown.start + wanted).min(limit).max(shown.end);
        let earliest = shown.start.saturating_sub(MAX_LEAD).max(self.end);
        shown.start = shown.end.saturating_sub(wanted).max(earliest).min(shown.start);
        self.end = shown.end;
        Some(cue)
    }
}

fn reading_time(cue: &Cue, style: &Style) -> Millis {
    let needed = |cps: f64| (1000.0 * cue.text.chars().count() as f64 / cps).ceil() as Millis;
    style.max_cps.map_or(0, needed).min(millis(style.max_cue_seconds))
}
