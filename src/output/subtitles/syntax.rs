//! How each subtitle format writes a cue.

use super::ass;
use crate::Segment;
use crate::output::cue::{Cue, ShownWord};
use crate::output::label::Label;
use crate::output::time::{Millis, centis, timestamp};
use crate::output::{Style, escape};
use crate::text::script::is_right_to_left;

/// LRC has no end times, so a pause of this length gets an empty line.
const LRC_PAUSE: Millis = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::output) enum Syntax {
    Srt,
    Vtt,
    Tsv,
    Ass,
    Lrc,
}

#[derive(Debug)]
pub(super) struct Printer {
    syntax: Syntax,
    highlights: bool,
    /// TSV's further columns, which the first segment settles along with the header.
    columns: Option<Vec<&'static str>>,
    cues_written: usize,
    latest_end: Option<Millis>,
}

impl Printer {
    pub fn new(syntax: Syntax, style: &Style) -> Self {
        Self { syntax, highlights: style.highlight_words, columns: None, cues_written: 0, latest_end: None }
    }

    /// The header, the first time only.
    pub fn header(&mut self, first: &Segment) -> String {
        if self.columns.is_some() {
            return String::new();
        }
        let filled = Label::of(first).columns().into_iter().filter_map(|(name, value)| value.map(|_| name));
        let columns = self.columns.insert(filled.collect());
        match self.syntax {
            Syntax::Srt | Syntax::Lrc => String::new(),
            Syntax::Vtt => "WEBVTT\n\n".to_owned(),
            Syntax::Tsv => [&["start", "end", "text"], &columns[..]].concat().join("\t") + "\n",
            Syntax::Ass => ass::header(self.highlights),
        }
    }

    pub fn footer(&self) -> String {
        self.latest_end.filter(|_| self.syntax == Syntax::Lrc).map(|end| lrc_line(end, "")).unwrap_or_default()
    }

    /// SRT has no times within a cue, so it highlights by repeating the cue for each word.
    pub fn frames(&self, mut cue: Cue) -> Vec<Cue> {
        cue.words.retain(|_| self.highlights);
        if self.syntax != Syntax::Srt || cue.words.is_empty() {
            return vec![cue];
        }
        let starts = [cue.shown.start].into_iter().chain(cue.words[1..].iter().map(|word| word.spoken.start));
        let edges = Vec::from_iter(starts.chain([cue.shown.end]).map(|edge| edge.min(cue.shown.end)));
        let frame =
            |(word, edges): (_, &[Millis])| Cue { shown: edges[0]..edges[1], marked: Some(word), ..cue.clone() };
        edges.windows(2).enumerate().map(frame).filter(|frame| !frame.shown.is_empty()).collect()
    }

    pub fn cue(&mut self, cue: &Cue) -> String {
        let (start, end, earlier_end) = (cue.shown.start, cue.shown.end, self.latest_end);
        (self.cues_written, self.latest_end) = (self.cues_written + 1, earlier_end.max(Some(end)));
        let times = |decimal_mark| format!("{} --> {}", timestamp(start, decimal_mark), timestamp(end, decimal_mark));
        match self.syntax {
            Syntax::Srt => format!("{}\n{}\n{}\n\n", self.cues_written, times(','), srt_text(cue)),
            Syntax::Vtt => {
                let voice =
                    cue.shown_label.voice().map(|name| format!("<v {}>", escape::vtt(&name))).unwrap_or_default();
                format!("{}\n{voice}{}\n\n", times('.'), vtt_text(cue))
            }
            Syntax::Tsv => {
                let is_column = |(name, _): &(&str, _)| self.columns.iter().flatten().any(|column| column == name);
                let cells = cue.label.columns().into_iter().filter(is_column);
                let cells: String =
                    cells.map(|(_, value)| format!("\t{}", escape::cell(&value.unwrap_or_default()))).collect();
                format!("{start}\t{end}\t{}{cells}\n", escape::cell(&cue.text))
            }
            Syntax::Ass => ass::event(cue),
            Syntax::Lrc => {
                let pause = earlier_end.filter(|end| end + LRC_PAUSE <= start).map(|end| lrc_line(end, ""));
                pause.unwrap_or_default() + &lrc_line(start, &escape::lrc(&(cue.shown_label.prefix() + &cue.text)))
            }
        }
    }
}

fn srt_text(cue: &Cue) -> String {
    let Some(marked) = cue.marked else {
        return match &cue.written {
            Some(written) => escape::srt(&cue.shown_label.prefix()) + &escape::srt_cue(written),
            None => escape::srt(&(cue.shown_label.prefix() + &cue.lines.join("\n"))),
        };
    };
    let words = cue.words.iter().enumerate().map(|(index, word)| match escape::srt(&word.text) {
        text if index == marked => format!("{}<u>{text}</u>", word.before),
        text => format!("{}{text}", word.before),
    });
    let text = escape::srt(&cue.shown_label.prefix()) + &String::from_iter(words);
    // ffmpeg hands SRT to libass, and drops ASS's tags except within a font's name. Other players find no such font.
    match cue.text.contains(is_right_to_left) {
        true => format!("<font face=\"{}\"></font>{text}", ass::BIDIRECTIONAL),
        false => text,
    }
}

fn vtt_text(cue: &Cue) -> String {
    if cue.words.is_empty() {
        let tag = |markup: &str| match markup.to_ascii_lowercase() {
            tag if ["i", "b", "u"].contains(&tag.trim_matches(['<', '/', '>'])) => tag,
            _ => String::new(),
        };
        return cue.marked_up(escape::vtt, tag);
    }
    // A timestamp within a cue must lie strictly between its start and end.
    let is_within = |time: &Millis| (cue.shown.start + 1..cue.shown.end).contains(time);
    let mark = |time: Millis| {
        Some(time).filter(is_within).map(|time| format!("<{}>", timestamp(time, '.'))).unwrap_or_default()
    };
    let line = |words: &[ShownWord]| {
        let marked =
            words.iter().map(|word| format!("{}{}{}", word.before, mark(word.spoken.start), escape::vtt(&word.text)));
        // pysubs2 takes a line with just two timestamps for the start of a cue, so that gets a third.
        let last = &words[words.len() - 1].spoken;
        let has_two = words.iter().filter(|word| is_within(&word.spoken.start)).count() == 2;
        let third = Some(last.end.min(cue.shown.end) - 1).filter(|&end| has_two && end > last.start);
        String::from_iter(marked.chain(third.map(mark)))
    };
    cue.words.chunk_by(|_, next| next.before != "\n").map(line).collect()
}

fn lrc_line(time: Millis, text: &str) -> String {
    let time = centis(time);
    format!("[{:02}:{:02}.{:02}]{text}\n", time / 6000, time / 100 % 60, time % 100)
}
