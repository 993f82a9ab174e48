//! Chooses the reader for an input by its content: a built-in one if it can, otherwise ffmpeg.

use std::ffi::OsStr;

use anyhow::{Context, Result, bail, ensure};

use super::block::{NeedsFfmpeg, Source, check_rate};
use super::bytes::{ByteSource, Lookahead};
use super::container::Container;
use super::ffmpeg::{Ffmpeg, Invocation, Transport};
use super::native::{Elementary, RawFormat, Samples, aiff, wav};
use super::notices::Notices;
use super::probe::{Format, Headerless, has_clear_header, headerless_by_name, probe};
use super::signal::Span;
use super::tracks;
use super::trial::{Trial, try_out};
use crate::WarningCode;
use crate::error::{mention, message};

/// What to take from the media.
#[derive(Clone, Default)]
pub(crate) struct DecodeOptions {
    /// Counts audio tracks only, from 0. Left out, the first is read and any others get a note.
    pub track: Option<usize>,
    pub split_channels: bool,
    pub span: Span,
    /// Either of these two says that the media is headerless mono audio.
    pub raw_rate: Option<u32>,
    pub raw_format: Option<RawFormat>,
}

impl DecodeOptions {
    fn is_raw(&self) -> bool {
        self.raw_rate.is_some() || self.raw_format.is_some()
    }
}

enum Route {
    BuiltIn(Box<dyn Source>),
    Transport,
    /// The name of the format or codec, if it was recognised, and the demuxer, if ffmpeg must not guess it.
    Ffmpeg(Option<String>, Option<&'static str>),
}

pub(super) fn open(
    input: ByteSource,
    options: &DecodeOptions,
    program: &OsStr,
    notices: &mut Notices,
) -> Result<Box<dyn Source>> {
    let ignores_header = options.is_raw()
        && has_clear_header(&mut Lookahead::new(input.restarted()?)).context("cannot read the input")?;
    let source = open_reader(input, options, program, notices)?;
    if ignores_header {
        let advice = message!["leave out ", mention("raw"), " and ", mention("raw_format")];
        notices.warn(
            WarningCode::UnusualAudio,
            message!["the input has a header, but is read as headerless audio; ", advice],
        );
    }
    Ok(source)
}

fn open_reader(
    mut input: ByteSource,
    options: &DecodeOptions,
    program: &OsStr,
    notices: &mut Notices,
) -> Result<Box<dyn Source>> {
    let ffmpeg = |input: &ByteSource, what: Option<&str>, demuxer, notices: &mut Notices| -> Result<Box<dyn Source>> {
        // ffmpeg lists the tracks again, so what was said of them is dropped.
        *notices = Notices::default();
        Ok(Box::new(Ffmpeg::open(Invocation { program, what, demuxer }, input, options.track, notices)?))
    };
    let source = match choose(&mut input, options, notices)? {
        Route::BuiltIn(source) => source,
        Route::Ffmpeg(what, demuxer) => return ffmpeg(&input, what.as_deref(), demuxer, notices),
        Route::Transport => {
            return match Transport::open(program, &input, options.track, notices)? {
                Some(transport) => Ok(Box::new(transport)),
                None => ffmpeg(&input, Some(Transport::NAME), None, notices),
            };
        }
    };
    match try_out(source, notices)? {
        Trial::Decodes(source) => {
            input.commit();
            return Ok(source);
        }
        Trial::Recovers => {}
        Trial::Fails => match ffmpeg(&input, Some("this audio"), None, notices) {
            // Without ffmpeg's help the built-in reader gets its chance, as it may do better later in the input.
            Err(_) if input.restarted().is_ok() => {}
            opened => return opened,
        },
    }
    *notices = Notices::default();
    let Route::BuiltIn(source) = choose(&mut input, options, notices)? else {
        bail!("the input changed while it was read")
    };
    input.commit();
    Ok(source)
}

fn choose(input: &mut ByteSource, options: &DecodeOptions, notices: &mut Notices) -> Result<Route> {
    let mut reader = Lookahead::new(input.restarted()?);
    ensure!(!reader.peek(1).context("cannot read the input")?.is_empty(), "the input is empty");
    let by_name = input.path().and_then(headerless_by_name);
    if options.is_raw() {
        tracks::choose(1, options.track, notices)?;
        return match (options.raw_format, by_name) {
            (Some(format), _) | (None, Some(Headerless::Samples { format, .. })) => {
                raw(reader, format, options.raw_rate)
            }
            (None, Some(coded)) => headerless(coded),
            (None, None) => raw(reader, RawFormat::default(), options.raw_rate),
        };
    }
    // A search through bare samples could find frames by chance.
    let Some(format) = probe(&mut reader, by_name.is_none()).context("cannot read the input")? else {
        return by_name.map_or(Ok(Route::Ffmpeg(None, None)), headerless);
    };
    if matches!(format, Format::Wav | Format::Aiff | Format::Elementary) {
        tracks::choose(1, options.track, notices)?;
    }
    let opened = match format {
        Format::Wav => wav::open(reader),
        Format::Aiff => aiff::open(reader).map(boxed),
        Format::Elementary => Elementary::open(reader).map(boxed),
        Format::Caf | Format::Flac | Format::Ogg | Format::Matroska | Format::Mp4 => {
            Container::open(format, input, reader.position(), options.track, notices).map(boxed)
        }
        Format::TransportStream => return Ok(Route::Transport),
        Format::Gsm => return headerless(Headerless::GSM),
        Format::QuickTime => input.make_seekable().and(Err(NeedsFfmpeg("early QuickTime".into()).into())),
        Format::Foreign(name) => Err(NeedsFfmpeg(name.into()).into()),
        Format::Silk => bail!(
            "this is a SILK voice message from WeChat or QQ, which neither sensevox nor ffmpeg can decode; \
             convert it to WAV first, with a SILK decoder such as pilk"
        ),
    };
    opened.map(Route::BuiltIn).or_else(|error| Ok(Route::Ffmpeg(Some(error.downcast::<NeedsFfmpeg>()?.0), None)))
}

fn raw(reader: Lookahead, format: RawFormat, rate: Option<u32>) -> Result<Route> {
    let rate = rate.or(format.usual_rate());
    let rate = rate
        .ok_or_else(|| message![format!("headerless {format} audio needs its sample rate: give "), mention("raw")])?;
    check_rate(rate)?;
    match format {
        RawFormat::G722 => headerless(Headerless::G722),
        _ => Ok(Route::BuiltIn(boxed(Samples::new(reader, format.layout(rate)?, None)))),
    }
}

fn headerless(kind: Headerless) -> Result<Route> {
    match kind {
        Headerless::Coded { name, demuxer } => Ok(Route::Ffmpeg(Some(name.into()), Some(demuxer))),
        Headerless::Samples { rate, format } => bail!(message![
            format!("this audio has no header to give its sample rate; if it is {rate} Hz, read it with "),
            mention("raw").set_to(rate),
            " ",
            mention("raw_format").set_to(format)
        ]),
    }
}

fn boxed(source: impl Source + 'static) -> Box<dyn Source> {
    Box::new(source)
}
