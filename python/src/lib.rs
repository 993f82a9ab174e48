//! `sensevox._native`, on which the Python package in `python/sensevox` is built. It uses only the public API.
//!
//! Anything slow is a `job` on a thread of its own, and no thread of ours ever calls into Python. So nothing waits for
//! the interpreter's lock, Ctrl-C always finds Python in control, and the interpreter can shut down at any time.

mod errors;
mod job;
mod keywords;
mod live;
mod model;
mod output;
mod source;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        job::Job,
        live::Session,
        model::{Engine, Recognizer, Voice, devices, open},
        output::render,
        source::Source,
    };

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}
