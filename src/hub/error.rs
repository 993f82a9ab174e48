//! Why a model could not be had, and what the user can do about it.

use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, io};

use ureq::http::{StatusCode, Uri};

/// A model could not be fetched. The message gives the cause, the URLs and where the files belong.
#[derive(Debug)]
pub struct FetchError {
    pub(super) model: String,
    pub(super) cause: Box<Cause>,
    /// The URL and the place of each file that is still needed, the one that failed first.
    pub(super) wanted: Vec<(String, PathBuf)>,
}

impl FetchError {
    /// Whether the hub answered that it will not give the file: HTTP 401, 403 or 404.
    pub fn is_refusal(&self) -> bool {
        matches!(self.cause.root(), Cause::Status { code: 401 | 403 | 404, .. })
    }

    /// Whether another model might well be had. A hub that cannot be reached has none to give.
    pub(crate) fn is_about_one_model(&self) -> bool {
        self.is_refusal() || matches!(self.cause.root(), Cause::NotOnModelScope)
    }
}

impl fmt::Display for FetchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot fetch the model {}: {}", self.model, self.cause)?;
        if self.is_refusal() && self.model.starts_with(super::REPOSITORY_PREFIX) {
            f.write_str("; check the name, and set HF_TOKEN if the repository is private or gated")?;
        }
        for (url, path) in &self.wanted {
            write!(f, "\n  download {}\n  and save it as {}", without_credentials(url), path.display())?;
        }
        Ok(())
    }
}

impl std::error::Error for FetchError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self.cause.root() {
            Cause::Disk(error) | Cause::Broken(error) => Some(error),
            Cause::NoReply { error, .. } => Some(error),
            _ => None,
        }
    }
}

/// Errors end up in bug reports, and a private mirror's URL may hold a password.
fn without_credentials(url: &str) -> String {
    let uri = url.parse::<Uri>().unwrap_or_default();
    match uri.authority().and_then(|authority| authority.as_str().rsplit_once('@')) {
        Some((credentials, _)) => url.replacen(&format!("{credentials}@"), "", 1),
        None => url.to_owned(),
    }
}

#[derive(Debug)]
pub(super) enum Cause {
    NotOnModelScope,
    /// Why a repository gives no model.
    Unusable(String),
    /// A failure at the host that the hub redirected to.
    Redirected {
        host: String,
        cause: Box<Cause>,
    },
    /// Something else lies where the file belongs.
    Occupied {
        path: PathBuf,
        expected: u64,
    },
    Disk(io::Error),
    NoReply {
        error: ureq::Error,
        proxy: Option<String>,
    },
    Status {
        code: u16,
        retry_after: Option<Duration>,
    },
    WebPage,
    WrongRange,
    WrongSize {
        sent: u64,
        expected: u64,
    },
    TooLong {
        expected: u64,
    },
    WrongHash {
        found: String,
        expected: String,
    },
    Broken(io::Error),
}

impl Cause {
    /// Names the host that a redirect led to, unless the fault is this machine's.
    pub fn at(self, other_host: Option<String>) -> Self {
        match other_host {
            Some(host) if !matches!(self, Self::Disk(_)) => Self::Redirected { host, cause: Box::new(self) },
            _ => self,
        }
    }

    fn root(&self) -> &Self {
        if let Self::Redirected { cause, .. } = self { cause } else { self }
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        Self::Disk(error)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotOnModelScope => f.write_str("it is on Hugging Face but not on ModelScope"),
            Self::Unusable(reason) => f.write_str(reason),
            Self::Redirected { host, cause } => write!(f, "the hub redirected to {host}, where {cause}"),
            Self::Occupied { path, expected } => {
                write!(f, "{} exists but is not a file of {expected} bytes; move or remove it", path.display())
            }
            Self::Disk(error) => write!(f, "the cache cannot be written: {error}"),
            Self::NoReply { error, proxy: None } => write!(f, "the request failed ({error})"),
            Self::NoReply { error, proxy: Some(proxy) } => {
                write!(f, "the request through the proxy {proxy} failed ({error})")
            }
            Self::Status { code, retry_after } => {
                let reason = StatusCode::from_u16(*code).ok().and_then(|code| code.canonical_reason());
                write!(f, "the server answered {}", format!("{code} {}", reason.unwrap_or_default()).trim_end())?;
                retry_after.map_or(Ok(()), |wait| write!(f, "; try again in {} s", wait.as_secs()))
            }
            Self::WebPage => f.write_str("the server sent a web page, not the file; the network may want a sign-in"),
            Self::WrongRange => f.write_str("the server sent the wrong part of the file"),
            Self::WrongSize { sent, expected } => write!(f, "the server's file has {sent} bytes, not {expected}"),
            Self::TooLong { expected } => write!(f, "the server sent more than the file's {expected} bytes"),
            Self::WrongHash { found, expected } => write!(f, "the download's SHA-256 is {found}, not {expected}"),
            Self::Broken(error) => write!(f, "the download broke off ({error}); the next try resumes it"),
        }
    }
}
