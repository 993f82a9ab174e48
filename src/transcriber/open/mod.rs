//! Opens a model by its name or path: finds or downloads it and the VAD and speaker models, and starts a transcriber.

mod fetcher;
mod unnamed;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};

use super::loaded::Observer;
use super::pipeline::Pipeline;
use crate::error::{mention, message};
use crate::hub::{self, Cache, DEFAULT_SPEAKER_MODEL as SPEAKER_MODEL, Entry, Hub};
use crate::model::pyannote::is_pyannote;
use crate::pool::Pool;
use crate::settings::Models;
use crate::{Config, Error, Event, Options, Transcriber, VadModel};
use fetcher::{DownloadObserver, Fetcher, Located, first_line, model_error, with_repair_advice};
use unnamed::{FirstChoice, first_choice};

const VAD_MODEL: &str = "fsmn-vad";
const SEGMENTATION_MODEL: &str = "pyannote";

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
    on_event: Observer,
    on_download: Arc<Mutex<DownloadObserver>>,
}

impl Opener {
    /// For FSMN-VAD and the model that suits each input's language, from Hugging Face. So a model may also be
    /// downloaded later, when an input first calls for it.
    pub fn new() -> Self {
        Models::default().into()
    }

    /// Opens this model: a name from the [catalogue](hub::catalogue), `hf:OWNER/NAME` for a repository on Hugging Face,
    /// or a path. `tiny`, `base`, `small` and `turbo` are Whisper's, unless a file has that name.
    ///
    /// With a path, a VAD is looked for beside the model and in the cache, and nothing is downloaded but the
    /// speaker models, if they are needed and are in neither place.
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
        self.on_download = Arc::new(Mutex::new(observer));
        self
    }

    /// Fetches the models and [starts](Transcriber::start) a transcriber, which can be used at once.
    ///
    /// # Errors
    ///
    /// When a model cannot be found, downloaded or read, or the options do not suit it.
    pub fn open(self, config: &Config, options: &Options) -> Result<Transcriber, Error> {
        let fetcher = self.fetcher(config);
        let (model, choice) = self.find_model(&fetcher, options)?;
        let mut config = config.clone();
        let mut cached = Vec::from_iter(model.entry.clone());
        if config.vad_model.is_none()
            && let Some(vad) = self.find_vad(&fetcher, &model).map_err(model_error)?
        {
            config.vad_model = Some(vad.path);
            cached.extend(vad.entry);
        }
        if let Some(speakers) = find_speaker_model(&fetcher, &config, options, &model).map_err(model_error)? {
            let vad = config.vad_model.clone().filter(|path| is_pyannote(path));
            config.segmentation_model = config.segmentation_model.or(vad);
            if config.segmentation_model.is_none()
                && let Some(segmentation) = self.find_segmentation_model(&fetcher, &model, &speakers)
            {
                config.segmentation_model = Some(segmentation.path);
                cached.extend(segmentation.entry);
            }
            config.speaker_model = Some(speakers.path);
            cached.extend(speakers.entry);
        }
        let (path, shared) =
            (fetcher.file_to_load(&model), (self.on_event, Arc::new(Pool::new(config.thread_count()))));
        let shelf = choice.map(|choice| choice.into_shelf(fetcher, &config, shared.clone()));
        Pipeline::start(&path, &config, shared, shelf)
            .and_then(|pipeline| Transcriber::new(pipeline, options))
            .map_err(|error| with_repair_advice(error, &cached))
    }

    /// The path of the model that [`open`](Self::open) would load first with these options, downloaded if need be.
    ///
    /// # Errors
    ///
    /// When the model cannot be found or downloaded.
    pub fn locate(self, options: &Options) -> Result<PathBuf, Error> {
        self.locate_for(&Config::default(), options)
    }

    /// As [`locate`](Self::locate), with the files that this [`Config::quantize`] needs.
    ///
    /// # Errors
    ///
    /// When the model cannot be found or downloaded.
    pub fn locate_for(self, config: &Config, options: &Options) -> Result<PathBuf, Error> {
        Ok(self.find_model(&self.fetcher(config), options)?.0.path)
    }

    fn fetcher(&self, config: &Config) -> Fetcher {
        Fetcher { hub: self.models.hub, quantization: config.quantize, observer: self.on_download.clone() }
    }

    fn find_model(&self, fetcher: &Fetcher, options: &Options) -> Result<(Located, Option<FirstChoice>), Error> {
        match &self.models.model {
            Some(model) => Ok((find_named(fetcher, model).map_err(model_error)?, None)),
            None => first_choice(fetcher, options, &self.on_event).map(|(model, choice)| (model, Some(choice))),
        }
    }

    fn find_vad(&self, fetcher: &Fetcher, model: &Located) -> Result<Option<Located>> {
        let find = |name| match model.entry {
            Some(_) => fetcher.fetch(catalogue_entry(name)),
            None => find_offline(catalogue_entry(name), &model.path),
        };
        match self.models.vad_model {
            VadModel::Energy => Ok(None),
            VadModel::Fsmn => find(VAD_MODEL).map(Some),
            VadModel::Pyannote => find(SEGMENTATION_MODEL).map(Some),
            VadModel::Auto => Ok(find(VAD_MODEL).map(Some).unwrap_or_else(|cause| {
                let (second, cause) = (find(SEGMENTATION_MODEL).ok(), first_line(&cause));
                match second {
                    Some(_) => (self.on_event)(Event::Note(format!("finding speech with pyannote: {cause}").into())),
                    None => self.warn(format!("finding speech by its energy, which noise can fool: {cause}")),
                }
                second
            })),
        }
    }

    /// Speakers can be labelled without it. It is downloaded only if the speaker model could have been.
    fn find_segmentation_model(&self, fetcher: &Fetcher, model: &Located, speakers: &Located) -> Option<Located> {
        let entry = catalogue_entry(SEGMENTATION_MODEL);
        let found = match (&model.entry, &speakers.entry) {
            (None, None) => find_offline(entry, &model.path).or_else(|_| find_offline(entry, &speakers.path)),
            _ => fetcher.fetch(entry),
        };
        let warn =
            |cause: &_| self.warn(format!("people who talk at once will not be told apart: {}", first_line(cause)));
        found.inspect_err(warn).ok()
    }

    fn warn(&self, text: String) {
        (self.on_event)(Event::Warning(text.into()));
    }
}

