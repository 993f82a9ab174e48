//! Speech recognition with SenseVoice, Whisper and wav2vec2, on Vulkan or the CPU.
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
mod features;
mod graph;
pub mod hub;
mod language;
mod list;
mod model;
mod open;
mod options;
pub mod output;
mod pool;
mod revise;
mod score;
mod script;
mod segment;
mod speakers;
#[cfg(test)]
mod testing;
mod transcriber;
mod transcript;
mod warning;
mod weights;

pub use align::KnownText;
pub use audio::RawFormat;
pub use diagnosis::{Diagnosis, check};
pub use engine::{Backend, Config, Device, Error, ErrorKind, Event, Kernels, cpu_kernels, devices};
pub use language::language_name;
pub use list::read_list;
pub use open::{Opener, VadModel};
pub use options::{ChineseScript, Options};
pub use revise::Replacements;
pub use score::Score;
pub use speakers::Voice;
pub use transcriber::{Benchmark, Input, Live, OpTime, Transcriber, Update};
pub use transcript::{Segment, Summary, Transcript, Turn, Word};
pub use warning::{Warning, WarningCode};

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryPage;
