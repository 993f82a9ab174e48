//! The encoding and rate of a live session's audio, in OpenAI's names.

use sensevox::RawFormat;
use serde_json::{Value, json};

use crate::serve::error::ApiError;

#[derive(Clone, Copy, PartialEq)]
pub struct AudioFormat {
    pub encoding: RawFormat,
    pub rate: u32,
}

impl AudioFormat {
    pub const SENSEVOICE: Self = Self { encoding: RawFormat::S16le, rate: 16_000 };
    pub const OPENAI: Self = Self { encoding: RawFormat::S16le, rate: 24_000 };

    /// Takes a name, or an object with a `type` and a `rate`.
    pub fn parse(format: &Value) -> Result<Self, ApiError> {
        let usual = match format.as_str().or(format["type"].as_str()) {
            Some("pcm16" | "audio/pcm") => Self::OPENAI,
            None if format.is_object() => Self::OPENAI,
            Some("g711_ulaw" | "audio/pcmu") => Self { encoding: RawFormat::Mulaw, rate: 8_000 },
            Some("g711_alaw" | "audio/pcma") => Self { encoding: RawFormat::Alaw, rate: 8_000 },
            _ => {
                let choices = "pcm16, g711_ulaw, g711_alaw, audio/pcm, audio/pcmu or audio/pcma";
                return Err(ApiError::invalid("format", format!("the audio format must be {choices}")));
            }
        };
        match (&format["rate"], format["rate"].as_u64()) {
            (Value::Null, _) => Ok(usual),
            (_, Some(rate @ 4_000..=768_000)) => Ok(Self { rate: rate as u32, ..usual }),
            _ => Err(ApiError::invalid("rate", "`rate` must be a whole number from 4000 to 768000")),
        }
    }

    pub fn bytes_per_sample(self) -> usize {
        if self.encoding == RawFormat::S16le { 2 } else { 1 }
    }

    pub fn describe(self) -> Value {
        match self.encoding {
            RawFormat::Mulaw => json!({"type": "audio/pcmu"}),
            RawFormat::Alaw => json!({"type": "audio/pcma"}),
            _ if self == Self::OPENAI => json!({"type": "audio/pcm", "rate": self.rate}),
            // OpenAI's types allow no other rate here.
            _ => Value::Null,
        }
    }
}
