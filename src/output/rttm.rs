//! NIST's Rich Transcription Time Marked format, with a line for each speaker's turn.

use std::path::Path;

use super::escape;
use super::time::millis;
use crate::Turn;

#[derive(Debug)]
pub(super) struct Rttm {
    recording: String,
}

impl Rttm {
    pub fn new(input_name: &str) -> Self {
        Self { recording: field(&Path::new(input_name).file_stem().unwrap_or_default().to_string_lossy()) }
    }

    /// Its channels count from 1.
    pub fn turn(&self, turn: &Turn) -> String {
        let (channel, speaker) = (turn.channel.unwrap_or(0) + 1, field(&turn.speaker));
        let [start, length] =
            [millis(turn.start), millis(turn.end).saturating_sub(millis(turn.start))].map(|time| time as f64 / 1000.0);
        format!("SPEAKER {} {channel} {start:.3} {length:.3} <NA> <NA> {speaker} <NA> <NA>\n", self.recording)
    }
}

/// Fields are divided by spaces, and cannot be empty.
fn field(text: &str) -> String {
    Some(escape::single_line(text).replace(' ', "_")).filter(|field| !field.is_empty()).unwrap_or("<NA>".into())
}
