//! Notices a model that gives no text for an input that plainly holds speech.

use super::seconds;
use crate::error::{mention, message};
use crate::{Warning, WarningCode};

/// Less could be a cough or a door.
const SUSPICIOUS_SECONDS: f64 = 2.0;

#[derive(Default)]
pub(crate) struct SpeechTally {
    voice_samples: u64,
    any_text: bool,
}

impl SpeechTally {
    pub(crate) fn add(&mut self, voice_samples: u64, gave_text: bool) {
        self.voice_samples += voice_samples;
        self.any_text |= gave_text;
    }

    pub(crate) fn warning(&self) -> Option<Warning> {
        let voice = seconds(self.voice_samples);
        (!self.any_text && voice >= SUSPICIOUS_SECONDS).then(|| {
            let problem = format!("the VAD found {voice:.1} s of speech, but the model gave no text for any of it");
            let advice = message!["run `sensevox check`, or with SenseVoice try ", mention("cmvn").set_to(false)];
            Warning::new(WarningCode::MissingText, message![problem, ": ", advice])
        })
    }
}
