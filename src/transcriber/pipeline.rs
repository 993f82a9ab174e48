//! The loaded models with the engine that runs them, and options once they are checked against those.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use anyhow::Context;

use crate::decode::parse_hotwords;
use crate::engine::{Engine, Host, HostNetwork, NetworkId, OfKind, Reporter, StartingEngine};
use crate::model::{CamPlusPlus, Decoder, FsmnVad, Model, Network, open_vad};
use crate::options::Unsupported;
use crate::segment::{LONGEST_SEGMENT_MS, Limits, NeuralVad, SHORTEST_LIMIT_MS, Segmenter, SilenceModel, Vad};
use crate::speakers::Expected;
use crate::{ChineseScript, Config, Error, ErrorKind, Event, KnownText, Options, Replacements};

pub(super) const RECOGNIZER: NetworkId = NetworkId(0);
pub(super) const SPEAKER_MODEL: NetworkId = NetworkId(1);
const SAMPLES_PER_MS: usize = crate::audio::SAMPLE_RATE as usize / 1000;

pub(super) struct Pipeline {
    pub engine: Engine,
    pub model: Model,
    vad: Vad,
    speaker_model: Option<Arc<CamPlusPlus>>,
    /// How many inputs are being read now.
    pub open_inputs: AtomicUsize,
}

impl Pipeline {
    /// Returns once the files are read. Meanwhile and afterwards, another thread gets the devices ready.
    pub fn start(path: &Path, config: &Config, observer: Box<dyn Fn(Event) + Send + Sync>) -> Result<Self, Error> {
        let starting = StartingEngine::new(config, Reporter::new(Model::family_of(path), observer))?;
        let vad = config.vad_model.as_deref().map_or(Ok(Vad::Energy), |path| load_vad(path, &starting.host));
        let vad = vad.of_kind(ErrorKind::Model)?;
        let model = Model::open(path, config.quantization()).of_kind(ErrorKind::Model)?;
        let open = |path| CamPlusPlus::open(path, config.quantization()).map(Arc::new);
        let speaker_model = config.speaker_model.as_deref().map(open).transpose().of_kind(ErrorKind::Model)?;
        let mut networks: Vec<Arc<dyn Network>> = vec![model.recognizer.clone()];
        networks.extend(speaker_model.clone().map(|model| model as _));
        let engine = starting.load(networks, path.display().to_string(), model.tensor_count)?;
        Ok(Self { engine, model, vad, speaker_model, open_inputs: 0.into() })
    }

    pub fn speaker_model(&self) -> Result<&CamPlusPlus, Error> {
        let missing =
            || Error::new(ErrorKind::Usage, "no speaker model is loaded; name one with `Config::speaker_model`");
        self.speaker_model.as_deref().ok_or_else(missing)
    }
}

/// On the host, so that audio is segmented while the devices still get ready.
pub(crate) fn load_vad(path: &Path, host: &Host) -> anyhow::Result<Vad> {
    let load = || {
        let network = Arc::new(open_vad(path)?);
        anyhow::Ok((HostNetwork::load(network.clone(), host)?, network))
    };
    let (host, network) = load().with_context(|| format!("cannot load the VAD model {}", path.display()))?;
    let (reach, earlier_rows) = (network.reach, network.history);
    Ok(Vad::Fsmn(NeuralVad { model: Arc::new(HostedVad { host, network }), reach, earlier_rows }))
}

struct HostedVad {
    host: HostNetwork,
    network: Arc<FsmnVad>,
}

impl SilenceModel for HostedVad {
    fn silence(&self, frames: Vec<f32>) -> anyhow::Result<Vec<f32>> {
        let response = self.host.run(self.network.request(frames))?;
        response.map(FsmnVad::silence).context("the VAD model gave a NaN: its file may be damaged")
    }

    fn uses_gpu(&self, frames: usize) -> bool {
        self.host.uses_gpu(frames)
    }
}

impl Options {
    /// Adds the hotwords of a text file's content, one phrase a line.
    ///
    /// # Errors
    ///
    /// When the list is neither UTF-8 nor UTF-16.
    pub fn add_hotword_list(&mut self, list: &[u8]) -> Result<(), Error> {
        self.hotwords.extend(parse_hotwords(list).of_kind(ErrorKind::Usage)?);
        Ok(())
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
    pub warnings: Vec<String>,
    limits: Limits,
}

impl ResolvedOptions {
    /// The observer has had the warnings in `known` already.
    pub fn new(pipeline: &Pipeline, options: &Options, known: &[String]) -> Result<Self, Error> {
        let (recognizer, longest_ms) = (&pipeline.model.recognizer, options.max_segment_ms);
        if !(SHORTEST_LIMIT_MS..=LONGEST_SEGMENT_MS).contains(&longest_ms) {
            let problem =
                format!("the longest segment must be {SHORTEST_LIMIT_MS} to {LONGEST_SEGMENT_MS} ms, not {longest_ms}");
            return Err(Error::new(ErrorKind::Usage, problem));
        }
        if options.speakers.is_empty() || options.speakers.contains(&0) {
            return Err(Error::new(ErrorKind::Usage, "`Options::speakers` must run upwards from 1 or more"));
        }
        let expected = || Expected { count: options.speakers.clone(), voices: options.voices.clone() };
        let speakers = options.diarize.then(|| pipeline.speaker_model().map(|_| expected())).transpose()?;
        let decoder = recognizer.clone().decoder(options).map_err(|cause| {
            Error::caused_by(if cause.is::<Unsupported>() { ErrorKind::Usage } else { ErrorKind::Model }, cause)
        })?;
        let mut warnings = decoder.warnings();
        if options.diarize && options.ids {
            warnings.push("with `Options::ids`, a segment of several speakers goes to the one who says most".into());
        }
        warnings
            .iter()
            .filter(|text| !known.contains(text))
            .for_each(|text| pipeline.engine.reporter.warn(text.clone()));
        let window_ms = recognizer.window_samples().map_or(u32::MAX, |samples| (samples / SAMPLES_PER_MS) as u32);
        let limits = Limits { longest_ms: longest_ms.min(window_ms), silence_ms: options.silence_ms };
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
        let vad = if self.detect_speech { pipeline.vad.clone() } else { Vad::None };
        Segmenter::new(vad, self.limits, pipeline.model.recognizer.signal_kind(), pipeline.engine.pool.clone())
    }
}
