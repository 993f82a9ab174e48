//! The public API, which ties the stages together.
//!
//! `feed` decodes an input, `channels` finds its speech, `choice` its model, `windows` packs it, and `in_flight` takes it
//! through the engine and back in order. `recording` drives those for a whole input, and `live` for audio that the caller pushes.
//! `open` finds the models first. `embedder` takes the same speech through the speaker model,
//! for a recording or for the `enrolment` of a voice.

mod benchmark;
mod channels;
mod choice;
mod embedder;
mod enrolment;
mod feed;
mod in_flight;
mod input;
mod live;
mod loaded;
mod open;
mod pipeline;
mod recording;
mod stoppable;
#[cfg(test)]
mod tests;
mod update;
mod windows;

use std::fmt;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

pub use benchmark::{Benchmark, OpTime};
pub use input::Input;
pub use live::Live;
pub use open::Opener;
use pipeline::{Pipeline, ResolvedOptions};
pub use update::Update;

use crate::pool::Pool;
use crate::{
    Backend, Capabilities, Config, Error, Event, Message, Options, Summary, Transcript, Voice, Warning, WarningCode,
};

/// Short inputs in flight that fill a GPU's graphs.
const INPUTS_PER_GPU: usize = 64;

/// A loaded model with its [`Options`].
///
/// Any number of threads may use it at once, and their segments then share graphs. Clones are cheap and share the
/// model, which is unloaded when the last one is dropped.
#[derive(Clone)]
pub struct Transcriber {
    pipeline: Arc<Pipeline>,
    options: Arc<ResolvedOptions>,
}

impl Transcriber {
    /// Loads a model's GGUF file or folder. Warnings are dropped; [`start`](Self::start) reports them.
    ///
    /// # Errors
    ///
    /// When a model or the backend cannot be loaded, or the options do not suit the model.
    pub fn load(model: impl AsRef<Path>, config: &Config, options: &Options) -> Result<Self, Error> {
        let transcriber = Self::start(model, config, options, |_| {})?;
        transcriber.ready()?;
        Ok(transcriber)
    }

    /// As [`load`](Self::load), but returns while the devices still get ready, and tells `observer` what goes on.
    ///
    /// It can be used at once: audio is decoded and segmented meanwhile. The observer must not call it.
    ///
    /// # Errors
    ///
    /// When a model cannot be read, or the options do not suit it. [`ready`](Self::ready) gives the other errors.
    pub fn start(
        model: impl AsRef<Path>,
        config: &Config,
        options: &Options,
        observer: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let pool = Arc::new(Pool::new(config.thread_count()));
        Self::new(Pipeline::start(model.as_ref(), config, (Arc::new(observer), pool), None)?, options)
    }

    fn new(pipeline: Pipeline, options: &Options) -> Result<Self, Error> {
        Ok(Self { options: Arc::new(ResolvedOptions::new(&pipeline, options, &[])?), pipeline: Arc::new(pipeline) })
    }

    /// Waits until the model is loaded, and says whether it is on [`Backend::Vulkan`] or [`Backend::Cpu`] now.
    ///
    /// # Errors
    ///
    /// When loading failed, or every device has failed since. Nothing more can then be transcribed.
    pub fn ready(&self) -> Result<Backend, Error> {
        self.pipeline.first.engine.scheduler.ready()?;
        Ok(if self.pipeline.first.engine.scheduler.gpus() > 0 { Backend::Vulkan } else { Backend::Cpu })
    }

    /// The same loaded model with other options. This is cheap enough to do for each request.
    ///
    /// # Errors
    ///
    /// When the options do not suit the model.
    pub fn with_options(&self, options: &Options) -> Result<Self, Error> {
        Ok(Self {
            pipeline: self.pipeline.clone(),
            options: Arc::new(ResolvedOptions::new(&self.pipeline, options, self.warnings())?),
        })
    }

    /// What is wrong with its options, such as hotwords that the model cannot spell. The observer is told of each once.
    pub fn warnings(&self) -> &[Message] {
        &self.options.warnings
    }

