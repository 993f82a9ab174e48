//! Whisper as a recogniser.

use std::sync::Arc;

use anyhow::Result;

use super::languages::Prior;
use super::mel::{HOP, WINDOW_FRAMES};
use super::network::{ROW_FRAMES, Whisper};
use super::pass::{Outcome, Pass};
use super::pending::Pending;
use super::search::Limits;
use super::settings::Settings;
use crate::audio::features::SignalKind;
use crate::model::network::{Request, Response};
use crate::model::recognizer::{Decoder, Decoding, HeardLanguages, LanguageDetector, Probe, Recognizer};
use crate::model::window::Window;
use crate::segment::Speech;
use crate::{Capabilities, Message, Options};

impl Recognizer for Whisper {
    fn signal_kind(&self) -> SignalKind {
        SignalKind::Samples
    }

    fn capabilities(&self) -> Capabilities {
        super::capabilities(self.tokenizer.languages.clone())
    }

    fn decoder(self: Arc<Self>, options: &Options) -> Result<Box<dyn Decoder>> {
        let settings = |options: &Options| Settings::new(&self, options).map(Arc::new);
        let plain = Options { prompt: String::new(), hotwords: Vec::new(), ..options.clone() };
        let (settings, unsteered) = (settings(options)?, (plain != *options).then(|| settings(&plain)).transpose()?);
        Ok(Box::new(WhisperDecoder { model: self, settings, unsteered }))
    }

    fn probe(&self, signal: &[f32], probe: Probe) -> Arc<Request> {
        let (frames, beam, tokens) = match probe {
            Probe::Benchmark { tokens } => (WINDOW_FRAMES, 1, tokens),
            Probe::Check => (audio_frames(signal).next_multiple_of(ROW_FRAMES), 2, 2),
        };
        // A guess of Chinese would add its prompt to the work.
        let languages = self.tokenizer.languages.iter().take(1).cloned().collect();
        let limits = Limits { beam, min_tokens: tokens, max_tokens: tokens, loop_tokens: usize::MAX };
        self.lone_pass(signal, frames, limits, languages)
    }

    fn language_detector(self: Arc<Self>) -> Option<Arc<dyn LanguageDetector>> {
        (self.language_head.is_some() && self.own_language.is_none()).then_some(self as _)
    }
}

impl LanguageDetector for Whisper {
    fn language_request(&self, samples: &[f32]) -> Arc<Request> {
        let limits = Limits { beam: 1, min_tokens: 0, max_tokens: 0, loop_tokens: usize::MAX };
        self.lone_pass(samples, WINDOW_FRAMES, limits, Vec::new())
    }

    fn languages(&self, response: Response) -> HeardLanguages {
        let Outcome::Detected { language, no_speech_probability } = response.into_content() else {
            unreachable!("no token was asked for")
        };
        let probabilities = self.tokenizer.languages.iter().cloned().zip(language.probabilities).collect();
        HeardLanguages { probabilities, no_speech_probability }
    }
}

impl Whisper {
    /// One that is never decoded again.
    fn lone_pass(&self, samples: &[f32], frames: usize, limits: Limits, languages: Vec<String>) -> Arc<Request> {
        let settings = Settings::new(self, &Options { languages, ..Options::default() });
        let pass = Pass {
            features: self.mel.compute(samples, frames, Vec::new()),
            audio_frames: audio_frames(samples),
            phrases: Vec::new(),
            prior: Prior::new(),
            limits,
            falls_back: false,
            settings: Arc::new(settings.expect("the defaults suit every model")),
        };
        pass.into_request(self)
    }
}

fn audio_frames(samples: &[f32]) -> usize {
    samples.len().div_ceil(HOP).min(WINDOW_FRAMES)
}

struct WhisperDecoder {
    model: Arc<Whisper>,
    settings: Arc<Settings>,
    /// The settings without the prompt and the hotwords, if there are any. Those can cause a fault themselves.
    unsteered: Option<Arc<Settings>>,
}

impl Decoder for WhisperDecoder {
    fn warnings(&self) -> Vec<Message> {
        self.settings.warnings.clone()
    }

    fn input_len(&self, _: &[Speech]) -> usize {
        WINDOW_FRAMES * self.model.mel.bins()
    }

    fn start(&self, speech: Vec<Speech>, buffer: Vec<f32>) -> (Arc<Request>, Box<dyn Decoding + '_>) {
        let mut pending =
            Pending::new(&self.model, &self.settings, self.unsteered.as_ref(), Window::new(speech, WINDOW_FRAMES));
        (pending.begin(Prior::new(), buffer), Box::new(pending))
    }
}
