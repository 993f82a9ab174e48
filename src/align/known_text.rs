//! Reads a script: lines of plain text, or the cues of a subtitle file.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::unspoken;
use crate::error::OfKind;
use crate::text::subtitles::{Cue, SubtitleFile, decode};
use crate::{Error, ErrorKind, Segment};

/// In seconds.
const MAX_LEAP_BACK: f64 = 60.0;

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
    subtitles: Option<SubtitleFile>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Line {
    /// In the file, from 1.
    pub number: usize,
    pub text: String,
    /// For each word. A sound's description and a speaker's name are not.
    pub is_spoken: Vec<bool>,
    /// With the old times.
    pub cue: Option<Cue>,
}

impl KnownText {
    /// Reads a text file's content, in UTF-8 or UTF-16. Each line becomes a segment, or each cue if it is SRT, WebVTT,
    /// ASS or LRC.
    ///
    /// # Errors
    ///
    /// When it is not text, has no words, or has times but is in none of those formats.
    pub fn parse(content: &[u8]) -> Result<Self, Error> {
        Self::read(content).of_kind(ErrorKind::Input)
    }

    /// The file, if it holds subtitles. With it as [`Style::original`](crate::output::Style::original), the segments are
    /// written as that file with new times.
    pub fn subtitles(&self) -> Option<&SubtitleFile> {
        self.subtitles.as_ref()
    }

    fn read(content: &[u8]) -> Result<Self> {
        let text = decode(content)?;
        let subtitles =
            SubtitleFile::parse(&text)?.map(|file| if is_mostly_ordered(&file) { file.sorted() } else { file });
        let line = |number, text, cue| Line { number, text, is_spoken: Vec::new(), cue };
        let mut lines: Vec<_> = match &subtitles {
            Some(file) => file.cues.iter().map(|cue| line(cue.line, cue.text(), Some(cue.clone()))).collect(),
            None => (1..).zip(text.lines()).map(|(number, text)| line(number, text.trim().into(), None)).collect(),
        };
        lines.retain(|line| !line.text.is_empty());
        ensure!(lines.iter().any(|line| line.text.contains(char::is_alphanumeric)), "it holds no words");
        unspoken::mark(&mut lines);
        Ok(Self { lines: lines.into(), subtitles })
    }

    /// Whether it has times that can be fitted to speech.
    pub(super) fn is_timed(&self) -> bool {
        self.subtitles.as_ref().is_some_and(is_mostly_ordered)
    }
}

impl Line {
    pub fn has_speech(&self) -> bool {
        self.is_spoken.contains(&true)
    }

    /// With no times yet.
    pub fn segment(&self) -> Segment {
        let (cue, speaker) = self.cue.as_ref().map(|cue| (cue.written.clone(), cue.speaker.clone())).unzip();
        Segment { text: self.text.clone(), cue, speaker: speaker.flatten(), ..Segment::default() }
    }
}

/// If not, the old times mean nothing, and the order of the file is that of the speech.
fn is_mostly_ordered(SubtitleFile { cues, .. }: &SubtitleFile) -> bool {
    let backward = cues.windows(2).filter(|pair| pair[1].shown.start < pair[0].shown.start).count();
    let is_spread = cues.len() < 2 || cues[0].shown.start != cues[cues.len() - 1].shown.start;
    let leap = cues.windows(2).map(|pair| pair[0].shown.start - pair[1].shown.start).fold(0.0, f64::max);
    // Files that were joined start again from zero.
    is_spread && 10 * backward < cues.len() && leap < MAX_LEAP_BACK
}
