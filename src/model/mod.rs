//! The models. Each reads its weights, builds graphs and decodes their outputs, and knows no backend.
//!
//! A family of recognisers is a folder that implements [`Recognizer`], and a line in [`FAMILIES`].

mod campplus;
mod capabilities;
mod converted;
mod feed_forward;
mod folder;
pub(crate) mod fsmn_vad;
mod loader;
mod network;
mod parakeet;
pub(crate) mod pyannote;
mod recognizer;
mod sensevoice;
#[cfg(test)]
pub(crate) mod tests;
mod wav2vec2;
mod whisper;
mod window;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

pub(crate) use campplus::CamPlusPlus;
pub use capabilities::Capabilities;
pub(crate) use converted::converted_in;
use folder::ModelFolder;
pub(crate) use network::{HostRunner, Network, NetworkId, Request, Requests, Response, run_directly};
pub(crate) use recognizer::{
    Decoded, Decoder, Decoding, EarlierSpeech, HeardLanguages, LanguageDetector, Probe, Recognizer, Step,
};

use crate::Quantization;
use crate::error::{mention, message};
use crate::segment::Vad;
use crate::weights::Gguf;

const FAMILIES: [Family; 4] = [sensevoice::FAMILY, parakeet::FAMILY, wav2vec2::FAMILY, whisper::FAMILY];

/// Loads a recogniser, and counts its tensors.
type Open<Source> = fn(&Source, Quantization) -> Result<(Arc<dyn Recognizer>, usize)>;

type Convert = fn(&ModelFolder, &mut dyn Write) -> Result<()>;

