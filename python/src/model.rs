//! Opens a model, and starts the jobs that transcribe with it.

use std::ops::ControlFlow;
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{mem, panic, process};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use sensevox::hub;
use sensevox::output::{Format, Style, Writer};
use sensevox::settings::{Group, Reading, Settings};
use sensevox::{Event, Opener, Options, Transcriber, Update, Warning, WarningCode};

use crate::errors::{BackendError, as_keyword, exception};
use crate::job::{Job, Link, Value};
use crate::keywords;
use crate::live::Session;
use crate::output::{into_text, segment_json};
use crate::source::Source;

/// The model's notes and warnings, each with its kind, until Python takes them.
type Log = Arc<Mutex<Vec<(&'static str, String)>>>;

/// A loaded model, with what is needed to load it again.
#[pyclass(frozen, module = "sensevox._native")]
pub struct Engine {
    transcriber: Transcriber,
    /// Means the same model whatever the working folder, and whatever the default would be later.
    name: Option<PathBuf>,
    /// What is chosen once. The defaults of calls are Python's to keep.
    setup: Box<Settings>,
    log: Log,
    /// The process that has its threads.
    owner: u32,
}

/// Starts to load a model. The job gives an [`Engine`].
#[pyfunction]
pub fn open(name: Option<PathBuf>, setup: &Bound<PyDict>, options: &Bound<PyDict>) -> PyResult<Job> {
    let mut setup = keywords::apply(setup, &[Group::Model, Group::OtherModels], &Settings::default())?;
    // The model may be loaded again from another working folder.
    setup.config.vad_model = setup.config.vad_model.map(path::absolute).transpose()?;
    let options = keywords::apply(options, &Group::OF_A_RECORDING, &setup)?.options;
    if options.diarize {
        setup.config.speaker_model.get_or_insert(hub::DEFAULT_SPEAKER_MODEL.into());
    }
    Job::start(move |link| Engine::load(name, setup, &options, link).map(Value::Engine))
}

impl Engine {
    fn load(name: Option<PathBuf>, setup: Settings, options: &Options, link: &Link) -> PyResult<Self> {
        let (log, loading) = (Log::default(), Arc::new(Mutex::new(Some(link.clone()))));
        let kept = log.clone();
        let opener = name.iter().fold(opener(&setup, &loading, &log), Opener::model);
        let opener = opener.on_event(move |event| kept.lock().unwrap().extend(news(event)));
        let opened = opener.open(&setup.config, options).and_then(|model| model.ready().map(|_| model));
        loading.lock().unwrap().take();
        mem::take(&mut *log.lock().unwrap()).into_iter().for_each(|(kind, text)| link.send(kind, text));
        let is_path = |name: &Path| name.exists() && name.to_str().is_none_or(|name| hub::find(name).is_none());
        let name = name.map(|name| if is_path(&name) { path::absolute(name) } else { Ok(name) }).transpose()?;
        Ok(Self { transcriber: opened.map_err(exception)?, name, setup: setup.into(), log, owner: process::id() })
    }

    fn transcriber(&self) -> PyResult<&Transcriber> {
        check_process(self.owner).map(|()| &self.transcriber)
    }
}

/// A fork has none of the model's threads, and would wait for them for ever.
pub fn check_process(owner: u32) -> PyResult<()> {
    let advice = "a model cannot be used after a fork; load it in the child process, or share it between threads";
    if owner == process::id() { Ok(()) } else { Err(BackendError::new_err(advice)) }
}

/// `loading` is the job that loads the model. A download after that, which some input calls for, goes to the log.
fn opener(setup: &Settings, loading: &Arc<Mutex<Option<Link>>>, log: &Log) -> Opener {
    let (loading, log, mut announced) = (loading.clone(), log.clone(), String::new());
    Opener::from(setup.models.clone()).on_download(move |entry, _, total| {
        let link = loading.lock().unwrap().clone();
        if link.as_ref().is_some_and(Link::is_cancelled) {
            // The observer has no other way to end a download. This prints nothing, and the next try resumes.
            panic::resume_unwind(Box::new(()));
        }
        if announced != entry.name() {
            entry.name().clone_into(&mut announced);
            let (megabytes, licence) = (total as f64 / 1e6, entry.licence());
            let text = format!("downloading {announced} ({megabytes:.0} MB; {licence})");
            match link {
                Some(link) => link.send("warning", text),
                None => log.lock().unwrap().push(("warning", text)),
            }
        }
    })
}

fn news(event: Event) -> Option<(&'static str, String)> {
    match event {
        Event::Note(text) => Some(("note", text.worded(as_keyword))),
        Event::Warning(text) => Some(("warning", text.worded(as_keyword))),
        _ => None,
    }
}

#[pymethods]
impl Engine {
    #[getter]
    fn family(&self) -> &'static str {
        self.transcriber.family()
    }

    /// The backend's name, or an error once every device has failed.
    fn ready(&self) -> PyResult<String> {
        Ok(self.transcriber()?.ready().map_err(exception)?.to_string())
    }

    #[getter]
    fn concurrency(&self) -> PyResult<usize> {
        Ok(self.transcriber()?.concurrency())
    }

    fn take_log(&self) -> Vec<(&'static str, String)> {
        mem::take(&mut self.log.lock().unwrap())
    }

    /// Whether these options need a speaker model that is not loaded.
    fn lacks_speakers(&self, options: &Bound<PyDict>) -> PyResult<bool> {
        self.transcriber()?;
        Ok(keywords::apply(options, &Group::OF_A_RECORDING, &self.setup)?.options.diarize
            && self.setup.config.speaker_model.is_none())
    }

    /// Starts to load the model again, since networks can join it only as it loads. The job gives an [`Engine`].
    fn with_speakers(&self) -> PyResult<Job> {
        let (name, mut setup) = (self.name.clone(), Settings::clone(&self.setup));
        setup.config.speaker_model = Some(hub::DEFAULT_SPEAKER_MODEL.into());
        Job::start(move |link| Self::load(name, setup, &Options::default(), link).map(Value::Engine))
    }

    fn recognizer(&self, py: Python, options: &Bound<PyDict>) -> PyResult<Recognizer> {
        let Settings { options, reading, style, .. } = keywords::apply(options, &Group::OF_A_RECORDING, &self.setup)?;
        let loaded = self.transcriber()?;
        let transcriber = py.detach(|| loaded.with_options(&options)).map_err(exception)?;
        Ok(Recognizer { transcriber, reading, style })
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // Unloading joins threads, which a fork does not have.
        if self.owner != process::id() {
            mem::forget(self.transcriber.clone());
        }
    }
}

