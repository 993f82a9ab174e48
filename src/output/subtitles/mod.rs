//! Gives each segment's cues their final times, and writes them in order of their start, in some `syntax`.

mod ass;
mod report;
mod syntax;

use std::collections::BTreeMap;

pub use report::{Breach, CueReport};
use syntax::Printer;
pub(super) use syntax::Syntax;

use super::cue::{self, Cue, Pacer};
use super::label::Label;
use super::time::{Millis, millis};
use super::{SpeakerLabels, Style, escape};
use crate::Segment;
use crate::text::markup::escape_srt;
use crate::text::subtitles::{Dialect, Revision, SubtitleFile};

#[derive(Debug)]
pub(super) struct Subtitles {
    printer: Printer,
    style: Style,
    channels: BTreeMap<Option<usize>, Channel>,
    last_label: Option<Label>,
    /// Cues that another channel's next segment may yet precede. WebVTT demands order, and SRT players expect it.
    held: Vec<Cue>,
    report: CueReport,
}

#[derive(Debug, Default)]
struct Channel {
    /// Where its last cue ends, before any pacing.
    end: Millis,
    pacer: Pacer,
}

impl Subtitles {
    pub fn new(syntax: Syntax, style: &Style) -> Self {
        let (channels, last_label, held, report) = Default::default();
        Self { printer: Printer::new(syntax, style), style: style.clone(), channels, last_label, held, report }
    }

    pub fn segment(&mut self, segment: &Segment) -> String {
        let header = self.printer.header(segment);
        let cues = self.final_cues(segment);
        self.hold(cues);
        let start = millis(segment.start);
        let earliest_to_come = match self.style.paces_cues() {
            _ if segment.channel.is_none() => Millis::MAX,
            true => {
                self.channels.values().map(|own| own.pacer.earliest_start(start, &self.style)).fold(start, Millis::min)
            }
            false => start,
        };
        header + &self.release(earliest_to_come)
    }

    /// The rest of a whole file, which has its header even if it has no cues.
    pub fn finish(mut self, media_end: f64) -> (String, CueReport) {
        let header = self.printer.header(&Segment::default());
        let (rest, report) = self.close(media_end);
        (header + &rest, report)
    }

    /// The cues that are still held.
    pub fn close(mut self, media_end: f64) -> (String, CueReport) {
        let cues = self.last_cues(media_end);
        self.hold(cues);
        (self.release(Millis::MAX) + &self.printer.footer(), self.report)
    }

    /// The whole file at once. It is the style's original, unless there are labels or marks to add to that.
    pub fn rewrite(mut self, file: &SubtitleFile, segments: &[Segment], media_end: f64) -> (String, CueReport) {
        let keeps_label = |(segment, cue): (&Segment, &crate::text::subtitles::Cue)| match self.style.speaker_labels {
            SpeakerLabels::All => segment.speaker.is_some() == cue.speaker.is_some(),
            _ => segment.speaker.is_none(),
        };
        if self.style.highlight_words || !segments.iter().zip(&*file.cues).all(keeps_label) {
            let body = String::from_iter(segments.iter().map(|segment| self.segment(segment)));
            let (rest, report) = self.finish(media_end);
            return (body + &rest, report);
        }
        let (mut cues, mut has_cue) = (Vec::new(), Vec::new());
        for (segment, original) in segments.iter().zip(&*file.cues) {
            // An edited cue stays one cue too.
            let written =
                if segment.text == original.text() { original.written.clone() } else { escape_srt(&segment.text) };
            let text = crate::text::markup::cue_text(&written);
            has_cue.push(!text.is_empty());
            cues.extend(self.final_cues(&Segment { text, cue: Some(written), channel: None, ..segment.clone() }));
        }
        cues.extend(self.last_cues(media_end));
        let mut revised = cues.into_iter().map(|Cue { shown, text, label, .. }| Revision {
            shown: shown.start as f64 / 1000.0..shown.end as f64 / 1000.0,
            text,
            speaker: label.speaker,
        });
        let revisions = Vec::from_iter(has_cue.into_iter().map(|has_cue| has_cue.then(|| revised.next())?));
        let escape = match file.dialect {
            Dialect::Srt => escape::srt,
            Dialect::Vtt => escape::vtt,
            Dialect::Ass => escape::ass,
            Dialect::Lrc => escape::lrc,
        };
        (file.rewrite(&revisions, escape), self.report)
    }

    fn final_cues(&mut self, segment: &Segment) -> Vec<Cue> {
        let channel = self.channels.entry(segment.channel).or_default();
        let mut cues = cue::lay_out(segment, &self.style, channel.end, self.last_label.as_ref());
        if let Some(last) = cues.last() {
            (channel.end, self.last_label) = (channel.end.max(last.shown.end), Some(last.label.clone()));
        }
        if self.style.paces_cues() {
            cues = cues.into_iter().filter_map(|cue| channel.pacer.push(cue, &self.style)).collect();
        }
        cues.iter().for_each(|cue| self.report.add(cue, &self.style));
        cues
    }

    fn last_cues(&mut self, media_end: f64) -> Vec<Cue> {
        let channels = std::mem::take(&mut self.channels).into_values();
        let cues = Vec::from_iter(channels.flat_map(|channel| channel.pacer.finish(millis(media_end), &self.style)));
        cues.iter().for_each(|cue| self.report.add(cue, &self.style));
        cues
    }

    fn hold(&mut self, cues: Vec<Cue>) {
        self.held.extend(cues.into_iter().flat_map(|cue| self.printer.frames(cue)));
    }

    fn release(&mut self, latest_start: Millis) -> String {
        self.held.sort_by_key(|cue| cue.shown.start);
        self.held.extract_if(.., |cue| cue.shown.start <= latest_start).map(|cue| self.printer.cue(&cue)).collect()
    }
}
