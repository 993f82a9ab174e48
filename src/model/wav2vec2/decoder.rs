//! wav2vec2 as a recogniser: one pass, and plain CTC.

use std::sync::Arc;

use anyhow::Result;

use super::network::Wav2Vec2;
use crate::audio::features::SignalKind;
use crate::decode::ctc::CtcDecoder;
use crate::decode::{Scores, WORD_MARK};
use crate::model::network::{Request, Response};
use crate::model::recognizer::{Decoded, Decoder, Decoding, Probe, Recognizer, Step};
use crate::segment::Speech;
use crate::text::language::english_only_warning;
use crate::{Capabilities, Message, Options};

impl Recognizer for Wav2Vec2 {
    fn signal_kind(&self) -> SignalKind {
        SignalKind::Samples
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    fn decoder(self: Arc<Self>, options: &Options) -> Result<Box<dyn Decoder>> {
        // A folder does not state its language, but nearly all others need more letters than English has.
        let is_plain = |id| self.vocabulary.text(id).trim_matches(WORD_MARK).is_ascii();
        let language_warning = english_only_warning(&options.languages).filter(|_| self.vocabulary.ids().all(is_plain));
        Ok(Box::new(Wav2Vec2Decoder {
            ctc: CtcDecoder::new(&self.vocabulary, options.into()),
            language_warning,
            model: self,
        }))
    }

    fn probe(&self, signal: &[f32], probe: Probe) -> Arc<Request> {
        self.request(Vec::new(), signal, if probe == Probe::Check { 2 } else { 1 })
    }
}

struct Wav2Vec2Decoder {
    model: Arc<Wav2Vec2>,
    ctc: CtcDecoder,
    language_warning: Option<Message>,
}

impl Decoder for Wav2Vec2Decoder {
    fn warnings(&self) -> Vec<Message> {
        self.language_warning.iter().cloned().chain(self.ctc.warnings()).collect()
    }

    fn input_len(&self, speech: &[Speech]) -> usize {
        self.model.input_len(speech[0].signal.len())
    }

    fn start(&self, mut speech: Vec<Speech>, buffer: Vec<f32>) -> (Arc<Request>, Box<dyn Decoding + '_>) {
        let mut speech = speech.remove(0);
        let request = self.model.request(buffer, &std::mem::take(&mut speech.signal), self.ctc.candidates());
        (request, Box::new(Pending { decoder: self, speech }))
    }
}

struct Pending<'a> {
    decoder: &'a Wav2Vec2Decoder,
    speech: Speech,
}

impl Decoding for Pending<'_> {
    fn resume(&mut self, response: Response) -> Result<Step> {
        let (Wav2Vec2Decoder { model, ctc, .. }, best) = (self.decoder, response.into_outputs().remove(0));
        let scores = Scores::new(&best.values, best.columns);
        let hypothesis = ctc.search(&scores, &model.vocabulary, 0, &self.speech)?;
        if !hypothesis.has_words {
            return Ok(Step::Done(Decoded::default()));
        }
        let (segment, lattice) = ctc.segment(hypothesis, &model.vocabulary, model.row_times(), &self.speech);
        Ok(Step::Done(Decoded { segments: vec![segment], lattice, warnings: Vec::new() }))
    }
}
