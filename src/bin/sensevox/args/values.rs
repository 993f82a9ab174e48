//! Parsers for the values of the command line's own flags, whose errors say what to give.

use std::path::PathBuf;

#[cfg(feature = "serve")]
use axum::http::{HeaderValue, Uri};
use encoding_rs::Encoding;

pub fn count(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&count| count > 0).ok_or("give a whole number of at least 1")
}

pub fn voice(text: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(name, file)| !name.trim().is_empty() && !file.is_empty());
    parts.map(|(name, file)| (name.trim().into(), file.into())).ok_or("give a name and a file, as in Ada=ada.wav")
}

pub fn renaming(text: &str) -> Result<(String, String), &'static str> {
    let names = text.split_once('=').map(|(old, new)| (old.trim().to_owned(), new.trim().to_owned()));
    names.filter(|(old, new)| !old.is_empty() && !new.is_empty()).ok_or("give two names, as in \"Speaker 1=Ada\"")
}

pub fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("give a WHATWG label, such as windows-1252, gbk or shift_jis")
}

pub fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&seconds: &f64| seconds > 0.0 && seconds.is_finite()).ok_or("give seconds above 0")
}

/// Gives the origin as a browser would send it.
#[cfg(feature = "serve")]
pub fn origin(text: &str) -> Result<HeaderValue, &'static str> {
    let text = text.trim().trim_end_matches('/').to_ascii_lowercase();
    let is_bare = |uri: Uri| uri.scheme().is_some() && uri.path_and_query().is_none_or(|rest| rest == "/");
    let default_port = if text.starts_with("https:") { ":443" } else { ":80" };
    let origin = text.strip_suffix(default_port).unwrap_or(&text).parse().ok();
    let is_valid = text == "*" || text.parse().is_ok_and(is_bare);
    origin.filter(|_| is_valid).ok_or("give a scheme and a host, as in https://example.org, or *")
}
