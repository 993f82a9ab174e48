//! The library's settings as keyword arguments, and the few keywords that take Python's own objects.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use sensevox::settings::{Group, Overrides, Setting, Settings, Shape};

use crate::errors::exception;
use crate::model::Voice;

/// The defaults with these keywords, which must belong to the groups. Those whose value is `None` count as left out.
pub fn apply(keywords: &Bound<PyDict>, groups: &[Group], defaults: &Settings) -> PyResult<Settings> {
    let (mut settings, mut overrides) = (defaults.clone(), Overrides::default());
    for (name, value) in keywords.iter().filter(|(_, value)| !value.is_none()) {
        let name = name.to_string();
        let wrong_type = |wanted: &str| {
            let shown = value.repr().map(|text| text.to_string()).unwrap_or_default();
            PyTypeError::new_err(format!("`{name}` must be {wanted}, not {shown:.80}"))
        };
        match (name.as_str(), Setting::named(&name, groups).filter(|setting| setting.field != "raw")) {
            (_, Some(setting)) => {
                let wanted = if setting.shape == Shape::Switch { "True or False" } else { &setting.accepts };
                let texts = as_texts(&value, &setting.shape).ok_or_else(|| wrong_type(wanted))?;
                overrides.set(setting, texts).map_err(exception)?;
            }
            ("replace", _) if groups.contains(&Group::Recognition) => {
                let rules = value.extract::<BTreeMap<String, String>>();
                for (wrong, right) in rules.map_err(|_| wrong_type("a dict from wrong to right phrases"))? {
                    let refusal =
                        |cause| PyValueError::new_err(format!("`replace` cannot take '{wrong} => {right}': {cause}"));
                    settings.options.replacements.add(&wrong, &right).map_err(refusal)?;
                }
            }
            ("voices", _) if groups.contains(&Group::Speakers) => {
                let voices = one_or_more::<Bound<Voice>>(&value);
                let voices = voices.ok_or_else(|| wrong_type("a list of what `Model.voice` returns"))?;
                settings.options.voices = voices.iter().map(|voice| voice.get().0.clone()).collect();
                settings.options.diarize |= !voices.is_empty();
            }
            ("recording", _) if groups.contains(&Group::Subtitles) => {
                settings.style.recording = Some(value.extract().map_err(|_| wrong_type("a string"))?);
            }
            _ => return Err(PyTypeError::new_err(format!("unexpected keyword argument '{name}'"))),
        }
    }
    overrides.apply(&settings).map_err(exception)
}

/// `None` if the value is of another type. Its range is the library's to check.
fn as_texts(value: &Bound<PyAny>, shape: &Shape) -> Option<Vec<OsString>> {
    fn texts<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<OsString> {
        items.into_iter().map(|item| item.to_string().into()).collect()
    }
    Some(match shape {
        Shape::Switch => texts([value.extract::<bool>().ok()?]),
        Shape::Integer => texts([value.extract::<i64>().ok()?]),
        Shape::Number | Shape::Time => texts([value.extract::<f64>().ok()?]),
        Shape::Range | Shape::Integers => texts(one_or_more::<i64>(value)?),
        Shape::Text | Shape::Choice(_) => texts([value.extract::<String>().ok()?]),
        Shape::Texts => texts(one_or_more::<String>(value)?),
        Shape::Path => vec![value.extract::<PathBuf>().ok()?.into()],
    })
}

fn one_or_more<'py, T: FromPyObjectOwned<'py>>(value: &Bound<'py, PyAny>) -> Option<Vec<T>> {
    value.extract::<T>().ok().map(|one| vec![one]).or_else(|| value.extract().ok())
}
