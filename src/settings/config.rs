//! The choices that are made once, as a model loads.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::definition::define_settings;
use super::kind::{choice, indices, integer, name_or_path};
use crate::backend::cpu;

define_settings! {
    /// Which models an [`Opener`](crate::Opener) opens, and where it gets them.
    Models in models {
        /// A name from `sensevox models`, `hf:OWNER/NAME`, a file or a folder; by default the language chooses.
        model: Option<PathBuf> = None => Model, name_or_path().short('m');
        /// Where to download.
        hub: Hub = Hub::HuggingFace => Model,
            choice("HUB", [("huggingface", Hub::HuggingFace), ("modelscope", Hub::ModelScope)]);
        /// What finds speech: fsmn (the default), pyannote, energy, none or a file.
        ///
        /// [`Overrides`](super::Overrides) resolves it into `vad_model`, [`Config::vad_model`] and
        /// [`Options::detect_speech`](crate::Options::detect_speech).
        vad: Option<PathBuf> = None => OtherModels, name_or_path().shown_as("MODE|PATH");
        /// What finds speech when no file is named.
        vad_model: VadModel = VadModel::Auto;
    }
}

define_settings! {
    /// Where and how a model runs. Start from [`Config::default`] and set what differs.
    Config in config {
        /// FSMN-VAD's file, or pyannote's. Without one, speech is told from silence by its energy, unless an
        /// [`Opener`](crate::Opener) finds the file.
        vad_model: Option<PathBuf> = None;
        /// What tells voices apart: campplus (the default), or its file.
        ///
        /// Only an [`Opener`](crate::Opener) takes the name, and fetches the default when the options ask for speakers.
        speaker_model: Option<PathBuf> = None => OtherModels, name_or_path();
        /// pyannote's file, with which speakers' turns are finer and may overlap. An [`Opener`](crate::Opener) finds it.
        segmentation_model: Option<PathBuf> = None;
        /// The weights' precision; auto is q8 for Parakeet, Whisper and CAM++.
        quantize: Quantization = Quantization::Auto => Model,
            choice("TYPE", [("auto", Quantization::Auto), ("none", Quantization::None), ("q8", Quantization::Q8)]);
        /// The kind of processor.
        backend: Backend = Backend::Auto => Model,
            choice("KIND", [Backend::Auto, Backend::Cpu, Backend::Vulkan].map(|backend| (backend, backend)));
        /// GPUs by their numbers in `sensevox devices`.
        ///
        /// Each gets the whole model and a share of the segments. Left empty, the best one is used.
        devices: Vec<usize> = Vec::new() => Model, indices().named("device");
        /// Looks for the best device only among those of this [vendor](crate::Device::vendor_id).
        vendor_id: Option<u32> = None;
        /// Vulkan kernels.
        ///
        /// Left out, the best one that passes its self-test is used.
        kernels: Option<Kernels> = None => Model,
            choice("TIER", Kernels::ALL.map(|tier| (tier.map_or("auto".into(), |tier| tier.to_string()), tier)));
        /// CPU kernels; by default the fastest.
        cpu_kernels: Option<String> = None => Model,
            choice("SET", cpu::kernel_sets().into_iter().map(|set| (set, set.to_owned()))).optional();
        /// CPU threads; by default all that the process may use.
        threads: Option<NonZeroUsize> = None => Model, integer(1, 1024).optional();
        /// Runs one step at a time and waits for each GPU submission, so that the last event says where a crash was.
        serial: bool = false;
    }
}

impl Config {
    pub(crate) fn thread_count(&self) -> usize {
        self.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }

    pub(crate) fn cpu_kernel_set(&self) -> String {
        self.cpu_kernels.clone().unwrap_or_else(|| cpu::kernel_sets()[0].to_owned())
    }
}

/// A kind of processor, displayed as `auto`, `cpu` or `vulkan`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// A discrete GPU, then an integrated one, then the CPU, which also takes over from a GPU that fails.
    #[default]
    Auto,
    /// The CPU. No Vulkan driver is loaded.
    Cpu,
    /// Any Vulkan device, even a software one, and never the CPU.
    Vulkan,
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Auto => "auto",
            Self::Cpu => "cpu",
            Self::Vulkan => "vulkan",
        })
    }
}

/// A tier of Vulkan kernels, displayed as `portable`, `dot` or `coopmat`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kernels {
    /// Runs on any Vulkan 1.1 device.
    Portable,
    /// Uses the GPU's matrix units, through cooperative matrices.
    Coopmat,
    /// Multiplies 8-bit weights and activations as integers, as the CPU does. It is for GPUs without matrix units.
    Dot,
}

impl Kernels {
    const ALL: [Option<Self>; 4] = [None, Some(Self::Portable), Some(Self::Dot), Some(Self::Coopmat)];
}

/// The number format that a model's matrices are held in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Quantization {
    /// What suits the family.
    #[default]
    Auto,
    /// The file's own.
    None,
    /// 8 bits, to which floats are converted as they load.
    Q8,
}

/// A site that models are downloaded from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Hub {
    /// `huggingface.co`, or the mirror that `HF_ENDPOINT` names.
    #[default]
    HuggingFace,
    /// `modelscope.cn`, which is reachable from China. It lacks some models.
    ModelScope,
}

/// What finds the speech (voice activity detection) when [`Config::vad_model`] names no file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum VadModel {
    /// FSMN-VAD if it can be had, then pyannote's segmentation model, and last the energy detector, with a warning.
    #[default]
    Auto,
    /// FSMN-VAD, or an error.
    Fsmn,
    /// The energy detector, which needs no file.
    Energy,
    /// pyannote's segmentation model, or an error.
    Pyannote,
}
