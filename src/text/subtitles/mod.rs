//! Subtitle files as editors save them: SRT, WebVTT, ASS and LRC.
//!
//! A file keeps its source, and each cue knows where its times and its text lie in that. So `rewrite` can change those
//! and nothing else. The crates for these formats write a file anew, and lose its comments and some of its settings.

mod ass;
mod lrc;
mod rewrite;
mod srt;
#[cfg(test)]
mod tests;
mod vtt;

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
pub(crate) use rewrite::Revision;

use super::list::NOT_TEXT;
use super::markup::{self, Piece};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Srt,
    Vtt,
    Ass,
    Lrc,
}

/// A subtitle file that was read, for [`Style::original`](crate::output::Style::original). Clones are cheap.
#[derive(Clone, Debug, PartialEq)]
pub struct SubtitleFile {
    pub(crate) dialect: Dialect,
    source: Arc<str>,
    pub(crate) cues: Arc<[Cue]>,
    /// Those with nothing to read, such as drawings and comments.
    textless: Arc<[Cue]>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Cue {
    /// Of its times in the file, from 1.
    pub line: usize,
    /// In seconds.
    pub shown: Range<f64>,
    /// In SRT's markup, with its line breaks.
    pub written: String,
    pub speaker: Option<String>,
    place: Place,
}

/// A cue's bytes in the source.
#[derive(Clone, Debug, Default, PartialEq)]
struct Place {
    /// All that goes if the cue does.
    whole: Range<usize>,
    start: Stamp,
    /// LRC has one only before a pause.
    end: Option<Stamp>,
    text: Range<usize>,
    /// A field that may hold the speaker's name.
    name: Option<Range<usize>>,
}

/// A time as it is written.
#[derive(Clone, Debug, Default, PartialEq)]
struct Stamp {
    bytes: Range<usize>,
    seconds: f64,
}

/// A line of the source, without its end.
#[derive(Clone, Copy)]
struct Line<'a> {
    number: usize,
    start: usize,
    text: &'a str,
}

