//! Collects what the user should hear about an input, each thing once however often it recurs.

use crate::{Message, Warning, WarningCode};

/// A remark about an input that does not stop it from being read.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Notice {
    Note(Message),
    Warning(Warning),
}

/// Audio may end a tenth before its container does without a warning, within these bounds in seconds.
const SHORTFALL_ALLOWED: (f64, f64) = (2.0, 30.0);

#[derive(Default)]
pub(super) struct Notices {
    /// How far decoding has come, in seconds on the media's timeline.
    pub position: f64,
    /// Damage before this time is no loss, and a decoder that starts midway takes its first packets for some.
    pub wanted_from: f64,
    /// Set at each damage, for the timeline to take.
    pub lost_audio: bool,
    /// Whether a warning has said why the audio ends early.
    pub end_explained: bool,
    pending: Vec<Notice>,
    warned: Vec<&'static str>,
    damaged_places: u64,
    last_damage: f64,
}

impl Notices {
    pub fn note(&mut self, text: impl Into<Message>) {
        self.pending.push(Notice::Note(text.into()));
    }

    /// About the audio that decoding has come to.
    pub fn warn(&mut self, code: WarningCode, text: impl Into<Message>) {
        self.pending.push(Notice::Warning(Warning::new(code, text).at(self.position)));
    }

    pub fn warn_once(&mut self, code: WarningCode, text: &'static str) {
        if !self.warned.contains(&text) {
            self.warned.push(text);
            self.warn(code, text.to_owned());
        }
    }

    pub fn truncated(&mut self) {
        self.end_explained = true;
        self.warn(
            WarningCode::TruncatedAudio,
            format!("the input is cut short: its audio breaks off at {:.1} s", self.position),
        );
    }

    /// Reports the first damage at once, and leaves the rest to [`Self::finish`].
    pub fn damaged(&mut self) {
        self.lost_audio = true;
        if self.position < self.wanted_from {
            return;
        }
        if self.damaged_places == 0 {
            self.warn(WarningCode::DamagedAudio, format!("damaged audio was skipped at {:.1} s", self.position));
        }
        if self.damaged_places == 0 || self.position - self.last_damage > 1.0 {
            self.damaged_places += 1;
        }
        self.last_damage = self.position;
    }

    pub fn finish(&mut self, stated_seconds: Option<f64>) {
        let (places, last) = (self.damaged_places, self.last_damage);
        if places > 1 {
            let message = format!("damaged audio was skipped in {places} places, the last at {last:.1} s");
            self.pending.push(Notice::Warning(Warning::new(WarningCode::DamagedAudio, message).at(last)));
        }
        let (stated, end) = (stated_seconds.unwrap_or(0.0), self.position);
        if !self.end_explained && stated - end > (stated / 10.0).clamp(SHORTFALL_ALLOWED.0, SHORTFALL_ALLOWED.1) {
            let message = format!("the container holds {stated:.1} s, but the decoded audio ends at {end:.1} s");
            self.pending.push(Notice::Warning(Warning::new(WarningCode::TruncatedAudio, message).during(end..stated)));
        }
    }

    pub fn take(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.pending)
    }
}
