//! SenseVoice as a recogniser: stacked features in, CTC and tags out, and a second pass if it strays from the
//! allowed languages.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::languages::{FirstPass, Languages};
use super::network::{COLUMNS, LFR, QUERY_ROWS, Query, SenseVoice};
use super::scripts::Scripts;
use super::tags::Tags;
use crate::audio::features::{FRAME_SHIFT, MEL_BINS, SignalKind};
use crate::decode::Scores;
use crate::decode::ctc::CtcDecoder;
use crate::decode::timing::RowTimes;
use crate::error::{mention, message};
use crate::model::network::{Request, Response};
use crate::model::recognizer::{Decoded, Decoder, Decoding, Probe, Recognizer, Step};
use crate::segment::Speech;
use crate::{Capabilities, Message, Options, Segment};

const ROW_TIMES: RowTimes = RowTimes { first: -0.03, step: 0.06, marks_open_words: true };

impl SenseVoice {
    pub(super) fn features(&self, mut rows: Vec<f32>, frames: &[f32], cmvn: bool) -> Arc<Vec<f32>> {
        LFR.append(frames.as_chunks().0, &mut rows);
        if cmvn {
            self.cmvn.apply(&mut rows);
        }
        Arc::new(rows)
    }
}

impl Recognizer for SenseVoice {
    fn signal_kind(&self) -> SignalKind {
        SignalKind::Frames
    }

    fn capabilities(&self) -> Capabilities {
        super::capabilities(&self.languages)
    }

    fn decoder(self: Arc<Self>, options: &Options) -> Result<Box<dyn Decoder>> {
        let languages = Languages::new(&self, &options.languages)?;
        ensure!(
            options.ids || self.vocabulary.has_text(),
            message![
                "the model has no vocabulary (key sv.vocab), so it can give only token ids: use ",
                mention("ids"),
                ", or a newer file"
            ]
        );
        let ctc = CtcDecoder::new(&self.vocabulary, options.into());
        let query = languages.first_query(Query { itn: options.itn, candidates: ctc.candidates(), ..Query::PLAIN });
        Ok(Box::new(SenseVoiceDecoder { model: self, ctc, languages, query, cmvn: options.cmvn }))
    }

    fn probe(&self, signal: &[f32], probe: Probe) -> Arc<Request> {
        let query = match probe {
            Probe::Benchmark { .. } => Query::PLAIN,
            Probe::Check => Query { forbidden: Scripts::of("あ"), candidates: 2, ..Query::PLAIN },
        };
        self.request(self.features(Vec::new(), signal, true), query)
    }
}

struct SenseVoiceDecoder {
    model: Arc<SenseVoice>,
    ctc: CtcDecoder,
    languages: Languages,
    /// For a segment's first pass.
    query: Query,
    cmvn: bool,
}

impl SenseVoiceDecoder {
    fn begin(&self, speech: Speech, features: Arc<Vec<f32>>) -> (Arc<Request>, Box<dyn Decoding + '_>) {
        let request = self.model.request(features.clone(), self.query);
        (request, Box::new(Pending { decoder: self, speech, features, first_pass: None }))
    }
}

impl Decoder for SenseVoiceDecoder {
    fn warnings(&self) -> Vec<Message> {
        self.ctc.warnings()
    }

    fn input_len(&self, speech: &[Speech]) -> usize {
        LFR.rows(speech[0].signal.len() / MEL_BINS) * COLUMNS
    }

    fn start(&self, mut speech: Vec<Speech>, buffer: Vec<f32>) -> (Arc<Request>, Box<dyn Decoding + '_>) {
        let mut speech = speech.remove(0);
        let features = self.model.features(buffer, &std::mem::take(&mut speech.signal), self.cmvn);
        self.begin(speech, features)
    }

    /// The rows are stacked but not yet normalised.
    fn start_from_features(&self, rows: Vec<f32>) -> Result<(u64, Arc<Request>, Box<dyn Decoding + '_>)> {
        ensure!(!rows.is_empty() && rows.len().is_multiple_of(COLUMNS), "features are rows of {COLUMNS} values");
        ensure!(rows.iter().all(|value| value.is_finite()), "the features hold a NaN or an infinity");
        let samples = (rows.len() / COLUMNS * LFR.step * FRAME_SHIFT) as u64;
        let (request, pending) = self.begin(Speech::without_audio(samples), self.model.features(rows, &[], self.cmvn));
        Ok((samples, request, pending))
    }
}

struct Pending<'a> {
    decoder: &'a SenseVoiceDecoder,
    speech: Speech,
    features: Arc<Vec<f32>>,
    first_pass: Option<FirstPass>,
}

impl Decoding for Pending<'_> {
    fn resume(&mut self, response: Response) -> Result<Step> {
        let SenseVoiceDecoder { model, ctc, languages, query, .. } = self.decoder;
        let outputs = response.into_outputs();
        let scores = Scores::new(&outputs[0].values, outputs[0].columns);
        let hypothesis = ctc.search(&scores, &model.vocabulary, QUERY_ROWS, &self.speech)?;
        let tags = Tags::read(&hypothesis.path[..QUERY_ROWS], &hypothesis.tokens, &model.vocabulary);
        let has_words = hypothesis.has_words && !tags.no_speech;

        let language_logits = outputs.get(1).map_or(&[][..], |logits| &logits.values[..logits.columns]);
        if self.first_pass.is_none()
            && has_words
            && let Some((query, first_pass)) =
                languages.second_query(*query, &tags, &hypothesis, &scores, language_logits)
        {
            self.first_pass = Some(first_pass);
            return Ok(Step::Again(model.request(self.features.clone(), query)));
        }
        let warnings = Vec::from_iter(self.first_pass.as_ref().and_then(|first| first.warning(&scores, &self.speech)));
        if !has_words {
            return Ok(Step::Done(Decoded { warnings, ..Decoded::default() }));
        }
        let (language, detected_language) = languages.labels(tags.language, self.first_pass.take());
        let (segment, lattice) = ctc.segment(hypothesis, &model.vocabulary, ROW_TIMES, &self.speech);
        let segment = Segment { language, detected_language, emotion: tags.emotion, events: tags.events, ..segment };
        Ok(Step::Done(Decoded { segments: vec![segment], lattice, warnings }))
    }
}