    /// The model's family: `sensevoice`, `parakeet`, `whisper` or `wav2vec2`. Where the language chooses the model, this
    /// is the one that was loaded first, and [`Summary::model`] has each input's.
    pub fn family(&self) -> &'static str {
        self.pipeline.first.model.family
    }

    /// What the model can do, or one of those that the language chooses from.
    pub fn capabilities(&self) -> &Capabilities {
        self.pipeline.capabilities()
    }

    /// The codes that [`Options::languages`] can choose from. A model of one language has none.
    pub fn languages(&self) -> Vec<&str> {
        self.capabilities().languages.iter().map(String::as_str).collect()
    }

    /// How many short inputs to transcribe at once to keep the backend busy. It may grow when loading ends.
    pub fn concurrency(&self) -> usize {
        match self.pipeline.first.engine.serial {
            true => 1,
            false => (self.pipeline.first.engine.scheduler.gpus() * INPUTS_PER_GPU)
                .max(2 * self.pipeline.first.engine.pool.threads()),
        }
    }

    /// Transcribes a whole input. Its warnings are in the transcript, and go to the observer with any notes.
    ///
    /// # Errors
    ///
    /// When the input cannot be read or is too long, or the backend fails.
    pub fn transcribe(&self, input: Input) -> Result<Transcript, Error> {
        let (mut segments, mut turns) = (Vec::new(), Vec::new());
        let mut warnings =
            Vec::from_iter(self.warnings().iter().map(|text| Warning::new(WarningCode::Options, text.clone())));
        let summary = self.stream(input, |update| {
            match update {
                Update::Segment(segment) => segments.push(segment),
                Update::Turn(turn) => turns.push(turn),
                Update::Note(text) => self.pipeline.first.engine.reporter.send(Event::Note(text)),
                Update::Warning(warning) => {
                    self.pipeline.first.engine.reporter.warn(warning.message.clone());
                    warnings.push(warning);
                }
                _ => {}
            }
            ControlFlow::Continue(())
        })?;
        Ok(Transcript { segments, turns, warnings, summary })
    }

    /// Transcribes an input of any length in bounded memory, and gives each segment to `on_update` when it is known.
    ///
    /// `on_update` runs on this thread, and several times a second while there is only waiting to do. It cancels the
    /// work by returning [`ControlFlow::Break`].
    ///
    /// With [`Options::diarize`] the segments come at the end, and memory grows with the input. After a
    /// [stop](Input::stop_when) those that are finished all come, even if `on_update` has cancelled the rest.
    ///
    /// # Errors
    ///
    /// As for [`transcribe`](Self::transcribe), and when cancelled. The segments given until then stand.
    pub fn stream(&self, input: Input, mut on_update: impl FnMut(Update) -> ControlFlow<()>) -> Result<Summary, Error> {
        let (duration, family) = recording::transcribe(&self.pipeline, &self.options, input, &mut on_update)?;
        Ok(Summary { duration, model: family.to_owned(), backend: self.ready()?.to_string() })
    }

    /// Learns a voice for [`Options::voices`] from a few seconds of its speech, or more.
    ///
    /// # Errors
    ///
    /// When no speaker model is loaded, the name is empty, or the input cannot be read or has too little speech.
    pub fn voice(&self, name: &str, input: Input) -> Result<Voice, Error> {
        enrolment::learn(&self.pipeline, name, input)
    }

    /// Opens a session for mono audio that arrives piece by piece, at `sample_rate` hertz.
    ///
    /// # Errors
    ///
    /// When the rate is outside 4,000 to 768,000.
    pub fn live(&self, sample_rate: u32) -> Result<Live, Error> {
        Live::new(self.pipeline.clone(), self.options.clone(), sample_rate)
    }

    /// Generates `batch` different segments of `seconds` each, to time the model on.
    ///
    /// # Errors
    ///
    /// When there are no segments, their length is outside 0.1 to 120 s, or the model did not load.
    pub fn benchmark(&self, seconds: f64, batch: usize) -> Result<Benchmark, Error> {
        Benchmark::new(self.pipeline.clone(), seconds, batch)
    }
}

impl fmt::Debug for Transcriber {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Transcriber").field("family", &self.family()).finish_non_exhaustive()
    }
}
