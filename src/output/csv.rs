//! Comma-separated values as Excel opens them, with a row for each segment.

use std::io;

use csv::{QuoteStyle, Terminator, WriterBuilder};

use super::escape;
use super::label::Label;
use super::time::millis;
use crate::Segment;

/// Without the mark, Excel reads the file in the system's own code page.
const HEADER: &str = "\u{feff}start,end,speaker,text\r\n";

#[derive(Debug, Default)]
pub(super) struct Csv {
    has_header: bool,
}

impl Csv {
    pub fn segment(&mut self, segment: &Segment) -> io::Result<Vec<u8>> {
        let mut writer = WriterBuilder::new()
            .terminator(Terminator::CRLF)
            .quote_style(QuoteStyle::NonNumeric)
            .from_writer(self.header().into_bytes());
        let [start, end] = [segment.start, segment.end].map(|time| millis(time).to_string());
        let (speaker, text) = (Label::of(segment).name().unwrap_or_default(), escape::single_line(&segment.text));
        if !text.is_empty() {
            writer.write_record([start, end, escape::csv_cell(&speaker), escape::csv_cell(&text)])?;
        }
        writer.into_inner().map_err(csv::IntoInnerError::into_error)
    }

    /// The first time only.
    pub fn header(&mut self) -> String {
        if std::mem::replace(&mut self.has_header, true) { String::new() } else { HEADER.into() }
    }
}
