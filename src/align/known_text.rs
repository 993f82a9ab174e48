//! Reads a script: lines of plain text, or the cues of an SRT file.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};

use crate::error::OfKind;
use crate::text::markup::cue_text;
use crate::{Error, ErrorKind, read_list};

/// The words that are said in a recording, for [`Options::known_text`](crate::Options::known_text).
///
/// ```
/// use sensevox::{Config, Input, KnownText, Options, Transcriber};
///
/// # let (model, audio) = ("tests/data/standin-tiny-q8.gguf", "tests/data/clips/en.flac");
/// let mut options = Options::default();
/// options.known_text = Some(KnownText::parse(b"Hello, World!\nPlease open the kitchen window.")?);
/// let transcript = Transcriber::load(model, &Config::default(), &options)?.transcribe(Input::path(audio))?;
/// assert_eq!(transcript.segments[0].text, "Hello, World!");
/// assert!(transcript.segments[1].start > 1.0);
/// # Ok::<(), sensevox::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct KnownText {
    pub(super) lines: Arc<[Line]>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Line {
    /// In the file, from 1.
    pub number: usize,
    pub text: String,
    pub cue: Option<Cue>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Cue {
    /// With its line breaks and markup.
    pub written: String,
    /// The old times, in seconds.
    pub shown: Range<f64>,
}

impl KnownText {
    /// Reads a text file's content, in UTF-8 or UTF-16. Each line becomes a segment, or each cue if it is SRT.
    ///
    /// # Errors
    ///
    /// When it is not text, has no words, or has times but is not SRT.
    pub fn parse(content: &[u8]) -> Result<Self, Error> {
        Ok(Self { lines: lines(content).of_kind(ErrorKind::Input)?.into() })
    }
}

fn lines(content: &[u8]) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for line in read_list(content) {
        let (number, bytes) = line?;
        let text =
            String::from_utf8(bytes).map_err(|_| anyhow!("line {number} is not UTF-8; save the file as that"))?;
        lines.extend((!text.trim().is_empty()).then(|| Line { number, text: text.trim().into(), cue: None }));
    }
    if lines.iter().any(|line| times(&line.text).is_some()) {
        lines = cues(&lines)?;
    }
    ensure!(lines.iter().any(|line| line.text.contains(char::is_alphanumeric)), "it holds no words");
    Ok(lines)
}

/// Empty lines do not count, since editors add and drop them.
fn cues(lines: &[Line]) -> Result<Vec<Line>> {
    let is_counter = |at: usize| {
        let precedes_times = lines.get(at + 1).is_some_and(|next| times(&next.text).is_some());
        precedes_times && lines[at].text.bytes().all(|byte| byte.is_ascii_digit())
    };
    let mut cues: Vec<(usize, Range<f64>, Vec<&str>)> = Vec::new();
    for (at, Line { number, text, .. }) in lines.iter().enumerate().filter(|&(at, _)| !is_counter(at)) {
        let follows_counter = at > 0 && lines[at - 1].text.bytes().all(|byte| byte.is_ascii_digit());
        match (times(text), cues.last_mut()) {
            (Some(shown), _) => cues.push((*number, shown, Vec::new())),
            _ if follows_counter && text.contains("->") => bail!("line {number} does not hold a cue's two times"),
            (None, Some((.., written))) => written.push(text),
            (None, None) => bail!("it has times, but line {number} is no part of a cue; give SRT or plain text"),
        }
    }
    let line = |(number, shown, written): (_, _, Vec<&str>)| {
        let written = written.join("\n");
        Line { number, text: cue_text(&written), cue: Some(Cue { written, shown }) }
    };
    Ok(cues.into_iter().map(line).filter(|line| !line.text.is_empty()).collect())
}

/// Those of `00:01:02,500 --> 00:01:04,000`, after which a position may follow.
fn times(line: &str) -> Option<Range<f64>> {
    let seconds = |time: &str| {
        let field = |text: &str| text.replace(',', ".").parse().ok().filter(|value: &f64| (0.0..1e6).contains(value));
        time.contains(':').then(|| time.split(':').try_fold(0.0, |sum, text| Some(60.0 * sum + field(text)?)))?
    };
    let (start, end) = line.split_once("-->")?;
    Some(seconds(start.trim())?..seconds(end.split_whitespace().next()?)?)
}
