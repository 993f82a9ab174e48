//! The error of the public API.

mod message;

use std::fmt;
use std::panic::{AssertUnwindSafe, RefUnwindSafe, UnwindSafe, catch_unwind};
use std::sync::Arc;

pub use message::{Mention, Message};
pub(crate) use message::{mention, message};

/// Why loading or transcribing failed. The message gives the whole cause, and does not name the input.
///
/// Its [`source`](std::error::Error::source) is for downcasting, to an [`io::Error`](std::io::Error) for example, and
/// says nothing that the message lacks.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    setting: Option<&'static str>,
    message: Message,
    cause: Option<Arc<anyhow::Error>>,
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
    pub(crate) fn new(kind: ErrorKind, message: impl Into<Message>) -> Self {
        Self { kind, setting: None, message: message.into(), cause: None }
    }

    /// A setting is wrong, or asks for what the model cannot do.
    pub(crate) fn usage(field: &'static str, message: impl Into<Message>) -> Self {
        Self { setting: Some(field), ..Self::new(ErrorKind::Usage, message) }
    }

    /// A wrong setting stays that, wherever it came to light.
    pub(crate) fn caused_by(kind: ErrorKind, cause: anyhow::Error) -> Self {
        match cause.downcast_ref::<Self>() {
            Some(error) if error.setting.is_some() => error.clone(),
            _ => Self { kind, setting: None, message: (&cause).into(), cause: Some(Arc::new(cause)) },
        }
    }

    pub(crate) fn with_advice(self, advice: impl Into<Message>) -> Self {
        Self { message: message![self.message, "; ", advice], ..self }
    }

    /// The field of the setting that is wrong, such as `languages`, if one is.
    pub fn setting(&self) -> Option<&'static str> {
        self.setting
    }

    /// What it displays, for a front end to [word](Message::worded).
    pub fn message(&self) -> &Message {
        &self.message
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

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        let cause = self.cause.as_deref()?;
        Some(cause.source().unwrap_or(cause.as_ref()))
    }
}

// Nothing in an error changes once it is made.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

pub(crate) trait OfKind<T> {
    fn of_kind(self, kind: ErrorKind) -> Result<T, Error>;
}

impl<T, E: Into<anyhow::Error>> OfKind<T> for Result<T, E> {
    fn of_kind(self, kind: ErrorKind) -> Result<T, Error> {
        self.map_err(|cause| Error::caused_by(kind, cause.into()))
    }
}

/// Marks an error as a bug.
#[derive(Debug, thiserror::Error)]
#[error("sensevox hit a bug of its own")]
pub(crate) struct Panicked;

/// Turns a panic into an error, so that it costs one piece of work and leaves nobody waiting.
pub(crate) fn guarded<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    let advice = || message!["please report it, with the output of a run with ", mention("serial")];
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow::Error::from(advice()).context(Panicked)))
}
