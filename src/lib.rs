//! Speech recognition with SenseVoice, Parakeet, Whisper and wav2vec2, on Vulkan or the CPU.
//!
//! Load a [`Transcriber`] once, and use it from any number of threads:
//!
//! ```
//! use sensevox::{Config, Input, Options, Transcriber};
//!
//! # let (model, audio) = ("tests/data/standin-tiny-q8.gguf", "tests/data/clips/en.flac");
//! let transcriber = Transcriber::load(model, &Config::default(), &Options::default())?;
//! let transcript = transcriber.transcribe(Input::path(audio))?;
//! assert_eq!(transcript.text(), "Hello world, please open the kitchen window.");
//! # Ok::<(), sensevox::Error>(())
//! ```
//!
//! [`Opener`] opens a model by its name, and downloads it and the VAD model as the command line does.
//! [`Transcriber::stream`] gives the segments as they are found, and [`Transcriber::live`] takes audio as it is
//! recorded. [`hub`] downloads models, and [`output`] writes text, JSON and subtitles.

mod align;
mod audio;
mod backend;
mod decode;
mod diagnosis;
mod engine;
mod error;
mod graph;
pub mod hub;
mod model;
pub mod output;
mod pool;
mod revise;
mod segment;
pub mod settings;
mod speakers;
#[cfg(test)]
mod testing;
mod text;
mod transcriber;
mod transcript;
mod weights;

pub use align::KnownText;
pub use audio::RawFormat;
pub use decode::ChineseScript;
pub use diagnosis::{Diagnosis, check};
pub use engine::{Device, Event, cpu_kernels, devices};
pub use error::{Error, ErrorKind, Mention, Message};
pub use model::Capabilities;
pub use revise::Replacements;
pub use settings::{Backend, Config, Kernels, Options, Quantization, VadModel};
pub use speakers::Voice;
pub use text::language::{language_code, language_name};
pub use text::list::read_list;
pub use text::score::Score;
pub use transcriber::{Benchmark, Input, Live, OpTime, Opener, Transcriber, Update};
pub use transcript::{Segment, Summary, Transcript, Turn, Warning, WarningCode, Word};

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryPage;
