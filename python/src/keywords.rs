//! Turns keyword arguments into the library's settings. `_keywords.py` documents them.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use sensevox::hub::Hub;
use sensevox::output::Style;
use sensevox::{Backend, ChineseScript, Config, Kernels, Options, RawFormat, VadModel};

use crate::errors::exception;
use crate::model::Voice;

const MOST_THREADS: usize = 1024;

/// One keyword argument, whose errors name it.
struct Keyword<'py> {
    name: String,
    value: Bound<'py, PyAny>,
}

/// Those whose value is `None` count as left out.
fn given<'py>(keywords: &Bound<'py, PyDict>) -> impl Iterator<Item = Keyword<'py>> + use<'py> {
    let set = keywords.iter().filter(|(_, value)| !value.is_none());
    set.map(|(name, value)| Keyword { name: name.to_string(), value })
}

impl<'py> Keyword<'py> {
    fn get<T: FromPyObjectOwned<'py>>(&self, wanted: &str) -> PyResult<T> {
        self.value.extract::<T>().map_err(|cause| {
            match cause.into().is_instance_of::<PyOverflowError>(self.value.py()) {
                true => PyValueError::new_err(self.complaint(wanted)),
                false => PyTypeError::new_err(self.complaint(wanted)),
            }
        })
    }

    fn get_if<T: FromPyObjectOwned<'py>>(&self, wanted: &str, is_valid: impl Fn(&T) -> bool) -> PyResult<T> {
        Some(self.get(wanted)?).filter(is_valid).ok_or_else(|| PyValueError::new_err(self.complaint(wanted)))
    }

    fn flag(&self) -> PyResult<bool> {
        self.get("True or False")
    }

    fn count(&self) -> PyResult<usize> {
        self.get_if("a whole number of at least 1", |&count| count > 0)
    }

    fn positive(&self) -> PyResult<f64> {
        self.get_if("a number above 0", |number: &f64| *number > 0.0 && number.is_finite())
    }

    fn one_or_more<T: FromPyObjectOwned<'py>>(&self, wanted: &str) -> PyResult<Vec<T>> {
        self.value.extract::<T>().map(|one| vec![one]).or_else(|_| self.get(wanted))
    }

    fn choice<T: Clone>(&self, choices: &[(&str, T)]) -> PyResult<T> {
        let wanted = Vec::from_iter(choices.iter().map(|(name, _)| format!("'{name}'"))).join(" or ");
        let chosen: String = self.get(&wanted)?;
        let found = choices.iter().find(|(name, _)| *name == chosen).map(|(_, choice)| choice.clone());
        found.ok_or_else(|| PyValueError::new_err(self.complaint(&wanted)))
    }

    fn complaint(&self, wanted: &str) -> String {
        let shown = self.value.repr().map(|text| text.to_string()).unwrap_or_default();
        format!("`{}` must be {wanted}, not {shown:.80}", self.name)
    }

    fn unknown(&self) -> PyErr {
        PyTypeError::new_err(format!("unexpected keyword argument '{}'", self.name))
    }
}

/// What is chosen once, as a model loads.
#[derive(Clone, Default)]
pub struct Setup {
    pub config: Config,
    pub hub: Hub,
    pub vad: VadModel,
    pub keeps_silence: bool,
}

pub fn setup(keywords: &Bound<PyDict>) -> PyResult<Setup> {
    let mut setup = Setup::default();
    let config = &mut setup.config;
    for keyword in given(keywords) {
        match keyword.name.as_str() {
            "backend" => {
                config.backend =
                    keyword.choice(&[("auto", Backend::Auto), ("cpu", Backend::Cpu), ("vulkan", Backend::Vulkan)])?;
            }
            "device" => {
                config.devices = keyword.one_or_more("a GPU's index or a list of them (`backend` takes names)")?;
            }
            "threads" => {
                let count = keyword.get_if("from 1 to 1024", |count| (1..=MOST_THREADS).contains(count))?;
                config.threads = NonZeroUsize::new(count);
            }
            "quantize" => {
                config.quantize = keyword.choice(&[("q8", true), ("none", false)])?;
                config.keep_precision = !config.quantize;
            }
            "kernels" => {
                let tiers = [Kernels::Portable, Kernels::Dot, Kernels::Coopmat].map(Some);
                config.kernels = keyword.choice(&[
                    ("auto", None),
                    ("portable", tiers[0]),
                    ("dot", tiers[1]),
                    ("coopmat", tiers[2]),
                ])?;
            }
            "cpu_kernels" => {
                let sets = Vec::from_iter(sensevox::cpu_kernels().into_iter().map(|set| (set, set.to_owned())));
                config.cpu_kernels = Some(keyword.choice(&sets)?);
            }
            "hub" => {
                setup.hub = keyword.choice(&[("huggingface", Hub::HuggingFace), ("modelscope", Hub::ModelScope)])?
            }
            "speaker_model" => config.speaker_model = Some(keyword.get("a name or a path")?),
            "vad" => match keyword.value.extract::<&str>() {
                Ok("auto") => {}
                Ok("fsmn" | "fsmn-vad") => setup.vad = VadModel::Fsmn,
                Ok(name @ ("energy" | "none")) => (setup.vad, setup.keeps_silence) = (VadModel::Energy, name == "none"),
                _ => {
                    let file =
                        keyword.get_if("'auto', 'fsmn', 'energy', 'none' or a file", |path: &PathBuf| path.exists());
                    config.vad_model = Some(std::path::absolute(file?)?);
                }
            },
            _ => return Err(keyword.unknown()),
        }
    }
    if config.backend == Backend::Cpu && (!config.devices.is_empty() || config.kernels.is_some()) {
        let advice = "`device` and `kernels` are for a GPU; leave them out, or leave out `backend=\"cpu\"`";
        return Err(PyValueError::new_err(advice));
    }
    Ok(setup)
}