impl From<Models> for Opener {
    fn from(models: Models) -> Self {
        Self { models, on_event: Arc::new(|_| {}), on_download: Arc::new(Mutex::new(|_: &Entry, _, _| {})) }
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

fn catalogue_entry(name: &str) -> &'static Entry {
    hub::find(name).expect("the name is in the catalogue")
}

fn find_named(fetcher: &Fetcher, model: &Path) -> Result<Located> {
    ensure!(
        model != Path::new(SPEAKER_MODEL),
        message![SPEAKER_MODEL, " is the speaker model, which ", mention("diarize"), " loads"]
    );
    ensure!(
        model != Path::new(SEGMENTATION_MODEL),
        message![SEGMENTATION_MODEL, " finds speech, so give it as ", mention("vad")]
    );
    if let Some(name) = model
        .to_str()
        .map(|name| if model.exists() { name } else { hub::full_name(name) })
        .filter(|name| hub::is_name(name))
        && let Some(entry) = Cache::from_env()?.resolve(name)?
    {
        return fetcher.fetch(&entry);
    }
    ensure!(model.exists(), "{}: no such model file or folder; {}", shown(model), advice_for_missing(model));
    Ok(Located { path: model.to_owned(), entry: None })
}

/// What to try in place of a model that does not exist. Whisper's users type `medium`, and whisper.cpp's
/// `models/ggml-base.bin`.
fn advice_for_missing(model: &Path) -> String {
    let name = model.file_name().unwrap_or_default().to_string_lossy();
    let size = name.trim_start_matches("ggml-").trim_start_matches("whisper-").trim_end_matches(".bin");
    let ours = match size {
        "tiny" | "base" | "small" | "turbo" => format!("whisper-{size}"),
        "large-v3-turbo" => "whisper-turbo".into(),
        "large" => "hf:openai/whisper-large-v3".into(),
        "tiny.en" | "base.en" | "small.en" | "medium.en" | "medium" | "large-v2" | "large-v3" => {
            format!("hf:openai/whisper-{size}")
        }
        _ => return "`sensevox models` lists the names".into(),
    };
    format!("that one is named {ours}")
}

fn find_speaker_model(
    fetcher: &Fetcher,
    config: &Config,
    options: &Options,
    model: &Located,
) -> Result<Option<Located>> {
    let entry = catalogue_entry(SPEAKER_MODEL);
    match config.speaker_model.as_deref().or(options.diarize.then_some(Path::new(SPEAKER_MODEL))) {
        None => Ok(None),
        Some(name) if name == Path::new(SPEAKER_MODEL) => {
            let beside = find_offline(entry, &model.path).ok().filter(|_| model.entry.is_none());
            beside.map_or_else(|| fetcher.fetch(entry), Ok).map(Some)
        }
        Some(path) => {
            ensure!(path.exists(), "{}: no such speaker model; give a file, or {SPEAKER_MODEL}", shown(path));
            Ok(Some(Located { path: path.to_owned(), entry: None }))
        }
    }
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

/// A line break in a path must not start a new line of a log.
fn shown(path: &Path) -> String {
    path.to_string_lossy().replace('\n', "\\n")
}