struct Family {
    /// Also how its `general.architecture` and `model_type` begin.
    name: &'static str,
    /// What its fullest models can do, which is known before one is downloaded.
    capabilities: fn() -> Capabilities,
    /// Its GGUF files, by `general.architecture`.
    gguf: Option<(&'static str, Open<Gguf>)>,
    /// Its folders as transformers saves them, by `model_type`.
    folder: Option<(&'static str, Open<ModelFolder>)>,
    /// Writes such a folder as a GGUF file in its default precision, for a family whose folders are slow to load.
    convert: Option<Convert>,
}

/// A recogniser of any family.
#[derive(Clone)]
pub(crate) struct Model {
    pub family: &'static str,
    pub capabilities: Capabilities,
    pub tensor_count: usize,
    pub recognizer: Arc<dyn Recognizer>,
}

/// A model's files, with what opens them.
enum Source {
    Gguf(Gguf, Open<Gguf>),
    Folder(ModelFolder, Open<ModelFolder>),
}

impl Model {
    /// Opens a GGUF file, a folder, or the safetensors file in one.
    pub(crate) fn open(path: &Path, quantization: Quantization) -> Result<Self> {
        let open = || {
            ensure!(
                quantization != Quantization::None || lone_converted(path).is_none(),
                message![
                    "only its 8-bit file is here; give the model's name with ",
                    mention("quantize").set_to("none"),
                    ", and the rest is downloaded"
                ]
            );
            let (family, source) = identify(path)?;
            let (recognizer, tensor_count) = match source {
                Source::Gguf(file, open) => open(&file.with_tensors()?, quantization)?,
                Source::Folder(folder, open) => open(&folder, quantization)?,
            };
            anyhow::Ok(Self { family, capabilities: recognizer.capabilities(), tensor_count, recognizer })
        };
        open().with_context(|| format!("cannot load the model {}", path.display()))
    }

    /// The family that [`Self::open`] will find, for the log. A path that it will refuse counts as the first.
    pub(crate) fn family_of(path: &Path) -> &'static str {
        identify(path).map_or(FAMILIES[0].name, |(family, _)| family)
    }

    /// What writes the folder at a path as a GGUF file, if its family has that.
    pub(crate) fn converter(path: &Path) -> Option<impl FnOnce(&mut dyn Write) -> Result<()>> {
        let (name, Source::Folder(folder, _)) = identify(path).ok()? else { return None };
        let convert = FAMILIES.iter().find(|family| family.name == name)?.convert?;
        Some(move |output: &mut dyn Write| convert(&folder, output))
    }

    /// Whether a GGUF file has its header and all of its tensors.
    pub(crate) fn is_intact(path: &Path) -> bool {
        Gguf::open_keys(path).and_then(Gguf::with_tensors).is_ok()
    }

    /// The file that holds the weights of the model at a path, or that lists their shards.
    pub(crate) fn weights_file(path: &Path) -> PathBuf {
        let of_folder = lone_converted(path).or_else(|| Some(ModelFolder::at(path)?.weights_file));
        of_folder.unwrap_or_else(|| path.to_owned())
    }
}

pub(crate) fn family_names() -> [&'static str; FAMILIES.len()] {
    FAMILIES.map(|family| family.name)
}

pub(crate) fn family_capabilities(name: &str) -> Option<Capabilities> {
    FAMILIES.iter().find(|family| family.name == name).map(|family| (family.capabilities)())
}

/// The converted file of a folder that has no other weights.
fn lone_converted(path: &Path) -> Option<PathBuf> {
    let lacks_weights = path.is_dir() && !ModelFolder::at(path)?.has_weights();
    lacks_weights.then(|| converted_in(path)).filter(|converted| converted.is_file())
}

fn identify(path: &Path) -> Result<(&'static str, Source)> {
    if let Some(converted) = lone_converted(path) {
        return identify(&converted);
    }
    if let Some(folder) = ModelFolder::at(path) {
        let model_type = folder.model_type()?;
        let known = || FAMILIES.iter().filter_map(|family| Some((family.name, family.folder?)));
        let Some((name, (_, open))) = known().find(|(_, (known, _))| *known == model_type) else {
            let supported: Vec<_> = known().map(|(_, (model_type, _))| model_type).collect();
            bail!("config.json: model_type {model_type:?} is not supported, only {}", supported.join(", "));
        };
        return Ok((name, Source::Folder(folder, open)));
    }
    let file = Gguf::open_keys(path)?;
    let mut known = FAMILIES.iter().filter_map(|family| Some((family.name, family.gguf?)));
    let Some((name, (_, open))) = known.find(|(_, (known, _))| *known == file.architecture) else {
        let cause = match file.architecture.as_str() {
            fsmn_vad::ARCHITECTURE => message!["this is the fsmn-vad voice detector, so give it as ", mention("vad")],
            found @ ("SenseVoiceSmall" | "sensevoice") => message![format!(
                "this file has another port's layout (architecture {found}, as SenseVoice.cpp, CrispASR or \
                 transcribe.cpp write it)"
            )],
            found => message![format!("its architecture {found:?} is not supported")],
        };
        bail!(cause.then(": the model to get is sensevoice-small-q8.gguf from FunAudioLLM/SenseVoiceSmall-GGUF"));
    };
    Ok((name, Source::Gguf(file, open)))
}

/// Puts a small network where its callers run it themselves.
pub(crate) type LoadOnHost<'a> = &'a dyn Fn(Arc<dyn Network>) -> Result<Arc<dyn HostRunner>>;

/// Opens a voice activity detector.
pub(crate) fn open_vad(path: &Path, host: LoadOnHost) -> Result<Box<dyn Vad>> {
    if pyannote::is_pyannote(path) {
        return Ok(pyannote::Detector::open(path, host)?.fresh());
    }
    let open = || {
        let file = Gguf::open_keys(path)?;
        let is_recognizer = |family: &Family| family.gguf.is_some_and(|(known, _)| known == file.architecture);
        match file.architecture.as_str() {
            fsmn_vad::ARCHITECTURE => Ok(fsmn_vad::Detector::load(&file.with_tensors()?, host)?.fresh()),
            _ if FAMILIES.iter().any(is_recognizer) => {
                bail!(message!["this is the recogniser, so give it as ", mention("model")])
            }
            found => bail!("its architecture is {found:?}: the file to get is FunAudioLLM's fsmn-vad.gguf"),
        }
    };
    open().with_context(|| format!("cannot load the VAD model {}", path.display()))
}
