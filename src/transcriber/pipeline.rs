//! The loaded models with the engine that runs them, and options once they are checked against those.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use crate::engine::{Engine, Reporter, StartingEngine};
use crate::error::{OfKind, mention, message};
use crate::model::{CamPlusPlus, Decoder, Model, Network, open_vad};
use crate::segment::{EnergyVad, Limits, NoVad, Segmenter, Vad};
use crate::speakers::Expected;
use crate::{ChineseScript, Config, Error, ErrorKind, Event, KnownText, Message, Options, Replacements};

const SAMPLES_PER_MS: usize = crate::audio::SAMPLE_RATE as usize / 1000;

pub(super) struct Pipeline {
    pub engine: Engine,
    pub model: Model,
    vad: Box<dyn Vad>,
    speaker_model: Option<Arc<CamPlusPlus>>,
    /// How many inputs are being read now.
    pub open_inputs: AtomicUsize,
}

impl Pipeline {
    /// Returns once the files are read. Meanwhile and afterwards, another thread gets the devices ready.
    pub fn start(path: &Path, config: &Config, observer: Box<dyn Fn(Event) + Send + Sync>) -> Result<Self, Error> {
        let starting = StartingEngine::new(config, Reporter::new(Model::family_of(path), observer))?;
        let vad = match &config.vad_model {
            // On the host, so that audio is segmented while the devices still get ready.
            Some(path) => open_vad(path, &|network| starting.host.load(network)).of_kind(ErrorKind::Model)?,
            None => EnergyVad::default().fresh(),
        };
        let model = Model::open(path, config.quantize).of_kind(ErrorKind::Model)?;
        let open = |path| CamPlusPlus::open(path, config.quantize).map(Arc::new);
        let speaker_model = config.speaker_model.as_deref().map(open).transpose().of_kind(ErrorKind::Model)?;
        let mut networks: Vec<Arc<dyn Network>> = vec![model.recognizer.clone()];
        networks.extend(speaker_model.clone().map(|model| model as _));
        let engine = starting.load(networks, path.display().to_string(), model.tensor_count)?;
        Ok(Self { engine, model, vad, speaker_model, open_inputs: 0.into() })
    }

    pub fn speaker_model(&self) -> Result<&CamPlusPlus, Error> {
        let missing = || {
            Error::usage("diarize", message!["no speaker model is loaded; name one with ", mention("speaker_model")])
        };
        self.speaker_model.as_deref().ok_or_else(missing)
    }
}

pub(super) struct ResolvedOptions {
    pub decoder: Box<dyn Decoder>,
    pub detect_speech: bool,
    pub chinese: Option<ChineseScript>,
    pub replacements: Replacements,
    pub known_text: Option<KnownText>,
    /// Only if they are to be labelled.
    pub speakers: Option<Expected>,
    pub warnings: Vec<Message>,
    limits: Limits,
}

impl ResolvedOptions {
    /// The observer has had the warnings in `known` already.
    pub fn new(pipeline: &Pipeline, options: &Options, known: &[Message]) -> Result<Self, Error> {
        let Model { recognizer, capabilities, .. } = &pipeline.model;
        options.check()?;
        let expected = || Expected { count: options.speakers.clone(), voices: options.voices.clone() };
        let speakers = options.diarize.then(|| pipeline.speaker_model().map(|_| expected())).transpose()?;
        let ignored = capabilities.check(options)?;
        let decoder = recognizer.clone().decoder(options).of_kind(ErrorKind::Model)?;
        let mut warnings = [decoder.warnings(), ignored].concat();
        if options.diarize && options.ids {
            warnings.push(message![
                "with ",
                mention("ids"),
                ", a segment of several speakers goes to the one who says most"
            ]);
        }
        warnings
            .iter()
            .filter(|text| !known.contains(text))
            .for_each(|text| pipeline.engine.reporter.warn(text.clone()));
        let window_ms = capabilities.window_samples.map_or(u32::MAX, |samples| (samples / SAMPLES_PER_MS) as u32);
        let limits = Limits { longest_ms: options.max_segment_ms.min(window_ms), silence_ms: options.silence_ms };
        Ok(Self {
            decoder,
            detect_speech: options.detect_speech,
            chinese: options.chinese,
            replacements: options.replacements.clone(),
            known_text: options.known_text.clone(),
            speakers,
            warnings,
            limits,
        })
    }

    pub fn segmenter(&self, pipeline: &Pipeline) -> Segmenter {
        let vad = if self.detect_speech { &*pipeline.vad } else { &NoVad };
        Segmenter::new(vad, self.limits, pipeline.model.recognizer.signal_kind(), pipeline.engine.pool.clone())
    }
}
