//! The choices that are made once, as a model loads.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::backend::cpu;
use crate::model::Quantization;

/// Where and how a model runs. Start from [`Config::default`] and set what differs.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// The FSMN-VAD file. Without one, speech is told from silence by its energy, unless an
    /// [`Opener`](crate::Opener) finds the file.
    pub vad_model: Option<PathBuf>,
    /// The CAM++ file, which tells voices apart. An [`Opener`](crate::Opener) also takes a name from the catalogue,
    /// and fetches the default when the options ask for speakers.
    pub speaker_model: Option<PathBuf>,
    /// The kind of processor.
    pub backend: Backend,
    /// Vulkan devices by [index](crate::Device::index). Each gets the whole model and a share of the segments. Left
    /// empty, the best one is used.
    pub devices: Vec<usize>,
    /// Looks for the best device only among those of this [vendor](crate::Device::vendor_id).
    pub vendor_id: Option<u32>,
    /// The Vulkan kernel tier. Left out, the best one that passes its self-test is used.
    pub kernels: Option<Kernels>,
    /// One of [`cpu_kernels`](crate::cpu_kernels). Left out, the fastest is used.
    pub cpu_kernels: Option<String>,
    /// CPU threads. The default is what the process's affinity and quota allow.
    pub threads: Option<NonZeroUsize>,
    /// Converts float weights to 8 bits as they load.
    pub quantize: bool,
    /// Keeps the file's own precision for a model that would be quantised by default, unless `quantize` is set.
    pub keep_precision: bool,
    /// Runs one step at a time and waits for each GPU submission, so that the last event says where a crash was.
    pub serial: bool,
}

impl Config {
    pub(crate) fn thread_count(&self) -> usize {
        self.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }

    pub(crate) fn quantization(&self) -> Quantization {
        match (self.quantize, self.keep_precision) {
            (true, _) => Quantization::Q8,
            (false, true) => Quantization::None,
            (false, false) => Quantization::Default,
        }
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
