//! The loaded models, and options once they are checked against those.

use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};
use std::task::{Poll, ready};

use super::choice::Shelf;
use super::choice::table::{Candidates, ROWS};
use super::loaded::{LoadedModel, Observer};
use crate::error::{OfKind, mention, message};
use crate::model::pyannote::Pyannote;
use crate::model::{CamPlusPlus, Decoder, LanguageDetector, Model, Network, open_vad};
use crate::pool::Pool;
use crate::segment::{EnergyVad, Limits, NoVad, Segmenter, Speech, Vad};
use crate::speakers::Expected;
use crate::{Capabilities, Config, Error, ErrorKind, Message, Options, Warning, WarningCode};

const SAMPLES_PER_MS: usize = crate::audio::SAMPLE_RATE as usize / 1000;

pub(crate) struct Pipeline {
    /// The model that was named, or else the likeliest choice. Its engine runs all that is not a recogniser.
    pub first: LoadedModel,
    /// Only if no model was named.
    pub shelf: Option<Shelf>,
    vad: Box<dyn Vad>,
    speaker_model: Option<Arc<CamPlusPlus>>,
    /// Only beside a speaker model.
    pub segmentation_model: Option<Arc<Pyannote>>,
    /// How many inputs are being read now.
    pub open_inputs: AtomicUsize,
}

impl Pipeline {
    /// Returns while the devices still get ready.
    pub(super) fn start(
        path: &Path,
        config: &Config,
        (observer, pool): (Observer, Arc<Pool>),
        shelf: Option<Shelf>,
    ) -> Result<Self, Error> {
        let (mut vad, mut speaker_model, mut segmentation_model) = (EnergyVad::default().fresh(), None, None);
        let first = LoadedModel::start(path, config, (observer, pool), |starting| {
            if let Some(path) = &config.vad_model {
                // On the host, so that audio is segmented while the devices still get ready.
                vad = open_vad(path, &|network| starting.host.load(network))?;
            }
            let open = |path| CamPlusPlus::open(path, config.quantize).map(Arc::new);
            speaker_model = config.speaker_model.as_deref().map(open).transpose()?;
            let path = config.segmentation_model.as_deref().filter(|_| speaker_model.is_some());
            segmentation_model = path.map(Pyannote::open).transpose()?.map(Arc::new);
            let detector = shelf.as_ref().and_then(|shelf| shelf.detector.clone().ok());
            let speakers = speaker_model.clone().map(|model| model as Arc<dyn Network>);
            let speakers = speakers.into_iter().chain(segmentation_model.clone().map(|model| model as _));
            Ok(speakers.chain(detector.map(|detector| detector as _)).collect())
        })?;
        Ok(Self { first, shelf, vad, speaker_model, segmentation_model, open_inputs: 0.into() })
    }

    pub fn capabilities(&self) -> &Capabilities {
        self.shelf.as_ref().map_or(&self.first.model.capabilities, |shelf| &shelf.capabilities)
    }

    pub fn detector(&self) -> Option<&dyn LanguageDetector> {
        self.shelf.as_ref()?.detector.as_deref().ok()
    }

    pub fn speaker_model(&self) -> Result<&CamPlusPlus, Error> {
        let missing = || {
            Error::usage("diarize", message!["no speaker model is loaded; name one with ", mention("speaker_model")])
        };
        self.speaker_model.as_deref().ok_or_else(missing)
    }

    pub fn first_row(&self) -> usize {
        self.shelf.as_ref().map_or(0, |shelf| shelf.first)
    }
}

/// A loaded model with its options.
#[derive(Clone, Copy)]
pub(crate) struct Route<'a> {
    /// In the table. A model that was named counts as the first.
    pub row: usize,
    pub model: &'a LoadedModel,
    pub decoder: &'a dyn Decoder,
}

impl Route<'_> {
    /// Speech is found in the form that the first model takes. Any other is made from its samples.
    pub fn adapt(&self, pipeline: &Pipeline, speech: &mut Speech) {
        let kind = self.model.model.recognizer.signal_kind();
        if kind != pipeline.first.model.recognizer.signal_kind() {
            speech.signal = kind.of(&speech.samples, &self.model.engine.pool);
        }
    }
}

/// With what is wrong with its options.
type CheckedDecoder = (Box<dyn Decoder>, Vec<Message>);

pub(crate) struct ResolvedOptions {
    pub given: Options,
    /// Only if no model was named.
    pub candidates: Option<Candidates>,
    /// Only if they are to be labelled.
    pub speakers: Option<Expected>,
    pub warnings: Vec<Message>,
    detects_language: bool,
    /// Whether all speech goes to the model that was loaded first.
    is_first_sure: bool,
    /// For each row, once it is wanted.
    decoders: Vec<OnceLock<Result<CheckedDecoder, Error>>>,
    limits: Limits,
}

