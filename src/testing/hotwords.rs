//! How far hotwords help and harm on real speech.

use std::collections::BTreeSet;

use super::{asset, json, plain_words, samples, word_errors};
use crate::Score;

const LONG_WORD: usize = 7;

/// Listing the long words that are said must put `percent` of the missed ones right, and each of `lists` lists of 1,000
/// unsaid words may add two errors. Gives the errors without a list and with the first.
pub(crate) fn assert_hotwords_help(
    truths: &[String],
    (percent, lists): (usize, usize),
    texts_with: impl Fn(&[String]) -> Vec<String>,
) -> (usize, usize) {
    let faults = |phrases: &[String]| {
        let texts = texts_with(phrases);
        let pairs = || truths.iter().zip(&texts);
        let words = pairs().flat_map(|(truth, text)| Score::align(truth, text, false));
        let missed = words.filter(|(said, heard)| said != heard && said.iter().any(|word| word.len() >= LONG_WORD));
        (pairs().map(|(truth, text)| word_errors(truth, text)).sum::<usize>(), missed.count())
    };
    let said: BTreeSet<String> = truths.iter().flat_map(|truth| plain_words(truth)).collect();
    let long = Vec::from_iter(said.iter().filter(|word| word.len() >= LONG_WORD).cloned());
    let unsaid = unsaid_words(&said);
    let list = |first| Vec::from_iter(unsaid.iter().skip(first).step_by(5).take(1000).cloned());

    let ((plain, missed), (helped, still_missed)) = (faults(&[]), faults(&long));
    let misled = Vec::from_iter((0..lists).map(|first| faults(&list(first)).0));
    println!("{plain} errors; {helped} with {} words that were said; {misled:?} with 1000 that were not", long.len());
    println!("of those words {missed} were missed, and {still_missed} still are");
    assert!(100 * still_missed <= (100 - percent) * missed && misled.iter().all(|&misled| misled <= plain + 2));
    (plain, helped)
}

/// The commonest words that nobody says in the corpus's meetings and read sentences may add two errors to each set.
pub(crate) fn assert_common_words_do_no_harm(text_with: impl Fn(&[f32], &[String]) -> String) {
    for set in ["en-meetings", "en"] {
        let path = |name: &str| asset("SENSEVOX_SHARED", &format!("corpus/{set}/{name}"));
        let references = std::fs::read_to_string(path("refs.tsv")).unwrap();
        let rows = references.lines().map(|row| row.split_once('\t').unwrap());
        let recordings = Vec::from_iter(rows.map(|(name, truth)| (samples(&path(name)), truth)));
        let unsaid = unsaid_words(&plain_words(&references).into_iter().collect());
        let errors = |phrases: &[String]| -> usize {
            recordings.iter().map(|(speech, truth)| word_errors(truth, &text_with(speech, phrases))).sum()
        };
        let (plain, misled) = (errors(&[]), errors(&unsaid[..1000]));
        assert!(misled <= plain + 2, "{set}: {plain} errors, and {misled} with the list");
    }
}

/// English words, commonest first. They are likelier than rare ones to resemble what was said.
fn unsaid_words(said: &BTreeSet<String>) -> Vec<String> {
    let pieces: Vec<String> = json(&asset("SENSEVOX_SHARED", "standin/vocab.json"));
    let words = pieces.iter().filter_map(|piece| piece.strip_prefix('▁'));
    let words = words.filter(|word| word.len() >= 4 && word.bytes().all(|byte| byte.is_ascii_lowercase()));
    words.filter(|&word| !said.contains(word)).map(str::to_owned).collect()
}
