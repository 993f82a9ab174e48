//! Parakeet as a recogniser.

use std::sync::Arc;

use anyhow::Result;

use super::WINDOW_FRAMES;
use super::languages::Languages;
use super::network::{Class, Parakeet, Pass, USUAL_DURATION};
use super::pending::{PADDING, Pending};
use crate::audio::features::{FRAME_SHIFT, SignalKind};
use crate::decode::Hotwords;
use crate::model::network::Request;
use crate::model::recognizer::{Decoder, Decoding, Probe, Recognizer};
use crate::segment::Speech;
use crate::text::language::english_only_warning;
use crate::{Capabilities, Message, Options};

impl Recognizer for Parakeet {
    fn signal_kind(&self) -> SignalKind {
        SignalKind::Samples
    }

    fn capabilities(&self) -> Capabilities {
        super::capabilities(self.is_multilingual)
    }

    fn decoder(self: Arc<Self>, options: &Options) -> Result<Box<dyn Decoder>> {
        let hotwords =
            (!options.hotwords.is_empty()).then(|| Arc::new(Hotwords::new(&self.vocabulary, &options.hotwords)));
        let mut warnings = Vec::from_iter(hotwords.iter().flat_map(|own| own.warnings()).map(Message::from));
        warnings.extend(english_only_warning(&options.languages).filter(|_| !self.is_multilingual));
        let languages = if self.is_multilingual { Languages::new(&options.languages)? } else { Languages::NONE };
        Ok(Box::new(ParakeetDecoder { model: self, languages, hotwords, ids: options.ids, warnings }))
    }

    fn probe(&self, signal: &[f32], probe: Probe) -> Arc<Request> {
        let features = self.mel.compute(&signal[..signal.len().min(WINDOW_FRAMES * FRAME_SHIFT)], Vec::new());
        let (forbidden, max_rows) = match probe {
            // A blank comes after every other token or so.
            Probe::Benchmark { tokens } => {
                (Class::CONTROL | Class::OFF_PACE, USUAL_DURATION * (tokens + tokens / 2).max(1))
            }
            Probe::Check => (Class::CONTROL, usize::MAX),
        };
        self.request(Pass { features, forbidden, hotwords: None, max_rows })
    }
}

pub(super) struct ParakeetDecoder {
    pub model: Arc<Parakeet>,
    pub languages: Languages,
    pub hotwords: Option<Arc<Hotwords>>,
    pub ids: bool,
    warnings: Vec<Message>,
}

impl Decoder for ParakeetDecoder {
    fn warnings(&self) -> Vec<Message> {
        self.warnings.clone()
    }

    fn input_len(&self, speech: &[Speech]) -> usize {
        let frames: usize = speech.iter().map(|speech| speech.signal.len().div_ceil(FRAME_SHIFT)).sum();
        (frames + PADDING) * self.model.mel.bins()
    }

    fn start(&self, speech: Vec<Speech>, buffer: Vec<f32>) -> (Arc<Request>, Box<dyn Decoding + '_>) {
        let pending = Pending::new(self, speech);
        (pending.request(buffer), Box::new(pending))
    }
}
