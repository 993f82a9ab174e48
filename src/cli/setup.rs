//! Resolves the model, hardware and recognition flags, and starts the transcriber.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sensevox::{
    Backend, ChineseScript, Config, Input, Kernels, KnownText, Opener, Options, Replacements, Transcriber, VadModel,
};

use super::args::{BackendName, KernelsName, ModelArgs, QuantizationName, ScriptName, SpeakerArgs, SpeechArgs};
use super::{Usage, download};
use crate::log::{Log, shown};

const NVIDIA: u32 = 0x10DE;
/// What `--vad-maxseg 0` means to llama-funasr-sensevoice.
const UNLIMITED_SEGMENT_MS: u32 = 60_000;

#[derive(Default)]
pub struct Setup {
    pub options: Options,
    pub vad: VadModel,
    pub vad_file: Option<PathBuf>,
    pub speaker_model: Option<PathBuf>,
    /// Whether to load that even though the options ask for no speakers.
    pub keeps_speaker_model: bool,
    pub voices: Vec<(String, PathBuf)>,
}

impl From<ScriptName> for ChineseScript {
    fn from(name: ScriptName) -> Self {
        match name {
            ScriptName::Simplified => Self::Simplified,
            ScriptName::Traditional => Self::Traditional,
        }
    }
}

impl Setup {
    pub fn new(speech: &SpeechArgs, log: &Log) -> Result<Self> {
        let mut options = Options::default();
        options.languages = speech.language.clone();
        options.translate = speech.translate;
        options.prompt = speech.prompt.clone().unwrap_or_default();
        options.beam_size = speech.beam_size;
        options.chinese = speech.chinese.map(ChineseScript::from);
        options.hotwords = speech.hotword.clone();
        for path in &speech.hotwords {
            options.hotwords.extend(read_hotwords(path, log)?);
        }
        options.replacements = read_replacements(&speech.replace)?;
        options.itn = !speech.no_itn;
        options.cmvn = !speech.no_cmvn;
        options.max_segment_ms = if speech.vad_maxseg == 0 { UNLIMITED_SEGMENT_MS } else { speech.vad_maxseg };
        options.silence_ms = speech.vad_silence;
        options.detect_speech = speech.vad.as_deref() != Some(Path::new("none"));
        let (vad, vad_file) = match speech.vad.as_deref().map(|path| (path.to_str(), path)) {
            None => (VadModel::Auto, None),
            Some((Some("fsmn" | "fsmn-vad"), _)) => (VadModel::Fsmn, None),
            Some((Some("energy" | "none"), _)) => (VadModel::Energy, None),
            Some((_, path)) => {
                let problem = format!("{}: no such file; --vad takes fsmn, energy, none or a file", shown(path));
                let is_a_word = path.extension().is_none() && path.components().count() == 1;
                ensure!(path.exists() || !is_a_word, Usage(problem));
                ensure!(path.exists(), problem);
                (VadModel::Fsmn, Some(path.to_owned()))
            }
        };
        let SpeakerArgs { diarize, speakers, voice: voices, speaker_model } = speech.speakers.clone();
        for (_, path) in &voices {
            ensure!(path.exists(), "{}: no such file for --voice", shown(path));
        }
        options.diarize = diarize || speakers.is_some() || !voices.is_empty();
        options.speakers = speakers.unwrap_or(options.speakers);
        Ok(Self { options, vad, vad_file, speaker_model, keeps_speaker_model: false, voices })
    }

    /// Returns while the devices still get ready, unless there are voices to learn. Those join the options.
    pub fn start(&mut self, args: &ModelArgs, serial: bool, log: &Log) -> Result<Transcriber> {
        let mut config = hardware(args, log)?;
        config.serial = serial;
        config.vad_model.clone_from(&self.vad_file);
        config.speaker_model = self.speaker_model.clone().filter(|_| self.options.diarize || self.keeps_speaker_model);
        let transcriber = opener(args, log).vad(self.vad).open(&config, &self.options)?;
        if self.voices.is_empty() {
            return Ok(transcriber);
        }
        for (name, path) in &self.voices {
            let voice = transcriber.voice(name, Input::path(path));
            self.options.voices.push(voice.with_context(|| format!("cannot learn a voice from {}", shown(path)))?);
        }
        Ok(transcriber.with_options(&self.options)?)
    }
}

fn read_hotwords(path: &Path, log: &Log) -> Result<Vec<String>> {
    let list = fs::read(path).with_context(|| format!("cannot read the hotwords in {}", shown(path)))?;
    let mut options = Options::default();
    if let Err(cause) = options.add_hotword_list(&list) {
        bail!("{}: {cause}", shown(path));
    }
    // FunASR's lists give a weight after a space, which cannot be told from the end of `Windows 11`.
    let is_number = |text: &str| text.parse().is_ok_and(f32::is_finite);
    let numbered: Option<Vec<_>> =
        options.hotwords.iter().map(|entry| entry.rsplit_once(' ').filter(|(_, last)| is_number(last))).collect();
    if let Some([(phrase, number), ..]) = numbered.as_deref() {
        log.warn(format_args!(
            "{}: every line ends in a number, which looks like a weight but is read as part of the phrase; \
             write a weight as \"{phrase} :{number}\"",
            shown(path)
        ));
    }
    Ok(options.hotwords)
}

pub fn read_replacements(paths: &[PathBuf]) -> Result<Replacements> {
    let mut replacements = Replacements::default();
    for path in paths {
        let list = fs::read(path).with_context(|| format!("cannot read the replacements in {}", shown(path)))?;
        if let Err(cause) = replacements.add_list(&list) {
            bail!("{}: {cause}", shown(path));
        }
    }
    Ok(replacements)
}

pub fn read_known_text(path: &Path) -> Result<KnownText> {
    let read = || anyhow::Ok(KnownText::parse(&fs::read(path)?)?);
    read().with_context(|| format!("cannot read the text in {}", shown(path)))
}

/// Opens what `-m` names, and reports to the log.
pub fn opener(args: &ModelArgs, log: &Log) -> Opener {
    let opener = Opener::new().hub(args.hub.into()).on_download(download::observer(log));
    let log = log.clone();
    args.model.iter().fold(opener, Opener::model).on_event(move |event| log.event(event))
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
        KernelsName::Dot => Some(Kernels::Dot),
        KernelsName::Coopmat => Some(Kernels::Coopmat),
    };
    if config.backend == Backend::Cpu && (!config.devices.is_empty() || config.kernels.is_some()) {
        bail!(Usage("--device and --kernels are for a GPU; leave them out, or leave out --backend cpu".into()));
    }
    config.cpu_kernels = args.cpu_kernels.clone();
    config.threads = args.threads;
    config.quantize = args.quantize == Some(QuantizationName::Q8);
    config.keep_precision = args.quantize == Some(QuantizationName::None);
    Ok(config)
}
