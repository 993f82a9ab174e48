//! Writes cues as SRT, WebVTT or TSV, in order of their start.

use std::collections::HashMap;

use super::cue::{self, Cue};
use super::label::Label;
use super::time::{Millis, millis, timestamp};
use super::{Style, escape};
use crate::Segment;

#[derive(Clone, Copy, Debug)]
pub(super) enum Syntax {
    Srt,
    Vtt,
    Tsv,
}

#[derive(Debug)]
pub(super) struct Subtitles {
    syntax: Syntax,
    style: Style,
    /// TSV's further columns, which the first segment settles along with the header.
    columns: Option<Vec<&'static str>>,
    cues_written: usize,
    /// Where each channel's last cue ends.
    ends: HashMap<Option<usize>, Millis>,
    /// Cues that another channel's next segment may yet precede. WebVTT demands order, and SRT players expect it.
    held: Vec<Cue>,
}

impl Subtitles {
    pub fn new(syntax: Syntax, style: &Style) -> Self {
        Self { syntax, style: style.clone(), columns: None, cues_written: 0, ends: HashMap::new(), held: vec![] }
    }

    pub fn segment(&mut self, segment: &Segment) -> String {
        let header = self.header(segment);
        let previous_end = self.ends.entry(segment.channel).or_default();
        let cues = cue::lay_out(segment, &self.style, *previous_end);
        *previous_end = cues.last().map_or(*previous_end, |cue| cue.shown.end);
        self.held.extend(cues);
        self.held.sort_by_key(|cue| cue.shown.start);
        header + &self.release(if segment.channel.is_some() { millis(segment.start) } else { Millis::MAX })
    }

    /// The rest of a whole file, which has its header even if it has no cues.
    pub fn finish(mut self) -> String {
        self.header(&Segment::default()) + &self.close()
    }

    /// The cues that are still held.
    pub fn close(mut self) -> String {
        self.release(Millis::MAX)
    }

    /// The header, the first time only.
    fn header(&mut self, first: &Segment) -> String {
        if self.columns.is_some() {
            return String::new();
        }
        let filled = Label::of(first).columns().into_iter().filter_map(|(name, value)| value.map(|_| name));
        let columns = self.columns.insert(filled.collect());
        match self.syntax {
            Syntax::Srt => String::new(),
            Syntax::Vtt => "WEBVTT\n\n".to_owned(),
            Syntax::Tsv => [&["start", "end", "text"], &columns[..]].concat().join("\t") + "\n",
        }
    }

    fn release(&mut self, latest_start: Millis) -> String {
        let ready: Vec<_> = self.held.extract_if(.., |cue| cue.shown.start <= latest_start).collect();
        ready.iter().map(|cue| self.render(cue)).collect()
    }

    fn render(&mut self, cue: &Cue) -> String {
        self.cues_written += 1;
        let (start, end) = (cue.shown.start, cue.shown.end);
        let times = |decimal_mark| format!("{} --> {}", timestamp(start, decimal_mark), timestamp(end, decimal_mark));
        match self.syntax {
            Syntax::Srt => {
                let text = escape::srt(&(cue.label.prefix() + &cue.lines.join("\n")));
                format!("{}\n{}\n{text}\n\n", self.cues_written, times(','))
            }
            Syntax::Vtt => {
                let voice = cue.label.voice().map(|name| format!("<v {}>", escape::vtt(&name))).unwrap_or_default();
                format!("{}\n{voice}{}\n\n", times('.'), escape::vtt(&cue.lines.join("\n")))
            }
            Syntax::Tsv => {
                let is_column = |(name, _): &(&str, _)| self.columns.iter().flatten().any(|column| column == name);
                let cells = cue.label.columns().into_iter().filter(is_column);
                let cells: String = cells.map(|(_, value)| format!("\t{}", value.unwrap_or_default())).collect();
                format!("{start}\t{end}\t{}{cells}\n", cue.text)
            }
        }
    }
}
