//! Parsers for the flags' values, whose errors say what to give.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::PathBuf;

#[cfg(feature = "serve")]
use axum::http::{HeaderValue, Uri};

pub fn beam_size(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|size| (1..=8).contains(size)).ok_or("give a whole number from 1 to 8")
}

pub fn count(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&count| count > 0).ok_or("give a whole number of at least 1")
}

pub fn speaker_count(text: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let (fewest, most) = text.split_once('-').unwrap_or((text, text));
    let range = count(fewest.trim()).ok().zip(count(most.trim()).ok()).map(|(fewest, most)| fewest..=most);
    range.filter(|range| !range.is_empty()).ok_or("give a number of at least 1, or a range such as 2-5")
}

pub fn voice(text: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(name, file)| !name.trim().is_empty() && !file.is_empty());
    parts.map(|(name, file)| (name.trim().into(), file.into())).ok_or("give a name and a file, as in Ada=ada.wav")
}

pub fn sample_rate(text: &str) -> Result<u32, &'static str> {
    text.parse()
        .ok()
        .filter(|rate| (4_000..=768_000).contains(rate))
        .ok_or("give hertz from 4000 to 768000, as in 16000")
}

pub fn threads(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().ok().filter(|count: &NonZeroUsize| count.get() <= 1024).ok_or("give a whole number from 1 to 1024")
}

pub fn time(text: &str) -> Result<f64, &'static str> {
    let fields: Vec<_> = text.split(':').collect();
    let add = |total: f64, (index, field): (usize, &&str)| {
        // Subtitles write a comma.
        let field = if index + 1 == fields.len() && index > 0 { field.replace(',', ".") } else { field.to_string() };
        let is_plain = field.chars().all(|own| own.is_ascii_digit() || own == '.' && index + 1 == fields.len());
        field
            .parse()
            .ok()
            .filter(|&value: &f64| is_plain && (index == 0 || value < 60.0))
            .map(|value| 60.0 * total + value)
    };
    let seconds = fields.iter().enumerate().try_fold(0.0, add).filter(|_| fields.len() <= 3);
    seconds.ok_or("give seconds, MM:SS or HH:MM:SS.mmm")
}

pub fn rate(text: &str) -> Result<f64, &'static str> {
    seconds(text).map_err(|_| "give a number above 0")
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
