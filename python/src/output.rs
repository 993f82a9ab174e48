//! Results cross into Python as the command line's JSON, and come back as that to be written in other formats.

use std::io;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use sensevox::output::{Format, Saved, Style, Writer};
use sensevox::settings::{Group, Settings};
use sensevox::{Segment, Summary};

use crate::errors::exception;
use crate::keywords;

pub fn into_text(writer: Writer<Vec<u8>>, summary: &Summary) -> io::Result<String> {
    String::from_utf8(writer.finish(summary)?).map_err(io::Error::other)
}

pub fn segment_json(segment: &Segment) -> io::Result<String> {
    let mut writer = Writer::new(Vec::new(), Format::Segments, &Style::default(), "");
    writer.segment(segment)?;
    into_text(writer, &Summary::default())
}

/// Writes a transcript's JSON in another format, as `sensevox convert` does.
#[pyfunction]
pub fn render(py: Python, json: &str, format: &str, style: &Bound<PyDict>) -> PyResult<Vec<u8>> {
    let format = format.parse::<Format>().map_err(|cause| PyValueError::new_err(cause.to_string()))?;
    let mut style = keywords::apply(style, &[Group::Subtitles], &Settings::default())?.style;
    py.detach(|| {
        let Saved { input, transcript, verbatim, .. } =
            Saved::read_all(json.as_bytes()).map_err(exception)?.pop().unwrap_or_default();
        if format == Format::Rttm && transcript.turns.is_empty() && !transcript.segments.is_empty() {
            return Err(PyValueError::new_err("RTTM needs speakers; transcribe with `diarize=True`"));
        }
        style.verbatim = verbatim;
        let writer = Writer::new(Vec::new(), format, &style, &input.unwrap_or_default());
        Ok(writer.transcript(&transcript)?)
    })
}