/// A text file's content in UTF-8 or UTF-16, with LF line ends and no byte-order marks.
pub(crate) fn decode(content: &[u8]) -> Result<String> {
    let mut bytes = Vec::new();
    DecodeReaderBytesBuilder::new().utf8_passthru(true).build(content).read_to_end(&mut bytes)?;
    ensure!(!bytes.contains(&0), NOT_TEXT);
    let text = str::from_utf8(&bytes).map_err(|cause| {
        anyhow!("line {} is not UTF-8", bytes[..cause.valid_up_to()].split(|&byte| byte == b'\n').count())
    })?;
    Ok(text.replace('\u{feff}', "").replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n"))
}

impl SubtitleFile {
    /// `None` for a text in none of the formats.
    pub(crate) fn parse(text: &str) -> Result<Option<Self>> {
        let (dialect, (source, mut cues)) = match text.trim_start() {
            own if own.starts_with("WEBVTT") => (Dialect::Vtt, (own.into(), vtt::read(own)?)),
            _ if ass::is_one(text) => (Dialect::Ass, (text.into(), ass::read(text)?)),
            _ if lines(text).any(|line| line.times().is_some()) => (Dialect::Srt, srt::read(text)?),
            _ if lrc::is_one(text) => (Dialect::Lrc, (text.into(), lrc::read(text))),
            _ => return Ok(None),
        };
        let mut file = Self { dialect, source: source.into(), cues: [].into(), textless: [].into() };
        cues.iter_mut().for_each(|cue| file.read_text(cue));
        let (cues, textless): (Vec<_>, Vec<_>) = cues.into_iter().partition(|cue| !cue.text().is_empty());
        (file.cues, file.textless) = (cues.into(), textless.into());
        // The order of their lines means nothing.
        Ok(Some(if matches!(dialect, Dialect::Ass | Dialect::Lrc) { file.sorted() } else { file }))
    }

    /// With the cues in order of their start.
    pub(crate) fn sorted(mut self) -> Self {
        Arc::make_mut(&mut self.cues).sort_by(|one, other| one.shown.start.total_cmp(&other.shown.start));
        self
    }

    fn read_text(&self, cue: &mut Cue) {
        let pieces = self.pieces(cue);
        let mut voices =
            pieces.iter().filter_map(|(_, piece)| if let Piece::Voice(name) = piece { Some(name) } else { None });
        cue.speaker = voices.next().filter(|first| voices.all(|other| other == *first)).cloned();
        let is_plain = |(_, piece): &(_, Piece)| matches!(piece, Piece::Character(_));
        let runs = pieces.chunk_by(|one, other| is_plain(one) && is_plain(other)).map(|run| match &run[0] {
            (_, Piece::Voice(_) | Piece::Time(_)) => String::new(),
            (bytes, _) if self.dialect == Dialect::Srt => self.source[bytes.start..run[run.len() - 1].0.end].into(),
            (_, Piece::Markup(markup)) => markup.clone(),
            _ => markup::escape_srt(&String::from_iter(characters(run).map(|(_, character)| character))),
        });
        let written = String::from_iter(runs);
        cue.written = Vec::from_iter(written.lines().map(str::trim).filter(|line| !line.is_empty())).join("\n");
    }

    /// With their bytes in the source.
    fn pieces(&self, Cue { place, .. }: &Cue) -> Vec<(Range<usize>, Piece)> {
        let (text, name) = (&self.source[place.text.clone()], place.name.clone().map(|name| &self.source[name]));
        let (mut is_drawing, mut may_have_label) = (false, self.dialect != Dialect::Vtt);
        let pieces = markup::pieces(text, |rest| {
            let markup = match self.dialect {
                Dialect::Srt => markup::srt_markup(rest),
                Dialect::Vtt => vtt::markup(rest),
                Dialect::Ass => ass::markup(rest, &mut is_drawing),
                Dialect::Lrc => lrc::markup(rest),
            };
            markup.or_else(|| std::mem::take(&mut may_have_label).then(|| label(rest, name))?)
        });
        let shifted = |bytes: Range<usize>| place.text.start + bytes.start..place.text.start + bytes.end;
        pieces.into_iter().map(|(bytes, piece)| (shifted(bytes), piece)).collect()
    }
}

impl Cue {
    fn new(line: Line, place: Place) -> Self {
        let shown = place.start.seconds..place.end.as_ref().unwrap_or(&place.start).seconds;
        Self { line: line.number, shown, place, ..Self::default() }
    }

    /// On one line, without markup.
    pub(crate) fn text(&self) -> String {
        markup::cue_text(&self.written)
    }

    /// Whether the file says when it ends.
    pub(crate) fn has_end(&self) -> bool {
        self.place.end.is_some()
    }
}

impl<'a> Line<'a> {
    fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Where a slice of its text lies in the source.
    fn bytes_of(&self, part: &'a str) -> Range<usize> {
        let start = self.start + part.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + part.len()
    }

    fn stamp(&self, time: &'a str) -> Option<Stamp> {
        Some(Stamp { bytes: self.bytes_of(time), seconds: seconds(time)? })
    }

    /// Those of `00:01:02,500 --> 00:01:04,000`, after which a position may follow.
    fn times(&self) -> Option<[Stamp; 2]> {
        let (start, end) = self.text.split_once("-->")?;
        Some([self.stamp(start.trim())?, self.stamp(end.split_whitespace().next()?)?])
    }
}

fn lines(source: &str) -> impl Iterator<Item = Line<'_>> {
    source.split('\n').zip(1..).scan(0, |start, (text, number)| {
        Some(Line { number, start: std::mem::replace(start, *start + text.len() + 1), text })
    })
}

/// Of `02:03.4` or `1:02:03,400`. Some editors write a time before the recording with a minus.
fn seconds(time: &str) -> Option<f64> {
    let field = |text: &str| text.replace(',', ".").parse().ok().filter(|value: &f64| (0.0..1e6).contains(value));
    let (sign, time) = time.strip_prefix('-').map_or((1.0, time), |rest| (-1.0, rest));
    let is_clock = (1..=2).contains(&time.matches(':').count());
    is_clock.then(|| time.split(':').try_fold(0.0, |sum, text| Some(60.0 * sum + sign * field(text)?)))?
}

/// A speaker's label as we write it. Other brackets may as well hold a sound.
fn label(text: &str, field: Option<&str>) -> Option<(usize, Piece)> {
    let whole = markup::enclosed(text, "[", ']').filter(|whole| text[whole.len()..].starts_with(' '))?;
    let name = &whole[1..whole.len() - 1];
    let is_numbered = name.strip_prefix("Speaker ").is_some_and(|number| number.parse::<u32>().is_ok());
    (is_numbered || field == Some(name) && !name.is_empty()).then(|| (whole.len() + 1, Piece::Voice(name.into())))
}

fn characters(pieces: &[(Range<usize>, Piece)]) -> impl Iterator<Item = (&Range<usize>, char)> {
    pieces
        .iter()
        .filter_map(|(bytes, piece)| if let Piece::Character(own) = piece { Some((bytes, *own)) } else { None })
}
