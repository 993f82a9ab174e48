//! Sends one input's results to a stream, in any format.

use std::io::{self, Write};

use super::json::Json;
use super::rttm::Rttm;
use super::subtitles::{Subtitles, Syntax};
use super::text::Text;
use super::{Format, Style};
use crate::{Segment, Summary, Turn};

/// Writes the results of one input. End it with [`finish`](Self::finish) or [`fail`](Self::fail).
///
/// Text, subtitles and TSV are written and flushed segment by segment, in constant memory. JSON is written at the end.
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
    Json(Json),
    Rttm(Rttm),
}

impl<W: Write> Writer<W> {
    /// Writes nothing yet, not even a header. `input_name` appears in JSON and RTTM only.
    pub fn new(out: W, format: Format, style: &Style, input_name: &str) -> Self {
        let renderer = match format {
            Format::Txt => Renderer::Text(Text::new(style)),
            Format::Srt => Renderer::Subtitles(Subtitles::new(Syntax::Srt, style)),
            Format::Vtt => Renderer::Subtitles(Subtitles::new(Syntax::Vtt, style)),
            Format::Tsv => Renderer::Subtitles(Subtitles::new(Syntax::Tsv, style)),
            Format::Rttm => Renderer::Rttm(Rttm::new(input_name)),
            Format::Json | Format::Jsonl => Renderer::Json(Json {
                input: input_name.to_owned(),
                indented: format == Format::Json,
                verbatim: style.verbatim,
                segments: Vec::new(),
                warnings: Vec::new(),
            }),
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
            Renderer::Json(json) => {
                json.segments.push(segment.clone());
                Ok(())
            }
            Renderer::Rttm(_) => Ok(()),
        }
    }

    /// Adds a speaker's turn to RTTM, which holds nothing else. Other formats take their speakers from the segments.
    pub fn turn(&mut self, turn: &Turn) -> io::Result<()> {
        if let Renderer::Rttm(rttm) = &self.renderer { send(&mut self.out, &rttm.turn(turn)) } else { Ok(()) }
    }

    /// Adds to JSON's `"warnings"`. Other formats have no place for them.
    pub fn warning(&mut self, text: &str) {
        if let Renderer::Json(json) = &mut self.renderer {
            json.warnings.push(text.to_owned());
        }
    }

    /// Completes and flushes the output, and gives the stream back.
    pub fn finish(mut self, summary: &Summary) -> io::Result<W> {
        let rest = match self.renderer {
            Renderer::Text(text) => text.close(),
            Renderer::Subtitles(subtitles) => subtitles.finish(),
            Renderer::Json(json) => json.results(summary)?,
            Renderer::Rttm(_) => String::new(),
        };
        send(&mut self.out, &rest)?;
        Ok(self.out)
    }

    /// Ends the output of an input that failed, and gives the stream back.
    ///
    /// JSON gets `message` as `"error"`, in place of the results. Other formats say nothing of the failure: they hold
    /// the segments given so far, in whole lines.
    pub fn fail(mut self, message: &str) -> io::Result<W> {
        let rest = match self.renderer {
            Renderer::Text(text) => text.close(),
            Renderer::Subtitles(subtitles) => subtitles.close(),
            Renderer::Json(json) => json.failure(message)?,
            Renderer::Rttm(_) => String::new(),
        };
        send(&mut self.out, &rest)?;
        Ok(self.out)
    }
}

fn send(out: &mut impl Write, text: &str) -> io::Result<()> {
    out.write_all(text.as_bytes())?;
    out.flush()
}
