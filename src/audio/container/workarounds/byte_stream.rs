//! Puts a format's filter between the input and symphonia.

use anyhow::Result;
use symphonia::core::io::{MediaSource, MediaSourceStream, MediaSourceStreamOptions, ReadOnlySource};

use super::findings::SharedFindings;
use super::mp4::Movie;
use super::overlay::Overlay;
use super::{fragments, matroska, ogg};
use crate::audio::bytes::{ByteSource, Lookahead};
use crate::audio::probe::Format;

/// symphonia reads an MP4 fragment's tracks in time order, so a pipe's buffer must span a fragment.
const FRAGMENT_BUFFER: usize = 32 << 20;

/// Presents the input in the way that symphonia's reader for `format` copes with best.
pub(crate) fn byte_stream(
    format: Format,
    input: &mut ByteSource,
    movie: Option<&Movie>,
    audio_track: usize,
    findings: &SharedFindings,
) -> Result<MediaSourceStream<'static>> {
    if format == Format::Caf {
        input.make_seekable()?;
    }
    let mut input = input.restarted()?;
    let mut options = MediaSourceStreamOptions::default();
    if !input.is_seekable() && movie.is_some_and(|movie| movie.track_ids.len() > 1) {
        options.buffer_len = FRAGMENT_BUFFER;
    }
    if let Some(len) = movie.and_then(|movie| movie.uncut_len) {
        // symphonia ignores a box that runs past the end of the file.
        input.claim_len(len);
        findings.with(|found| found.truncated = true);
    }
    let findings = findings.clone();
    let patches = movie.map(|movie| movie.all_but(audio_track)).unwrap_or_default();
    let source: Box<dyn MediaSource> = match (format, movie) {
        (Format::Matroska, _) => Box::new(ReadOnlySource::new(matroska::Filter::new(Lookahead::new(input), findings))),
        (Format::Ogg, _) => Box::new(ReadOnlySource::new(ogg::Filter::new(Lookahead::new(input), findings))),
        (_, Some(movie)) if !input.is_seekable() => {
            let filter = fragments::Filter::new(Lookahead::new(input), movie.scanner(audio_track, &findings));
            Box::new(Overlay::new(ReadOnlySource::new(filter), patches))
        }
        _ => Box::new(Overlay::new(input, patches)),
    };
    Ok(MediaSourceStream::new(source, options))
}
