//! A hotword list's text: one phrase a line.

use std::collections::HashSet;

use anyhow::{Result, anyhow, ensure};

/// Of phrases that differ only in letter case or spacing, the first is kept.
pub(crate) fn parse_hotwords(bytes: &[u8]) -> Result<Vec<String>> {
    const ADVICE: &str = "save it with the UTF-8 encoding";
    // UTF-16 with only Latin letters and no byte-order mark would pass for UTF-8 but for its zeros.
    ensure!(!bytes.contains(&0), "the hotword list is not UTF-8, and looks like UTF-16: {ADVICE}");
    let text = std::str::from_utf8(bytes).map_err(|error| {
        let line = 1 + bytes[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
        anyhow!("the hotword list is not UTF-8 at line {line}: {ADVICE}")
    })?;
    // Lists joined end to end have a byte-order mark at each joint.
    let lines = text.split(['\n', '\r', '\u{feff}']);
    let phrases = lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    let mut seen = HashSet::new();
    Ok(phrases.filter(|phrase| !phrase.is_empty() && seen.insert(phrase.to_lowercase())).collect())
}
