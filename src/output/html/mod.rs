//! One page that needs no other file but the recording, which it plays in step with the words.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Style;
use super::escape::{html, single_line};
use super::label::Label;
use super::paragraphs::{Joint, Paragraphs};
use super::time::{clock, millis};
use crate::Segment;

const STYLE_SHEET: &str = include_str!("page.css");
const SCRIPT: &str = concat!(include_str!("player.js"), "\n", include_str!("page.js"));
/// A word that is less probable is marked.
const DOUBTFUL: f32 = 0.5;
/// Even a colon is encoded, so that no file's name can pass for a scheme.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(Debug)]
pub(super) struct Html {
    /// Until it has been written.
    head: String,
    verbatim: bool,
    paragraphs: Paragraphs,
}

impl Html {
    pub fn new(style: &Style, input_name: &str) -> Self {
        let name = Path::new(input_name).file_name().unwrap_or_default().to_string_lossy();
        // The second serves when the page and the recording have been moved into one folder.
        let mut places = Vec::from_iter(style.recording.as_deref().into_iter().chain([&*name]));
        places.dedup();
        let source = |place| format!("<source src=\"{}\">", utf8_percent_encode(place, RESERVED));
        let (sources, title) = (String::from_iter(places.into_iter().map(source)), html(&single_line(&name)));
        let head = format!(
            "<!doctype html>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<link rel=\"icon\" href=\"data:,\">\n<style>\n{STYLE_SHEET}</style>\n\
             <header>\n<h1>{title}</h1>\n<audio controls preload=\"metadata\">{sources}</audio>\n\
             <label hidden>The recording was not found. Choose it: <input type=\"file\"></label>\n</header>\n<main>\n"
        );
        Self { head, verbatim: style.verbatim, paragraphs: Paragraphs::default() }
    }

    pub fn segment(&mut self, segment: &Segment) -> String {
        if single_line(&segment.text).is_empty() {
            return String::new();
        }
        let start = millis(segment.start);
        let name = Label::of(segment).name().map(|name| format!("<b>{}</b> ", html(&name))).unwrap_or_default();
        let opening = format!("<p dir=\"auto\"><button data-start=\"{start}\">{}</button> {name}", clock(start));
        let joint = match self.paragraphs.joint(segment) {
            Joint::First => opening,
            Joint::Paragraph => format!("</p>\n{opening}"),
            Joint::Within(space) => space.to_owned(),
        };
        let language = segment.language.as_deref().map(|code| format!(" lang=\"{}\"", html(code))).unwrap_or_default();
        format!("{}{joint}<span{language}>{}</span>", std::mem::take(&mut self.head), self.words(segment))
    }

    pub fn close(self) -> String {
        let end = if self.paragraphs.is_open() { "</p>\n" } else { "" };
        format!("{}{end}</main>\n<script type=\"module\">\n{SCRIPT}</script>\n", self.head)
    }

    /// The end of a page that has been begun.
    pub fn abandon(self) -> String {
        if self.paragraphs.is_open() { self.close() } else { String::new() }
    }

    fn words(&self, segment: &Segment) -> String {
        if self.verbatim || segment.words.is_empty() {
            return timed(&segment.text, [segment.start, segment.end], 1.0);
        }
        let mut line = String::new();
        for (is_spaced, word) in segment.spaced_words() {
            line.extend(is_spaced.then_some(' '));
            line += &timed(&word.text, [word.start, word.end], word.probability);
        }
        line
    }
}

fn timed(text: &str, times: [f64; 2], probability: f32) -> String {
    let ([start, end], percent) = (times.map(millis), 100.0 * probability);
    let doubt =
        if probability < DOUBTFUL { format!(" class=\"doubtful\" title=\"{percent:.0}% sure\"") } else { "".into() };
    format!("<span data-start=\"{start}\" data-end=\"{end}\"{doubt}>{}</span>", html(&single_line(text)))
}
