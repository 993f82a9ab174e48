//! Opens a model by its name or path: finds or downloads it and the VAD and speaker models, and starts a transcriber.

mod choice;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::error::{mention, message};
use crate::hub::{self, Cache, DEFAULT_SPEAKER_MODEL as SPEAKER_MODEL, Entry, FetchError, Hub};
use crate::model::Model;
use crate::settings::Models;
use crate::{Config, Error, ErrorKind, Event, Options, Quantization, Transcriber, VadModel};

const VAD_MODEL: &str = "fsmn-vad";

/// Opens a model as the command line does, and downloads what is missing.
///
/// ```no_run
/// use sensevox::{Config, Input, Opener, Options};
///
/// let transcriber = Opener::new().open(&Config::default(), &Options::default())?;
/// println!("{}", transcriber.transcribe(Input::path("talk.mp3"))?.text());
/// # Ok::<(), sensevox::Error>(())
/// ```
#[must_use]
pub struct Opener {
    models: Models,
    on_event: Arc<dyn Fn(Event) + Send + Sync>,
    on_download: Box<DownloadObserver>,
}

type DownloadObserver = dyn FnMut(&Entry, u64, u64) + Send;

impl Opener {
    /// For the default model and FSMN-VAD, from Hugging Face.
    pub fn new() -> Self {
        Models::default().into()
    }

    /// Opens this model: a name from the [catalogue](hub::catalogue), `hf:OWNER/NAME` for a repository on Hugging Face,
    /// or a path. `tiny`, `base`, `small` and `turbo` are Whisper's, unless a file has that name.
    ///
    /// With a path, FSMN-VAD is looked for beside the model and in the cache, and nothing is downloaded but a
    /// speaker model that is needed and is in neither place.
    pub fn model(mut self, name_or_path: impl Into<PathBuf>) -> Self {
        self.models.model = Some(name_or_path.into());
        self
    }

    /// Downloads catalogue models from this site.
    pub fn hub(mut self, hub: Hub) -> Self {
        self.models.hub = hub;
        self
    }

    /// Finds the speech with this detector.
    pub fn vad(mut self, vad: VadModel) -> Self {
        self.models.vad_model = vad;
        self
    }

    /// Tells `observer` of each substitution, and of all that [`Transcriber::start`] reports.
    pub fn on_event(mut self, observer: impl Fn(Event) + Send + Sync + 'static) -> Self {
        self.on_event = Arc::new(observer);
        self
    }

    /// Tells `observer` which model is being downloaded, how many bytes have come, and their total.
    pub fn on_download(mut self, observer: impl FnMut(&Entry, u64, u64) + Send + 'static) -> Self {
        self.on_download = Box::new(observer);
        self
    }

    /// Fetches the models and [starts](Transcriber::start) a transcriber, which can be used at once.
    ///
    /// # Errors
    ///
    /// When a model cannot be found, downloaded or read, or the options do not suit it.
    pub fn open(mut self, config: &Config, options: &Options) -> Result<Transcriber, Error> {
        let model = self.find_model(options).map_err(model_error)?;
        let mut config = config.clone();
        let mut cached = Vec::from_iter(model.entry.clone());
        if config.vad_model.is_none()
            && let Some(vad) = self.find_vad(&model).map_err(model_error)?
        {
            config.vad_model = Some(vad.path);
            cached.extend(vad.entry);
        }
        if let Some(speakers) = self.find_speaker_model(&config, options, &model).map_err(model_error)? {
            config.speaker_model = Some(speakers.path);
            cached.extend(speakers.entry);
        }
        let path = if config.quantize == Quantization::None { None } else { converted(&model) };
        let on_event = self.on_event;
        Transcriber::start(path.unwrap_or(model.path), &config, options, move |event| on_event(event))
            .map_err(|error| with_repair_advice(error, &cached))
    }

    /// The path of the model that [`open`](Self::open) would load with these options, downloaded if need be.
    ///
    /// # Errors
    ///
    /// When the model cannot be found or downloaded.
    pub fn locate(mut self, options: &Options) -> Result<PathBuf, Error> {
        Ok(self.find_model(options).map_err(model_error)?.path)
    }

    fn find_model(&mut self, options: &Options) -> Result<Located> {
        let Some(model) = self.models.model.clone() else { return choice::default_model(self, options) };
        ensure!(
            model != Path::new(SPEAKER_MODEL),
            message![SPEAKER_MODEL, " is the speaker model, which ", mention("diarize"), " loads"]
        );
        if let Some(name) = model
            .to_str()
            .map(|name| if model.exists() { name } else { hub::full_name(name) })
            .filter(|name| hub::is_name(name))
            && let Some(entry) = Cache::from_env()?.resolve(name)?
        {
            return self.fetch(&entry);
        }
        ensure!(
            model.exists(),
            "{}: no such model file or folder; {}",
            shown(&model),
            choice::advice_for_missing(&model)
        );
        Ok(Located { path: model, entry: None })
    }

