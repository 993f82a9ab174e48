//! The error of the public API.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Why loading or transcribing failed. The message gives the cause, and does not name the input.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// Where an [`Error`] lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting is wrong, such as a language that the model does not know.
    Usage,
    /// The audio cannot be read.
    Input,
    /// A model is missing, damaged or of another kind.
    Model,
    /// The device cannot be used, or could not compute a segment.
    Backend,
    /// The caller's callback asked to stop.
    Cancelled,
    /// The audio is longer than the caller allows.
    Limit,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self { kind, message: format!("{cause:#}") }
    }

    /// Where the error lies.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

pub(crate) trait OfKind<T> {
    fn of_kind(self, kind: ErrorKind) -> Result<T, Error>;
}

impl<T, E: fmt::Display> OfKind<T> for Result<T, E> {
    fn of_kind(self, kind: ErrorKind) -> Result<T, Error> {
        self.map_err(|cause| Error::new(kind, cause))
    }
}

#[derive(Debug)]
pub(super) struct Panicked;

impl fmt::Display for Panicked {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("sensevox hit a bug of its own; please report it, with the output of a --serial run")
    }
}

impl std::error::Error for Panicked {}

/// Turns a panic into an error, so that it costs one piece of work and leaves nobody waiting.
pub(crate) fn guarded<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Panicked.into()))
}
