//! Writes cues as SRT, WebVTT or TSV, in order of their start.

use std::collections::HashMap;

use super::cue::{self, Cue};
use super::text::channel_label;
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
    /// Settled by the first segment, along with the header.
    has_channels: Option<bool>,
    cues_written: usize,
    /// Where each channel's last cue ends.
    ends: HashMap<Option<usize>, Millis>,
    /// Cues that another channel's next segment may yet precede. WebVTT demands order, and SRT players expect it.
    held: Vec<Cue>,
}

impl Subtitles {
    pub fn new(syntax: Syntax, style: &Style) -> Self {
        Self { syntax, style: style.clone(), has_channels: None, cues_written: 0, ends: HashMap::new(), held: vec![] }
    }

    pub fn segment(&mut self, segment: &Segment) -> String {
        let header = self.header(segment.channel.is_some());
        let previous_end = self.ends.entry(segment.channel).or_default();
        let cues = cue::lay_out(segment, &self.style, *previous_end);
        *previous_end = cues.last().map_or(*previous_end, |cue| cue.shown.end);
        self.held.extend(cues);
        self.held.sort_by_key(|cue| cue.shown.start);
        header + &self.release(if segment.channel.is_some() { millis(segment.start) } else { Millis::MAX })
    }

    /// The rest of a whole file, which has its header even if it has no cues.
    pub fn finish(mut self) -> String {
        self.header(false) + &self.close()
    }

    /// The cues that are still held.
    pub fn close(mut self) -> String {
        self.release(Millis::MAX)
    }

    /// The header, the first time only.
    fn header(&mut self, has_channels: bool) -> String {
        if self.has_channels.is_some() {
            return String::new();
        }
        self.has_channels = Some(has_channels);
        let header = match self.syntax {
            Syntax::Srt => "",
            Syntax::Vtt => "WEBVTT\n\n",
            Syntax::Tsv if has_channels => "start\tend\ttext\tchannel\n",
            Syntax::Tsv => "start\tend\ttext\n",
        };
        header.to_owned()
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
                let (label, text) = (channel_label(cue.channel), escape::srt(&cue.lines.join("\n")));
                format!("{}\n{}\n{label}{text}\n\n", self.cues_written, times(','))
            }
            Syntax::Vtt => {
                let voice = cue.channel.map(|channel| format!("<v Channel {channel}>")).unwrap_or_default();
                format!("{}\n{voice}{}\n\n", times('.'), escape::vtt(&cue.lines.join("\n")))
            }
            Syntax::Tsv if self.has_channels == Some(true) => {
                let channel = cue.channel.map(|channel| channel.to_string()).unwrap_or_default();
                format!("{start}\t{end}\t{}\t{channel}\n", cue.text)
            }
            Syntax::Tsv => format!("{start}\t{end}\t{}\n", cue.text),
        }
    }
}