    fn find_vad(&mut self, model: &Located) -> Result<Option<Located>> {
        let entry = catalogue_entry(VAD_MODEL);
        let found = match (self.models.vad_model, &model.entry) {
            (VadModel::Energy, _) => return Ok(None),
            (_, Some(_)) => self.fetch(entry),
            (_, None) => find_offline(entry, &model.path),
        };
        match found {
            Err(cause) if self.models.vad_model == VadModel::Auto => {
                self.warn(format!("finding speech by its energy, which noise can fool: {}", first_line(&cause)));
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    fn find_speaker_model(&mut self, config: &Config, options: &Options, model: &Located) -> Result<Option<Located>> {
        let entry = catalogue_entry(SPEAKER_MODEL);
        match config.speaker_model.as_deref().or(options.diarize.then_some(Path::new(SPEAKER_MODEL))) {
            None => Ok(None),
            Some(name) if name == Path::new(SPEAKER_MODEL) => {
                let beside = find_offline(entry, &model.path).ok().filter(|_| model.entry.is_none());
                beside.map_or_else(|| self.fetch(entry), Ok).map(Some)
            }
            Some(path) => {
                ensure!(path.exists(), "{}: no such speaker model; give a file, or {SPEAKER_MODEL}", shown(path));
                Ok(Some(Located { path: path.to_owned(), entry: None }))
            }
        }
    }

    fn fetch(&mut self, entry: &Entry) -> Result<Located> {
        let path = Cache::from_env()?
            .fetch(entry, self.models.hub, &mut |done, total| (self.on_download)(entry, done, total))?;
        Ok(Located { path, entry: Some(entry.clone()) })
    }

    fn warn(&self, text: String) {
        (self.on_event)(Event::Warning(text.into()));
    }
}

impl From<Models> for Opener {
    fn from(models: Models) -> Self {
        Self { models, on_event: Arc::new(|_| {}), on_download: Box::new(|_, _, _| {}) }
    }
}

impl Default for Opener {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Opener {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Opener").field("model", &self.models.model).finish_non_exhaustive()
    }
}

/// A model on disk.
struct Located {
    path: PathBuf,
    /// `None` unless it lies in the cache.
    entry: Option<Entry>,
}

fn catalogue_entry(name: &str) -> &'static Entry {
    hub::find(name).expect("the name is in the catalogue")
}

/// A cached model's quick form, if its family has one. Without it, as in a read-only cache, the folder serves as well.
fn converted(model: &Located) -> Option<PathBuf> {
    let (entry, cache) = (model.entry.as_ref()?, Cache::from_env().ok()?);
    let make = || cache.converted(entry, Model::converter(&model.path)?).ok();
    make().filter(|path| Model::is_intact(path)).or_else(|| {
        cache.discard_converted(entry);
        make().filter(|path| Model::is_intact(path))
    })
}

/// A [`FetchError`]'s cause, without the lines that say how to download by hand.
fn first_line(cause: &anyhow::Error) -> String {
    cause.to_string().lines().next().unwrap_or_default().to_owned()
}

fn find_offline(entry: &Entry, model: &Path) -> Result<Located> {
    let beside = Cache::at(model.parent().unwrap_or(model)).path(entry);
    if beside.is_file() {
        return Ok(Located { path: beside, entry: None });
    }
    let cache = Cache::from_env().ok().filter(|cache| cache.contains(entry)).with_context(|| {
        format!(
            "there is no {}, nor a copy in the cache; `sensevox models pull {}` gets one",
            shown(&beside),
            entry.name()
        )
    })?;
    Ok(Located { path: cache.path(entry), entry: Some(entry.clone()) })
}

/// A [`FetchError`]'s message holds its cause and ends with a path, so its source must not be appended.
fn model_error(cause: anyhow::Error) -> Error {
    match cause.downcast_ref::<FetchError>() {
        Some(failure) => Error::new(ErrorKind::Model, failure.to_string()),
        None => Error::caused_by(ErrorKind::Model, cause),
    }
}

/// The cache trusts a file's size, so its hash is worth reading only once loading has failed.
fn with_repair_advice(error: Error, cached: &[Entry]) -> Error {
    let is_damaged = |entry: &&Entry| Cache::from_env().is_ok_and(|cache| !cache.damaged(entry).is_empty());
    match cached.iter().filter(|_| error.kind() == ErrorKind::Model).find(is_damaged) {
        Some(entry) => {
            let advice = format!("the cached copy is damaged; `sensevox models pull {}` repairs it", entry.name());
            error.with_advice(advice)
        }
        None => error,
    }
}

/// A line break in a path must not start a new line of a log.
fn shown(path: &Path) -> String {
    path.to_string_lossy().replace('\n', "\\n")
}
