//! The output formats and their names.

use std::fmt;
use std::str::FromStr;

use anyhow::Context;

use crate::text::subtitles::{Dialect, SubtitleFile};

/// A kind of output. It is displayed as its [extension](Self::extension), and parsed from that in either case, or from `text`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// Plain text, one line a segment.
    #[default]
    Txt,
    /// SubRip subtitles.
    Srt,
    /// WebVTT subtitles.
    Vtt,
    /// One indented JSON object with every segment and word.
    Json,
    /// The same object on one line.
    Jsonl,
    /// Tab-separated values, one row a cue, with times in milliseconds.
    Tsv,
    /// Speakers' turns without text, as diarization is scored.
    Rttm,
    /// Markdown paragraphs, each with its time.
    Md,
    /// A page that plays the recording in step with its words.
    Html,
    /// Advanced SubStation Alpha subtitles.
    Ass,
    /// Timed lines, as music players show lyrics.
    Lrc,
    /// A line of JSON for each segment, as soon as it is known.
    Segments,
    /// A Word document of paragraphs, each with its time. It is the one format that is not text.
    Docx,
    /// Comma-separated values for a spreadsheet, one row a segment, with times in milliseconds.
    Csv,
}

impl SubtitleFile {
    /// The format that it was read in.
    pub fn format(&self) -> Format {
        match self.dialect {
            Dialect::Srt => Format::Srt,
            Dialect::Vtt => Format::Vtt,
            Dialect::Ass => Format::Ass,
            Dialect::Lrc => Format::Lrc,
        }
    }
}

impl Format {
    const ALL: [Self; 14] = [
        Self::Txt,
        Self::Srt,
        Self::Vtt,
        Self::Json,
        Self::Jsonl,
        Self::Tsv,
        Self::Rttm,
        Self::Md,
        Self::Html,
        Self::Ass,
        Self::Lrc,
        Self::Segments,
        Self::Docx,
        Self::Csv,
    ];

    /// The file extension, without its dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Txt => "txt",
            Self::Srt => "srt",
            Self::Vtt => "vtt",
            Self::Json => "json",
            Self::Jsonl => "jsonl",
            Self::Tsv => "tsv",
            Self::Rttm => "rttm",
            Self::Md => "md",
            Self::Html => "html",
            Self::Ass => "ass",
            Self::Lrc => "lrc",
            Self::Segments => "segments",
            Self::Docx => "docx",
            Self::Csv => "csv",
        }
    }

    /// Whether it holds subtitle cues, rather than whole segments.
    pub fn has_cues(self) -> bool {
        matches!(self, Self::Srt | Self::Vtt | Self::Ass | Self::Lrc | Self::Tsv)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.extension())
    }
}

impl FromStr for Format {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> anyhow::Result<Self> {
        let name = if name.eq_ignore_ascii_case("text") { Self::Txt.extension() } else { name };
        Self::ALL.into_iter().find(|format| format.extension().eq_ignore_ascii_case(name)).with_context(|| {
            format!("unknown format '{name}'; the formats are {}", Self::ALL.map(Self::extension).join(", "))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Format;

    #[test]
    fn names_go_both_ways() {
        for format in Format::ALL {
            assert_eq!(format.to_string().parse::<Format>().unwrap(), format);
        }
        assert_eq!("SRT".parse::<Format>().unwrap(), Format::Srt);
        let error = "doc".parse::<Format>().unwrap_err();
        assert_eq!(
            error.to_string(),
            "unknown format 'doc'; the formats are txt, srt, vtt, json, jsonl, tsv, rttm, md, html, ass, lrc, segments, docx, csv"
        );
    }
}
