//! Sends one input's results to a stream, in any format.

use std::io::{self, Write};

use super::csv::Csv;
use super::docx::Document;
use super::html::Html;
use super::json::Json;
use super::markdown::Markdown;
use super::rttm::Rttm;
use super::subtitles::{CueReport, Subtitles, Syntax};
use super::text::Text;
use super::{Format, Style, SubtitleFile};
use crate::{Segment, Summary, Transcript, Turn, Warning};

/// Writes the results of one input. End it with [`finish`](Self::finish) or [`fail`](Self::fail).
///
/// JSON, DOCX and a style's original file are written at the end. The other formats are written and flushed segment by segment, in constant memory.
/// Every error comes from the stream.
#[derive(Debug)]
#[must_use = "the output is incomplete until `finish` or `fail` is called"]
pub struct Writer<W: Write> {
    out: W,
    renderer: Renderer,
}

#[derive(Debug)]
enum Renderer {
    Text(Text),
    Subtitles(Subtitles),
    /// With the segments so far.
    Original(Subtitles, SubtitleFile, Vec<Segment>),
    Json(Json),
    /// With the number written so far.
    Segments(Json, usize),
    Rttm(Rttm),
    Markdown(Markdown),
    Html(Html),
    Docx(Document),
    Csv(Csv),
}

impl<W: Write> Writer<W> {
    /// Writes nothing yet, not even a header. `input_name` appears in JSON, RTTM, HTML and DOCX.
    pub fn new(out: W, format: Format, style: &Style, input_name: &str) -> Self {
        let json = || Json {
            input: input_name.to_owned(),
            indented: format == Format::Json,
            verbatim: style.verbatim,
            segments: Vec::new(),
            turns: Vec::new(),
            warnings: Vec::new(),
        };
        let renderer = match format {
            Format::Txt => Renderer::Text(Text::new(style)),
            Format::Srt => Renderer::Subtitles(Subtitles::new(Syntax::Srt, style)),
            Format::Vtt => Renderer::Subtitles(Subtitles::new(Syntax::Vtt, style)),
            Format::Tsv => Renderer::Subtitles(Subtitles::new(Syntax::Tsv, style)),
            Format::Rttm => Renderer::Rttm(Rttm::new(input_name)),
            Format::Ass => Renderer::Subtitles(Subtitles::new(Syntax::Ass, style)),
            Format::Lrc => Renderer::Subtitles(Subtitles::new(Syntax::Lrc, style)),
            Format::Md => Renderer::Markdown(Markdown::default()),
            Format::Html => Renderer::Html(Html::new(style, input_name)),
            Format::Json | Format::Jsonl => Renderer::Json(json()),
            Format::Segments => Renderer::Segments(json(), 0),
            Format::Docx => Renderer::Docx(Document::new(input_name)),
            Format::Csv => Renderer::Csv(Csv::default()),
        };
        let renderer = match (renderer, style.original.clone().filter(|file| file.format() == format)) {
            (Renderer::Subtitles(subtitles), Some(file)) => Renderer::Original(subtitles, file, Vec::new()),
            (renderer, _) => renderer,
        };
        Self { out, renderer }
    }

    /// Adds a segment. Segments must come in order of their start.
    ///
    /// When segments have channels, a cue waits until no later segment can have an earlier one.
    pub fn segment(&mut self, segment: &Segment) -> io::Result<()> {
        match &mut self.renderer {
            Renderer::Text(text) => send(&mut self.out, &text.segment(segment)),
            Renderer::Subtitles(subtitles) => send(&mut self.out, &subtitles.segment(segment)),
            Renderer::Json(Json { segments, .. }) | Renderer::Original(.., segments) => {
                segments.push(segment.clone());
                Ok(())
            }
            Renderer::Docx(document) => {
                document.segment(segment);
                Ok(())
            }
            Renderer::Csv(csv) => send(&mut self.out, &csv.segment(segment)?),
            Renderer::Segments(json, count) => {
                *count += 1;
                send(&mut self.out, &json.segment(*count - 1, segment)?)
            }
            Renderer::Markdown(markdown) => send(&mut self.out, &markdown.segment(segment)),
            Renderer::Html(html) => send(&mut self.out, &html.segment(segment)),
            Renderer::Rttm(_) => Ok(()),
        }
    }