/// What to take from an input.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub start: f64,
    pub end: Option<f64>,
    pub track: Option<usize>,
    pub split_channels: bool,
    pub raw_format: Option<RawFormat>,
}

/// What may differ from call to call.
#[derive(Clone)]
pub struct Request {
    pub options: Options,
    pub reading: Reading,
}

pub fn request(keywords: &Bound<PyDict>) -> PyResult<Request> {
    let (mut options, mut reading, mut diarize) = (Options::default(), Reading::default(), None);
    for keyword in given(keywords) {
        match keyword.name.as_str() {
            "language" => {
                let lists: Vec<String> = keyword.one_or_more("a language's code or a list of them")?;
                options.languages = lists.iter().flat_map(|list| list.split(',')).map(str::to_owned).collect();
            }
            "translate" => options.translate = keyword.flag()?,
            "prompt" => options.prompt = keyword.get("a string")?,
            "beam_size" => options.beam_size = keyword.count()?,
            "chinese" => {
                let scripts = [("simplified", ChineseScript::Simplified), ("traditional", ChineseScript::Traditional)];
                options.chinese = Some(keyword.choice(&scripts)?);
            }
            "hotwords" => options.hotwords = keyword.one_or_more("a phrase or a list of phrases")?,
            "replace" => {
                for (wrong, right) in keyword.get::<BTreeMap<String, String>>("a dict from wrong to right phrases")? {
                    let refusal =
                        |cause| PyValueError::new_err(format!("`replace` cannot take '{wrong} => {right}': {cause}"));
                    options.replacements.add(&wrong, &right).map_err(refusal)?;
                }
            }
            "itn" => options.itn = keyword.flag()?,
            "cmvn" => options.cmvn = keyword.flag()?,
            "keep_tags" => options.keep_tags = keyword.flag()?,
            "ids" => options.ids = keyword.flag()?,
            "vad_maxseg" => options.max_segment_ms = keyword.get("a whole number of milliseconds")?,
            "vad_silence" => options.silence_ms = keyword.get("a whole number of milliseconds")?,
            "diarize" => diarize = Some(keyword.flag()?),
            "speakers" => {
                let wanted = "a number of at least 1, or a range such as (2, 5)";
                let (&[fewest @ most] | &[fewest, most]) = &keyword.one_or_more(wanted)?[..] else {
                    return Err(PyValueError::new_err(keyword.complaint(wanted)));
                };
                // The library would say so only after the speaker model's download.
                if fewest == 0 || fewest > most {
                    return Err(PyValueError::new_err(keyword.complaint(wanted)));
                }
                (options.diarize, options.speakers) = (true, fewest..=most);
            }
            "voices" => {
                let voices: Vec<Bound<Voice>> = keyword.one_or_more("a list of what `Model.voice` returns")?;
                options.voices = voices.iter().map(|voice| voice.get().0.clone()).collect();
                options.diarize |= !voices.is_empty();
            }
            "start" => reading.start = keyword.get_if("0 seconds or more", |&start: &f64| start >= 0.0)?,
            "end" => reading.end = Some(keyword.positive()?),
            "track" => reading.track = Some(keyword.get("a whole number from 0")?),
            "split_channels" => reading.split_channels = keyword.flag()?,
            "raw_format" => reading.raw_format = Some(keyword.get::<String>("a string")?.parse().map_err(exception)?),
            _ => return Err(keyword.unknown()),
        }
    }
    options.diarize = diarize.unwrap_or(options.diarize);
    if reading.end.is_some_and(|end| end <= reading.start) {
        return Err(PyValueError::new_err("`end` must come after `start`"));
    }
    Ok(Request { options, reading })
}

pub fn style(keywords: &Bound<PyDict>) -> PyResult<Style> {
    let mut style = Style::default();
    for keyword in given(keywords) {
        match keyword.name.as_str() {
            "max_line_width" => style.max_line_width = keyword.count()?,
            "max_lines" => style.max_lines = keyword.count()?,
            "max_cue_seconds" => style.max_cue_seconds = keyword.positive()?,
            "max_cps" => style.max_cps = Some(keyword.positive()?),
            "highlight_words" => style.highlight_words = keyword.flag()?,
            "recording" => style.recording = Some(keyword.get("a string")?),
            _ => return Err(keyword.unknown()),
        }
    }
    Ok(style)
}
