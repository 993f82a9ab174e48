//! The choices of what to take from a recording.

use std::ops::Range;

use super::definition::define_settings;
use super::kind::{choice, integer, switch, time};
use crate::RawFormat;

define_settings! {
    /// What to take from a recording, for [`Input::reading`](crate::Input::reading).
    Reading in reading {
        /// Begin here.
        ///
        /// Times stay on the recording's own timeline.
        start: Option<f64> = None => Input, time().optional();
        /// Stop here.
        end: Option<f64> = None => Input, time().optional();
        /// The audio track, counted from 0.
        track: Option<usize> = None => Input, integer(0, None).optional();
        /// Transcribe each channel by itself.
        split_channels: bool = false => Input, switch();
        /// Read headerless mono audio at this rate, in hertz.
        raw: Option<u32> = None => Input, integer(4_000, 768_000).optional().shown_as("RATE");
        /// The encoding of headerless audio.
        ///
        /// Left out, it is what the extension says, or else 16-bit integers.
        raw_format: Option<RawFormat> = None => Input,
            choice("FORMAT", RawFormat::ALL.map(|format| (format, format))).optional();
    }
}

impl Reading {
    /// From `start` to `end`, in seconds.
    pub fn span(&self) -> Range<f64> {
        self.start.unwrap_or(0.0)..self.end.unwrap_or(f64::INFINITY)
    }
}
