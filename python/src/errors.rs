//! The library's errors and messages as Python's users see them.

use pyo3::PyErr;
use pyo3::exceptions::PyValueError;
use sensevox::settings::{Setting, Shape};
use sensevox::{Error, ErrorKind, Mention};

pyo3::import_exception!(sensevox, AudioError);
pyo3::import_exception!(sensevox, BackendError);
pyo3::import_exception!(sensevox, ModelError);

pub fn as_keyword(Mention { field, value, .. }: &Mention) -> String {
    let Some(setting) = Setting::of_field(field) else { return format!("the command's `--{field}`") };
    // Arrays have a rate too, so one keyword serves both.
    let name = if *field == "raw" { "sample_rate" } else { setting.name };
    match (value, &setting.shape) {
        (None, _) => format!("`{name}`"),
        (Some(value), Shape::Switch) => format!("`{name}={}`", if value == "true" { "True" } else { "False" }),
        (Some(value), Shape::Choice(_)) => format!("`{name}=\"{value}\"`"),
        (Some(value), _) => format!("`{name}={value}`"),
    }
}

pub fn exception(error: Error) -> PyErr {
    let message = error.message().worded(as_keyword);
    match error.kind() {
        ErrorKind::Usage => PyValueError::new_err(message),
        ErrorKind::Input | ErrorKind::Limit => AudioError::new_err(message),
        ErrorKind::Model => ModelError::new_err(message),
        _ => BackendError::new_err(message),
    }
}
