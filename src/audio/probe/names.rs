//! What a file's name says: whether it is media, and how headerless audio is encoded.

use std::path::Path;

use super::format::probe;
use crate::audio::RawFormat;
use crate::audio::bytes::{ByteSource, Lookahead, Media};

const EXTENSIONS: &[&str] = &[
    "3g2", "3ga", "3gp", "aac", "ac3", "adts", "aif", "aifc", "aiff", "alaw", "amr", "ape", "asf", "au", "avi", "awb",
    "bwf", "caf", "dss", "dts", "eac3", "f4v", "flac", "flv", "g722", "gsm", "m2ts", "m4a", "m4b", "m4r", "m4v", "mka",
    "mkv", "mov", "mp2", "mp3", "mp4", "mpc", "mpeg", "mpg", "mpga", "mts", "mulaw", "mxf", "oga", "ogg", "ogv",
    "opus", "pcm", "ra", "rf64", "rm", "rmvb", "silk", "sph", "spx", "ts", "tta", "ulaw", "vob", "voc", "w64", "wav",
    "wave", "weba", "webm", "wma", "wmv", "wv",
];

/// Audio that has no header, known by its extension.
#[derive(Clone, Copy)]
pub(crate) enum Headerless {
    /// Plain samples, whose rate the user must give. These are the likeliest settings.
    Samples { rate: u32, format: RawFormat },
    /// A codec with one fixed rate, and ffmpeg's name for it.
    Coded { name: &'static str, demuxer: &'static str },
}

pub(crate) fn headerless_by_name(path: &Path) -> Option<Headerless> {
    use Headerless::*;
    Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
        "pcm" | "s16le" | "sln16" => Samples { rate: 16_000, format: RawFormat::S16le },
        "sln" => Samples { rate: 8_000, format: RawFormat::S16le },
        "ulaw" | "mulaw" | "ul" | "pcmu" | "g711u" => Samples { rate: 8_000, format: RawFormat::Mulaw },
        "alaw" | "al" | "pcma" | "g711a" => Samples { rate: 8_000, format: RawFormat::Alaw },
        "g722" | "722" => Headerless::G722,
        "gsm" => Headerless::GSM,
        _ => return None,
    })
}

impl Headerless {
    pub const G722: Self = Self::Coded { name: "G.722", demuxer: "g722" };
    pub const GSM: Self = Self::Coded { name: "GSM 6.10", demuxer: "gsm" };
}

/// Whether a folder walk should try this file.
pub(crate) fn looks_like_media(path: &Path) -> bool {
    let by_content = || {
        let input = ByteSource::open(Media::Path(path.to_owned())).ok()?;
        probe(&mut Lookahead::new(input), true).ok()?
    };
    // macOS keeps the attributes of `a.wav` in `._a.wav` on other systems' disks.
    let is_sidecar = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"));
    // Opening a named pipe would wait for a writer.
    (has_media_extension(path) && !is_sidecar) || (path.is_file() && by_content().is_some())
}

fn has_media_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}
