//! A hotword list's text: one phrase a line, with a weight or without.

use std::collections::HashSet;

use anyhow::{Result, anyhow};
use unicode_normalization::UnicodeNormalization;

use crate::read_list;

/// Of phrases that differ only in letter case or spacing, the first is kept. A weight is given as `phrase :2.5`.
pub(crate) fn parse_hotwords(bytes: &[u8]) -> Result<Vec<String>> {
    let (mut entries, mut seen) = (Vec::new(), HashSet::new());
    for line in read_list(bytes) {
        let (number, line) = line.map_err(|cause| anyhow!("cannot read the hotword list: {cause}"))?;
        let line = String::from_utf8(line)
            .map_err(|_| anyhow!("the hotword list is not UTF-8 at line {number}: save it with the UTF-8 encoding"))?;
        // A list without a last line end that was joined to another has the byte-order mark in mid-line.
        for (phrase, weight) in line.split('\u{feff}').map(split_weight) {
            let phrase: String = phrase.split_whitespace().collect::<Vec<_>>().join(" ").nfc().collect();
            if !phrase.is_empty() && seen.insert(phrase.to_lowercase()) {
                entries.push(weight.map(|weight| format!("{phrase} :{weight}")).unwrap_or(phrase));
            }
        }
    }
    Ok(entries)
}

/// The phrase and finite weight of `phrase :2.5` or `phrase<TAB>2.5`. `Windows 11` and `10:30` are whole phrases.
pub(crate) fn split_weight(entry: &str) -> (&str, Option<f32>) {
    let entry = entry.trim();
    let after_colon = entry.rsplit_once([':', '：']).filter(|(phrase, _)| phrase.ends_with(char::is_whitespace));
    // Spreadsheets in many countries write a decimal comma.
    let number = |text: &str| text.trim().replace(',', ".").parse().ok().filter(|weight: &f32| weight.is_finite());
    let mut splits = after_colon.into_iter().chain(entry.rsplit_once('\t'));
    splits.find_map(|(phrase, weight)| Some((phrase.trim_end(), Some(number(weight)?)))).unwrap_or((entry, None))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weight_follows_a_spaced_colon_or_a_tab() {
        for entry in ["New York :2.5", " New York\t2.5\t", "New York : 2.5", "New York\t2,5", "New York\t:2.5"] {
            assert_eq!(split_weight(entry), ("New York", Some(2.5)), "{entry:?}");
        }
        for entry in ["Windows 11", "at 10:30", "New\tYork", "to :infinity", ":2"] {
            assert_eq!(split_weight(entry), (entry, None));
        }
    }

    #[test]
    fn a_list_keeps_its_weights_in_any_encoding() {
        let list = "\u{feff}cafe\u{301}\t2.5\r\nWindows  11\r\nCAFÉ :1\r\n";
        for bytes in [list.into(), list.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()] {
            assert_eq!(parse_hotwords(&bytes).unwrap(), ["café :2.5", "Windows 11"]);
        }
    }
}
