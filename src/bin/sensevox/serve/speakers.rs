//! OpenAI's side of speaker labels: the voices that a request brings, and the letters that strangers get.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sensevox::{ErrorKind, Input, Segment, Transcriber, Voice};
use serde_json::{Value, json};

use super::error::ApiError;
use super::formats::rounded;

pub const REFERENCES: &str = "known_speaker_references";
pub const NAMES: &str = "known_speaker_names";
const MAX_REFERENCES: usize = 4;
/// Ten seconds, and what a codec may pad them with.
const MAX_SECONDS: f64 = 10.5;
/// Ten seconds of 48 kHz stereo in 32 bits, in base64.
pub const MAX_REFERENCE_BYTES: usize = 5 << 20;

#[derive(Default)]
pub struct KnownSpeakers {
    pub names: Vec<String>,
    recordings: Vec<Vec<u8>>,
}

impl KnownSpeakers {
    pub fn add_reference(&mut self, url: &[u8]) -> Result<(), ApiError> {
        if self.recordings.len() == MAX_REFERENCES {
            return Err(ApiError::invalid(REFERENCES, format!("send at most {MAX_REFERENCES} known speakers")));
        }
        let data = str::from_utf8(url).ok().and_then(|url| url.trim().strip_prefix("data:")?.split_once(";base64,"));
        let recording = data.and_then(|(_, data)| BASE64_STANDARD.decode(data.replace(['\r', '\n'], "")).ok());
        let advice = "each reference must be a data URL, as in data:audio/wav;base64,…";
        self.recordings.push(recording.ok_or_else(|| ApiError::invalid(REFERENCES, advice))?);
        Ok(())
    }

    pub fn check(&self) -> Result<(), ApiError> {
        let (names, references) = (self.names.len(), self.recordings.len());
        let message = || format!("there are {names} names and {references} references; send one name for each");
        if names == references { Ok(()) } else { Err(ApiError::invalid(NAMES, message())) }
    }

    pub fn voices(&self, transcriber: &Transcriber) -> Result<Vec<Voice>, ApiError> {
        let learn = |(name, recording): (&String, &Vec<u8>)| {
            let refuse = |param, problem: &str| ApiError::invalid(param, format!("the voice of {name:?}: {problem}"));
            let input = Input::bytes(&recording[..]).max_seconds(MAX_SECONDS);
            transcriber.voice(name, input).map_err(|error| match error.kind() {
                ErrorKind::Limit => refuse(REFERENCES, "its reference must be 2 to 10 s long"),
                ErrorKind::Input => refuse(REFERENCES, &ApiError::from(error).message),
                ErrorKind::Usage => refuse(NAMES, &error.to_string()),
                _ => error.into(),
            })
        };
        self.names.iter().zip(&self.recordings).map(learn).collect()
    }
}

/// Makes segments of `diarized_json`, in order.
pub struct Lettering {
    known: Vec<String>,
    strangers: Vec<String>,
    count: usize,
}

impl Lettering {
    pub fn new(voices: &[Voice]) -> Self {
        Self { known: voices.iter().map(|voice| voice.name().to_owned()).collect(), strangers: Vec::new(), count: 0 }
    }

    pub fn segment(&mut self, segment: &Segment) -> Value {
        self.count += 1;
        json!({
            "type": "transcript.text.segment",
            "id": format!("seg_{}", self.count - 1),
            "start": rounded(segment.start),
            "end": rounded(segment.end),
            "speaker": self.speaker(segment.speaker.clone().unwrap_or_default()),
            "text": segment.text,
        })
    }

    fn speaker(&mut self, label: String) -> String {
        if self.known.contains(&label) {
            return label;
        }
        let place = self.strangers.iter().position(|stranger| *stranger == label).unwrap_or_else(|| {
            self.strangers.push(label);
            self.strangers.len() - 1
        });
        (0..).map(letters).filter(|letters| !self.known.contains(letters)).nth(place).expect("letters never run out")
    }
}

/// A to Z, and then AA.
fn letters(index: usize) -> String {
    let head = (index / 26).checked_sub(1).map(letters).unwrap_or_default();
    format!("{head}{}", char::from(b'A' + (index % 26) as u8))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strangers_get_the_letters_that_no_known_speaker_has() {
        let mut lettering = Lettering { known: vec!["A".into(), "Ada".into()], ..Lettering::new(&[]) };
        let labels = ["Speaker 2", "Ada", "Speaker 1", "A", "Speaker 2"].map(|label| lettering.speaker(label.into()));
        assert_eq!(labels, ["B", "Ada", "C", "A", "B"]);
        assert_eq!([25, 26, 27, 702].map(letters), ["Z", "AA", "AB", "AAA"]);
    }
}
