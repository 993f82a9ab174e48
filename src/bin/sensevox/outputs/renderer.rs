//! Writes one input's results: in one of the library's formats, or as its row of a manifest.

use std::io::{self, Write};

use sensevox::output::Writer;
use sensevox::{Summary, Transcript, Update};

use crate::error::as_flag;
use crate::inputs::manifest::Row;

pub enum Renderer<W: Write> {
    Format(Box<Writer<W>>),
    Row { out: W, row: Row, transcript: Transcript },
}

impl<W: Write> Renderer<W> {
    pub fn of_row(out: W, row: Row) -> Self {
        Self::Row { out, row, transcript: Transcript::default() }
    }

    pub fn update(&mut self, update: &Update) -> io::Result<()> {
        match (self, update) {
            (Self::Format(writer), Update::Segment(segment)) => writer.segment(segment)?,
            (Self::Format(writer), Update::Turn(turn)) => writer.turn(turn)?,
            (Self::Format(writer), Update::Warning(warning)) => writer.warning(warning.worded(as_flag)),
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
            (Self::Format(writer), Ok(summary)) => writer.finish(summary),
            (Self::Format(writer), Err(cause)) => writer.fail(cause),
            (Self::Row { mut out, row, transcript }, _) => {
                row.write(outcome.map(|_| &transcript), &transcript.warnings, &mut out).map(|()| out)
            }
        }
    }
}
