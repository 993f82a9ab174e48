//! The encodings of headerless audio.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail};
use symphonia::core::codecs::audio::well_known::{CODEC_ID_PCM_ALAW, CODEC_ID_PCM_F32LE, CODEC_ID_PCM_MULAW};

use super::pcm::Layout;
use crate::audio::block::NeedsFfmpeg;
use crate::{Error, ErrorKind};

/// How headerless mono audio is encoded. It parses from, and displays as, the variant's name in lower case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RawFormat {
    /// 16-bit signed integers, little-endian.
    #[default]
    S16le,
    /// 32-bit floats, little-endian.
    F32le,
    /// G.711 µ-law, also called PCMU.
    Mulaw,
    /// G.711 A-law, also called PCMA.
    Alaw,
    /// G.722 at 64 kbit/s, which is always 16 kHz. It needs ffmpeg.
    G722,
}

impl RawFormat {
    pub(crate) const ALL: [Self; 5] = [Self::S16le, Self::F32le, Self::Mulaw, Self::Alaw, Self::G722];

    /// Turns bytes into samples for [`Live`](crate::Live). An incomplete sample at the end is left out.
    ///
    /// Returns `None` for G.722, whose samples depend on earlier bytes; read that with
    /// [`Input::raw_format`](crate::Input::raw_format).
    ///
    /// ```
    /// assert_eq!(sensevox::RawFormat::Mulaw.decode(&[0xFF, 0x80]), Some(vec![0.0, 32_124.0 / 32_768.0]));
    /// ```
    pub fn decode(self, bytes: &[u8]) -> Option<Vec<f32>> {
        // The rate has no bearing on the samples' values.
        Some(self.layout(8_000).ok()?.decode_mono(bytes))
    }

    /// The rate that a telephone codec has unless the user says otherwise.
    pub(crate) fn usual_rate(self) -> Option<u32> {
        match self {
            Self::S16le | Self::F32le => None,
            Self::Mulaw | Self::Alaw => Some(8_000),
            Self::G722 => Some(16_000),
        }
    }

    pub(in crate::audio) fn layout(self, rate: u32) -> Result<Layout> {
        match self {
            Self::S16le => Ok(Layout::s16le(rate, 1)),
            Self::F32le => Layout::coded(CODEC_ID_PCM_F32LE, rate, 1, 4, 1),
            Self::Mulaw => Layout::coded(CODEC_ID_PCM_MULAW, rate, 1, 1, 1),
            Self::Alaw => Layout::coded(CODEC_ID_PCM_ALAW, rate, 1, 1, 1),
            Self::G722 => bail!(NeedsFfmpeg("G.722".into())),
        }
    }
}

impl fmt::Display for RawFormat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::S16le => "s16le",
            Self::F32le => "f32le",
            Self::Mulaw => "mulaw",
            Self::Alaw => "alaw",
            Self::G722 => "g722",
        })
    }
}

impl FromStr for RawFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.into_iter().find(|format| format.to_string().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names = Self::ALL.map(|format| format.to_string()).join(", ");
            Error::new(ErrorKind::Usage, format!("'{name}' is not a raw format; the choices are {names}"))
        })
    }
}