impl ResolvedOptions {
    /// The observer has had the warnings in `known` already.
    pub fn new(pipeline: &Pipeline, options: &Options, known: &[Message]) -> Result<Self, Error> {
        options.check()?;
        let expected = || Expected { count: options.speakers.clone(), voices: options.voices.clone() };
        let speakers = options.diarize.then(|| pipeline.speaker_model().map(|_| expected())).transpose()?;
        let candidates = pipeline.shelf.as_ref().map(|_| Candidates::of(options)).transpose()?;
        let needs_detector = candidates.as_ref().is_some_and(|candidates| candidates.needs_detector);
        let detects_language = needs_detector && pipeline.detector().is_some();
        let (decoders, first) = (Vec::from_iter(ROWS.iter().map(|_| OnceLock::new())), pipeline.first_row());

        let mut warnings = Vec::new();
        let is_settled = !detects_language && candidates.as_ref().is_none_or(|own| own.rows.contains(&first));
        if is_settled {
            let decoder = decoders[first].get_or_init(|| checked_decoder(&pipeline.first.model, options));
            warnings.clone_from(&decoder.as_ref().map_err(Error::clone)?.1);
        }
        if let Some(Err(cause)) = pipeline.shelf.as_ref().filter(|_| needs_detector).map(|shelf| &shelf.detector) {
            let model = ROWS[first].entry.name();
            warnings.push(message![
                "the language is not checked, so ",
                model,
                " may get speech that it does not know: ",
                cause.clone()
            ]);
        }
        if options.diarize && options.ids {
            warnings.push(message![
                "with ",
                mention("ids"),
                ", a segment of several speakers goes to the one who says most"
            ]);
        }
        let reporter = &pipeline.first.engine.reporter;
        warnings.iter().filter(|text| !known.contains(text)).for_each(|text| reporter.warn(text.clone()));

        let is_first_sure = !detects_language && candidates.as_ref().is_none_or(|own| own.rows[0] == first);
        let window =
            if is_first_sure { &pipeline.first.model.capabilities } else { pipeline.capabilities() }.window_samples;
        let window_ms = window.map_or(u32::MAX, |samples| (samples / SAMPLES_PER_MS) as u32);
        let limits = Limits { longest_ms: options.max_segment_ms.min(window_ms), silence_ms: options.silence_ms };
        Ok(Self {
            given: options.clone(),
            candidates,
            speakers,
            warnings,
            detects_language,
            is_first_sure,
            decoders,
            limits,
        })
    }

    pub fn detects_language(&self) -> bool {
        self.detects_language
    }

    /// Pending while the model is fetched and read.
    pub fn route<'a>(&'a self, pipeline: &'a Pipeline, row: usize) -> Poll<Result<Route<'a>, Error>> {
        let model = match &pipeline.shelf {
            Some(shelf) if row != shelf.first => ready!(shelf.poll(row))?,
            _ => &pipeline.first,
        };
        let decoder = self.decoders[row].get_or_init(|| checked_decoder(&model.model, &self.given));
        Poll::Ready(
            decoder.as_ref().map(|(decoder, _)| Route { row, model, decoder: &**decoder }).map_err(Error::clone),
        )
    }

    /// What is wrong with the options for the model that was chosen, and was not known before that.
    pub fn late_warnings(&self, row: usize) -> impl Iterator<Item = Warning> {
        let own = self.decoders[row].get().into_iter().flatten().flat_map(|(_, warnings)| warnings);
        own.filter(|text| !self.warnings.contains(text)).map(|text| Warning::new(WarningCode::Options, text.clone()))
    }

    pub fn segmenter(&self, pipeline: &Pipeline) -> Segmenter {
        let LoadedModel { model, engine } = &pipeline.first;
        let vad = if self.given.detect_speech { &*pipeline.vad } else { &NoVad };
        let keeps_samples = (self.speakers.is_some() && pipeline.segmentation_model.is_none()) || !self.is_first_sure;
        Segmenter::new(vad, self.limits, model.recognizer.signal_kind(), engine.pool.clone())
            .keeping_samples(keeps_samples)
    }
}

fn checked_decoder(Model { recognizer, capabilities, .. }: &Model, options: &Options) -> Result<CheckedDecoder, Error> {
    let ignored = capabilities.check(options)?;
    let decoder = recognizer.clone().decoder(options).of_kind(ErrorKind::Model)?;
    let warnings = [decoder.warnings(), ignored].concat();
    Ok((decoder, warnings))
}
