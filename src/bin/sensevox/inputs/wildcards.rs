//! Expands `*` and `?` as Windows does.

use std::path::PathBuf;

use glob::{MatchOptions, glob_with};

/// The paths that match, in order and whatever their case. With none, the pattern stays, to be reported as missing.
pub fn expand(pattern: PathBuf) -> Vec<PathBuf> {
    let Some(text) = pattern.to_str().filter(|text| text.contains(['*', '?'])) else { return vec![pattern] };
    // Brackets are common in names, and mean nothing to Windows.
    let matches = glob_with(&text.replace('[', "[[]"), MatchOptions { case_sensitive: false, ..MatchOptions::new() });
    let paths: Vec<_> = matches.into_iter().flatten().flatten().collect();
    if paths.is_empty() { vec![pattern] } else { paths }
}

#[cfg(test)]
mod tests {
    use super::expand;

    #[test]
    fn patterns_match_as_on_windows() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["b.wav", "a.WAV", "ab.mp3", "[live] 1.mp3"] {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        let cases: [(&str, &[&str]); 5] = [
            ("*.wav", &["a.WAV", "b.wav"]),
            ("a?.*", &["ab.mp3"]),
            ("[live]*", &["[live] 1.mp3"]),
            ("[live] 1.mp3", &["[live] 1.mp3"]),
            ("*.ogg", &["*.ogg"]),
        ];
        for (pattern, names) in cases {
            let expected: Vec<_> = names.iter().map(|name| folder.path().join(name)).collect();
            assert_eq!(expand(folder.path().join(pattern)), expected);
        }
    }
}