    /// Adds a speaker's turn to RTTM or JSON. Other formats take their speakers from the segments.
    pub fn turn(&mut self, turn: &Turn) -> io::Result<()> {
        match &mut self.renderer {
            Renderer::Rttm(rttm) => send(&mut self.out, &rttm.turn(turn))?,
            Renderer::Json(json) => json.turns.push(turn.clone()),
            _ => {}
        }
        Ok(())
    }

    /// Adds to JSON's `"warnings"` and `"warning_details"`. Other formats have no place for them.
    pub fn warning(&mut self, warning: Warning) {
        if let Renderer::Json(json) | Renderer::Segments(json, _) = &mut self.renderer {
            json.warnings.push(warning);
        }
    }

    /// Adds a whole transcript with its warnings, and finishes.
    pub fn transcript(mut self, transcript: &Transcript) -> io::Result<W> {
        self.add(transcript)?;
        self.finish(&transcript.summary)
    }

    /// Adds a transcript's warnings, turns and segments.
    pub fn add(&mut self, transcript: &Transcript) -> io::Result<()> {
        transcript.warnings.iter().for_each(|warning| self.warning(warning.clone()));
        transcript.turns.iter().try_for_each(|turn| self.turn(turn))?;
        transcript.segments.iter().try_for_each(|segment| self.segment(segment))
    }

    /// Completes and flushes the output, and gives the stream back.
    pub fn finish(self, summary: &Summary) -> io::Result<W> {
        Ok(self.finish_with_report(summary)?.0)
    }

    /// As [`finish`](Self::finish), and also says which cues break the style's limits, in a format that has cues.
    pub fn finish_with_report(mut self, summary: &Summary) -> io::Result<(W, CueReport)> {
        let plain = |text| (text, CueReport::default());
        let (rest, report) = match self.renderer {
            Renderer::Text(text) => plain(text.close()),
            Renderer::Subtitles(subtitles) => subtitles.finish(summary.duration),
            Renderer::Original(subtitles, file, segments) => subtitles.rewrite(&file, &segments, summary.duration),
            Renderer::Json(json) => plain(json.results(summary)?),
            Renderer::Markdown(markdown) => plain(markdown.close()),
            Renderer::Html(html) => plain(html.close()),
            Renderer::Csv(mut csv) => plain(csv.header()),
            Renderer::Docx(document) => send(&mut self.out, &document.close()?).map(|()| Default::default())?,
            Renderer::Rttm(_) | Renderer::Segments(..) => Default::default(),
        };
        send(&mut self.out, &rest)?;
        Ok((self.out, report))
    }

    /// Ends the output of an input that failed, and gives the stream back.
    ///
    /// JSON gets `message` as `"error"`, in place of the results. Other formats say nothing of the failure: they hold
    /// the segments given so far, in whole lines.
    pub fn fail(mut self, message: &str) -> io::Result<W> {
        let rest = match self.renderer {
            Renderer::Text(text) => text.close(),
            Renderer::Subtitles(subtitles) => subtitles.close(0.0).0,
            Renderer::Original(.., segments) if segments.is_empty() => String::new(),
            Renderer::Original(subtitles, file, segments) => subtitles.rewrite(&file, &segments, 0.0).0,
            Renderer::Docx(document) => return send(&mut self.out, &document.close()?).map(|()| self.out),
            Renderer::Json(json) | Renderer::Segments(json, _) => json.failure(message)?,
            Renderer::Markdown(markdown) => markdown.close(),
            Renderer::Html(html) => html.abandon(),
            Renderer::Rttm(_) | Renderer::Csv(_) => String::new(),
        };
        send(&mut self.out, &rest)?;
        Ok(self.out)
    }
}

fn send(out: &mut impl Write, content: &impl AsRef<[u8]>) -> io::Result<()> {
    out.write_all(content.as_ref())?;
    out.flush()
}
