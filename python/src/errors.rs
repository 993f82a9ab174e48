//! The library's errors and messages as Python's users see them.

use std::fmt::Display;

use pyo3::PyErr;
use pyo3::exceptions::PyValueError;
use sensevox::{Error, ErrorKind};

pyo3::import_exception!(sensevox, AudioError);
pyo3::import_exception!(sensevox, BackendError);
pyo3::import_exception!(sensevox, ModelError);

/// The library names its own settings, and users know them by these keywords. The rest only lose their type's name.
const KEYWORDS: [(&str, &str); 18] = [
    ("`Backend::Cpu`", "`backend=\"cpu\"`"),
    ("`Backend::Vulkan`", "`backend=\"vulkan\"`"),
    ("`Kernels::Coopmat`", "`kernels=\"coopmat\"`"),
    ("`Kernels::Dot`", "`kernels=\"dot\"`"),
    ("`Kernels::Portable`", "`kernels=\"portable\"`"),
    ("a `Config::serial` run", "the command `sensevox --serial`"),
    ("`Config::vad_model`", "`vad`"),
    ("`Options::max_segment_ms`", "`vad_maxseg`"),
    ("`Options::cmvn = false`", "`cmvn=False`"),
    ("`Options::languages`", "`language`"),
    ("set `Input::raw`", "give `sample_rate` and `raw_format`"),
    ("`Input::raw`", "`sample_rate`"),
    ("goes after the model's path", "is the first argument of `load`"),
    ("goes after `", "is given as `"),
    ("`Config::devices`", "`device`"),
    ("`Config::", "`"),
    ("`Options::", "`"),
    ("`Input::", "`"),
];

/// The message with a keyword in place of each setting's name.
pub fn with_keywords(message: impl Display) -> String {
    KEYWORDS.iter().fold(message.to_string(), |message, (setting, keyword)| message.replace(setting, keyword))
}

pub fn exception(error: Error) -> PyErr {
    let message = with_keywords(&error);
    match error.kind() {
        ErrorKind::Usage => PyValueError::new_err(message),
        ErrorKind::Input | ErrorKind::Limit => AudioError::new_err(message),
        ErrorKind::Model => ModelError::new_err(message),
        _ => BackendError::new_err(message),
    }
}
