//! Text, JSON, documents and subtitles, written as the segments arrive. [`Saved`] reads JSON and subtitles back.
//!
//! ```
//! use sensevox::output::{Format, Style, Writer};
//!
//! # let transcript = sensevox::Transcript::default();
//! let mut style = Style::default();
//! style.max_line_width = 32;
//! let mut writer = Writer::new(Vec::new(), Format::Vtt, &style, "talk.flac");
//! for segment in &transcript.segments {
//!     writer.segment(segment)?;
//! }
//! assert!(writer.finish(&transcript.summary)?.starts_with(b"WEBVTT"));
//! # Ok::<(), std::io::Error>(())
//! ```

mod csv;
mod cue;
mod docx;
mod escape;
mod format;
mod html;
mod json;
mod label;
mod markdown;
mod paragraphs;
mod rttm;
mod saved;
mod subtitles;
#[cfg(test)]
mod tests;
mod text;
mod time;
mod writer;

pub use format::Format;
pub use saved::Saved;
pub use subtitles::{Breach, CueReport};
pub use writer::Writer;

pub use crate::settings::{SpeakerLabels, Style};
pub use crate::text::subtitles::SubtitleFile;
