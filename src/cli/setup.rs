//! Resolves the model, hardware and recognition flags, fetches what they name, and starts the transcriber.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sensevox::hub::{self, Cache, Entry, FetchError};
use sensevox::{Backend, Config, Kernels, Options, Transcriber};

use super::Usage;
use super::args::{BackendName, HubName, KernelsName, ModelArgs, SpeechArgs};
use super::models::{entry_named, fetch};
use crate::log::{Log, shown};

pub const DEFAULT_MODEL: &str = "sensevoice";
const NVIDIA: u32 = 0x10DE;
/// What `--vad-maxseg 0` means to llama-funasr-sensevoice.
const UNLIMITED_SEGMENT_MS: u32 = 60_000;

#[derive(PartialEq)]
pub enum VadChoice {
    /// FSMN-VAD if it can be had, or else energy.
    Best,
    Fsmn,
    File(PathBuf),
    /// `energy` or `none`.
    NoModel,
}

pub struct Setup {
    pub options: Options,
    pub vad: VadChoice,
}

impl Setup {
    pub fn new(speech: &SpeechArgs) -> Result<Self> {
        let mut options = Options::default();
        options.languages = speech.language.clone();
        options.hotwords = speech.hotword.clone();
        for path in &speech.hotwords {
            let list = fs::read(path).with_context(|| format!("cannot read the hotwords in {}", shown(path)))?;
            if let Err(cause) = options.add_hotword_list(&list) {
                bail!("{}: {cause}", shown(path));
            }
        }
        options.itn = !speech.no_itn;
        options.cmvn = !speech.no_cmvn;
        options.max_segment_ms = if speech.vad_maxseg == 0 { UNLIMITED_SEGMENT_MS } else { speech.vad_maxseg };
        options.silence_ms = speech.vad_silence;
        options.detect_speech = speech.vad.as_deref() != Some(Path::new("none"));
        let vad = match speech.vad.as_deref().map(|path| (path.to_str(), path)) {
            None => VadChoice::Best,
            Some((Some("fsmn" | "fsmn-vad"), _)) => VadChoice::Fsmn,
            Some((Some("energy" | "none"), _)) => VadChoice::NoModel,
            Some((_, path)) => {
                let problem = format!("{}: no such file; --vad takes fsmn, energy, none or a file", shown(path));
                let is_a_word = path.extension().is_none() && path.components().count() == 1;
                ensure!(path.exists() || !is_a_word, Usage(problem));
                ensure!(path.exists(), problem);
                VadChoice::File(path.to_owned())
            }
        };
        Ok(Self { options, vad })
    }

    /// Returns while the devices still get ready.
    pub fn start(&self, args: &ModelArgs, serial: bool, log: &Log) -> Result<Transcriber> {
        let mut config = hardware(args, log)?;
        config.serial = serial;
        let own_model = args.model.as_deref().filter(|model| catalogue_entry(model).is_none());
        let model = match &args.model {
            Some(model) => named_model(model, args.hub, log)?,
            None => self.default_model(args.hub, log)?,
        };
        config.vad_model = match &self.vad {
            VadChoice::NoModel => None,
            VadChoice::File(path) => Some(path.clone()),
            VadChoice::Best | VadChoice::Fsmn => {
                let entry = entry_named("fsmn-vad")?;
                match own_model.map_or_else(|| fetch(entry, args.hub, log), |model| find_offline(entry, model)) {
                    Err(cause) if self.vad == VadChoice::Best => {
                        log.warn(format_args!("finding speech by its energy, which noise can fool: {cause:#}"));
                        None
                    }
                    found => Some(found?),
                }
            }
        };
        let log = log.clone();
        Ok(Transcriber::start(model, &config, &self.options, move |event| log.event(event))?)
    }

    fn default_model(&self, hub: HubName, log: &Log) -> Result<PathBuf> {
        let may_substitute = matches!(&self.options.languages[..], [only] if only.eq_ignore_ascii_case("en"));
        match fetch(entry_named(DEFAULT_MODEL)?, hub, log) {
            Err(cause) if may_substitute && cause.downcast_ref().is_some_and(FetchError::is_refusal) => {
                log.warn(format_args!("using wav2vec2-en, which writes no punctuation: {cause:#}"));
                fetch(entry_named("wav2vec2-en")?, hub, log)
            }
            fetched => fetched,
        }
    }
}

fn catalogue_entry(model: &Path) -> Option<&'static Entry> {
    model.to_str().and_then(hub::find)
}

/// The path of what `-m` names, downloaded if need be.
pub fn named_model(model: &Path, hub: HubName, log: &Log) -> Result<PathBuf> {
    if let Some(entry) = catalogue_entry(model) {
        return fetch(entry, hub, log);
    }
    ensure!(model.exists(), "{}: no such model file or folder; `sensevox models` lists the names", shown(model));
    Ok(model.to_owned())
}

pub fn hardware(args: &ModelArgs, log: &Log) -> Result<Config> {
    let mut config = Config::default();
    config.backend = match args.backend {
        BackendName::Auto => Backend::Auto,
        BackendName::Cpu => Backend::Cpu,
        BackendName::Vulkan | BackendName::Cuda => Backend::Vulkan,
    };
    if args.backend == BackendName::Cuda {
        log.note("--backend cuda runs Vulkan on an NVIDIA device; CUDA is not needed");
        config.vendor_id = Some(NVIDIA);
    }
    config.devices = args.device.clone();
    config.kernels = match args.kernels {
        KernelsName::Auto => None,
        KernelsName::Portable => Some(Kernels::Portable),
        KernelsName::Coopmat => Some(Kernels::Coopmat),
    };
    if config.backend == Backend::Cpu && (!config.devices.is_empty() || config.kernels.is_some()) {
        bail!(Usage("--device and --kernels are for a GPU; leave them out, or leave out --backend cpu".into()));
    }
    config.cpu_kernels = args.cpu_kernels.clone();
    config.threads = args.threads;
    config.quantize = args.quantize.is_some();
    Ok(config)
}

/// A model given by its path must not lead to any use of the network.
fn find_offline(vad: &Entry, model: &Path) -> Result<PathBuf> {
    let beside = Cache::at(model.parent().unwrap_or(model)).path(vad);
    let cached = || Cache::from_env().ok().filter(|cache| cache.contains(vad)).map(|cache| cache.path(vad));
    Some(beside.clone()).filter(|path| path.is_file()).or_else(cached).with_context(|| {
        format!("there is no {}, nor a copy in the cache; `sensevox models pull fsmn-vad` gets one", shown(&beside))
    })
}
