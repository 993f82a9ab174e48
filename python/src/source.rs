//! Audio as `_audio.py` hands it over.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use sensevox::Input;

use crate::job::Link;

/// An input before its job starts. It is used once, so that a long one is not copied again.
#[pyclass(frozen, module = "sensevox._native")]
pub struct Source(Mutex<Option<Audio>>);

pub enum Audio {
    Path(PathBuf),
    Bytes(Arc<[u8]>),
    Samples(Vec<f32>, u32),
    /// Comes through [`Link::reader`].
    Fed,
}

#[pymethods]
impl Source {
    #[staticmethod]
    fn path(path: PathBuf) -> Self {
        Audio::Path(path).into()
    }

    #[staticmethod]
    fn media(py: Python, content: &[u8]) -> Self {
        py.detach(|| Audio::Bytes(content.into())).into()
    }

    #[staticmethod]
    fn samples(py: Python, f32le: &[u8], sample_rate: u32) -> Self {
        Audio::Samples(py.detach(|| floats(f32le)), sample_rate).into()
    }

    #[staticmethod]
    fn fed() -> Self {
        Audio::Fed.into()
    }
}

impl Source {
    pub fn take(&self) -> Audio {
        self.0.lock().unwrap().take().expect("each call makes its own source")
    }
}

impl From<Audio> for Source {
    fn from(audio: Audio) -> Self {
        Self(Some(audio).into())
    }
}

impl Audio {
    pub fn into_input(self, link: &Link) -> Input {
        match self {
            Self::Path(path) => Input::path(path),
            Self::Bytes(bytes) => Input::bytes(bytes),
            Self::Samples(samples, rate) => Input::samples(samples, rate),
            Self::Fed => Input::reader(link.reader()),
        }
    }
}

pub fn floats(f32le: &[u8]) -> Vec<f32> {
    f32le.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}