/// A model with one call's options.
#[pyclass(frozen, module = "sensevox._native")]
pub struct Recognizer {
    transcriber: Transcriber,
    reading: Reading,
    style: Style,
}

#[pymethods]
impl Recognizer {
    /// The job gives the input's JSON. If it `streams`, each segment's comes as a message instead. If it `reports`, so
    /// does its progress.
    fn transcribe(
        &self,
        source: &Source,
        name: String,
        raw_rate: Option<u32>,
        streams: bool,
        reports: bool,
    ) -> PyResult<Job> {
        let (transcriber, audio, mut reading) = (self.transcriber.clone(), source.take(), self.reading.clone());
        // The rate counts only for media that is said to be headerless.
        reading.raw = reading.raw_format.and(raw_rate);
        let mut writer = Writer::new(Vec::new(), Format::Jsonl, &self.style, &name);
        Job::start(move |link| {
            for text in transcriber.warnings() {
                writer.warning(Warning::new(WarningCode::Options, text.worded(as_keyword)));
            }
            let (mut written, mut reported) = (Ok(()), 0.0);
            let summary = transcriber.stream(audio.into_input(link).reading(&reading), |update| {
                match update {
                    Update::Segment(segment) if streams => {
                        written = segment_json(&segment).map(|json| link.send("segment", json));
                    }
                    Update::Segment(segment) => written = writer.segment(&segment),
                    Update::Turn(turn) => written = writer.turn(&turn),
                    Update::Progress { worked, total, .. } if reports && worked > reported => {
                        reported = worked;
                        link.send("progress", format!("{worked} {}", total.unwrap_or(f64::NAN)));
                    }
                    Update::Note(text) => link.send("note", format!("{name}: {}", text.worded(as_keyword))),
                    Update::Warning(warning) => {
                        let warning = warning.worded(as_keyword);
                        link.send("warning", format!("{name}: {warning}"));
                        writer.warning(warning);
                    }
                    _ => {}
                }
                if written.is_err() || link.is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
            written?;
            Ok(Value::Text(into_text(writer, &summary.map_err(exception)?)?))
        })
    }

    /// The job gives a [`Voice`].
    fn voice(&self, source: &Source, name: String) -> PyResult<Job> {
        let (transcriber, audio) = (self.transcriber.clone(), source.take());
        Job::start(move |link| {
            let voice = transcriber.voice(&name, audio.into_input(link));
            Ok(Value::Voice(Voice(voice.map_err(exception)?)))
        })
    }

    fn live(&self, sample_rate: u32) -> PyResult<Session> {
        Ok(Session::new(self.transcriber.live(sample_rate).map_err(exception)?, sample_rate))
    }
}

/// A person's voice, from `Model.voice`.
#[pyclass(frozen, module = "sensevox")]
pub struct Voice(pub sensevox::Voice);

#[pymethods]
impl Voice {
    /// The label that its speaker gets.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }
}

/// The index, name, kind and memory of each Vulkan device. Without a driver there are none.
#[pyfunction]
pub fn devices(py: Python) -> Vec<(usize, String, &'static str, u64)> {
    let devices = py.detach(sensevox::devices).unwrap_or_default();
    devices.into_iter().map(|device| (device.index, device.name, device.kind, device.memory_bytes)).collect()
}
