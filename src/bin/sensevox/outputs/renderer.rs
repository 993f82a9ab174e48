//! Writes one input's results: in one of the library's formats, or as its row of a manifest.

use std::io::{self, Write};

use sensevox::output::{CueReport, Writer};
use sensevox::{Summary, Transcript, Update};

use crate::error::as_flag;
use crate::inputs::manifest::Row;

pub enum Renderer<'a, W: Write> {
    /// With what hears of its cues at the end.
    Format(Box<Writer<W>>, Box<dyn FnOnce(&CueReport) + 'a>),
    Row {
        out: W,
        row: Row,
        transcript: Transcript,
    },
}

impl<W: Write> Renderer<'_, W> {
    pub fn of_row(out: W, row: Row) -> Self {
        Self::Row { out, row, transcript: Transcript::default() }
    }

    pub fn update(&mut self, update: &Update) -> io::Result<()> {
        match (self, update) {
            (Self::Format(writer, _), Update::Segment(segment)) => writer.segment(segment)?,
            (Self::Format(writer, _), Update::Turn(turn)) => writer.turn(turn)?,
            (Self::Format(writer, _), Update::Warning(warning)) => writer.warning(warning.worded(as_flag)),
            (Self::Row { transcript, .. }, Update::Segment(segment)) => transcript.segments.push(segment.clone()),
            (Self::Row { transcript, .. }, Update::Warning(warning)) => {
                transcript.warnings.push(warning.worded(as_flag))
            }
            _ => {}
        }
        Ok(())
    }

    /// The error is the input's, as a message.
    pub fn finish(self, outcome: Result<&Summary, &str>) -> io::Result<W> {
        match (self, outcome) {
            (Self::Format(writer, on_report), Ok(summary)) => {
                let (out, report) = writer.finish_with_report(summary)?;
                on_report(&report);
                Ok(out)
            }
            (Self::Format(writer, _), Err(cause)) => writer.fail(cause),
            (Self::Row { mut out, row, transcript }, _) => {
                row.write(outcome.map(|_| &transcript), &transcript.warnings, &mut out).map(|()| out)
            }
        }
    }
}
