//! Chooses the reader for an input by its content: a built-in one if it can, otherwise ffmpeg.

use std::ffi::OsStr;

use anyhow::{Context, Result, bail, ensure};

use super::block::{NeedsFfmpeg, Source, check_rate};
use super::bytes::{ByteSource, Lookahead};
use super::container::Container;
use super::ffmpeg::Ffmpeg;
use super::native::{Elementary, RawFormat, Samples, aiff, wav};
use super::notices::Notices;
use super::probe::{Format, probe};
use super::tracks;

/// What to take from the media.
#[derive(Clone, Default)]
pub(crate) struct DecodeOptions {
    /// Counts audio tracks only, from 0. Left out, the first is read and any others get a note.
    pub track: Option<usize>,
    pub split_channels: bool,
    /// Either of these two says that the media is headerless mono audio.
    pub raw_rate: Option<u32>,
    pub raw_format: Option<RawFormat>,
}

pub(super) fn open(
    mut input: ByteSource,
    options: &DecodeOptions,
    ffmpeg: &OsStr,
    notices: &mut Notices,
) -> Result<Box<dyn Source>> {
    let what = match open_built_in(&mut input, options, notices) {
        Ok(Some(source)) => {
            input.commit();
            return Ok(source);
        }
        Ok(None) => None,
        Err(error) => Some(error.downcast::<NeedsFfmpeg>()?.0),
    };
    // ffmpeg lists the tracks again, so what was said of them is dropped.
    notices.take();
    let demuxer = options.raw_format.map(|format| format.to_string());
    Ok(Box::new(Ffmpeg::open(ffmpeg, input, what.as_deref(), demuxer.as_deref(), options.track, notices)?))
}

/// `None` if the format is not recognised.
fn open_built_in(
    input: &mut ByteSource,
    options: &DecodeOptions,
    notices: &mut Notices,
) -> Result<Option<Box<dyn Source>>> {
    let mut reader = Lookahead::new(input.restarted()?);
    ensure!(!reader.peek(1).context("cannot read the input")?.is_empty(), "the input is empty");
    if options.raw_rate.is_some() || options.raw_format.is_some() {
        let format = options.raw_format.unwrap_or_default();
        let rate = options.raw_rate.or(format.usual_rate());
        let rate =
            rate.with_context(|| format!("headerless {format} audio needs its sample rate: set `Input::raw`"))?;
        tracks::choose(1, options.track, notices)?;
        check_rate(rate)?;
        return Ok(Some(Box::new(Samples::new(reader, format.layout(rate)?, None))));
    }
    let Some(format) = probe(&mut reader).context("cannot read the input")? else { return Ok(None) };
    if matches!(format, Format::Wav | Format::Aiff | Format::Elementary) {
        tracks::choose(1, options.track, notices)?;
    }
    Ok(Some(match format {
        Format::Wav => wav::open(reader)?,
        Format::Aiff => Box::new(aiff::open(reader)?),
        Format::Elementary => Box::new(Elementary::open(reader)?),
        Format::QuickTime => {
            input.make_seekable()?;
            bail!(NeedsFfmpeg("early QuickTime".into()))
        }
        Format::Foreign(name) => bail!(NeedsFfmpeg(name.into())),
        _ => Box::new(Container::open(format, input, reader.position(), options.track, notices)?),
    }))
}
