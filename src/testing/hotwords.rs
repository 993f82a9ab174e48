//! How far hotwords help and harm on real speech.

use std::collections::BTreeSet;

use super::{asset, json, plain_words, word_errors};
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
    // Common English words, which are likelier than rare ones to resemble what was said.
    let pieces: Vec<String> = json(&asset("SENSEVOX_SHARED", "standin/vocab.json"));
    let words = pieces.iter().filter_map(|piece| piece.strip_prefix('▁'));
    let unsaid = words.filter(|word| word.len() >= 4 && word.bytes().all(|byte| byte.is_ascii_lowercase()));
    let unsaid = Vec::from_iter(unsaid.filter(|&word| !said.contains(word)).map(str::to_owned));
    let list = |first| Vec::from_iter(unsaid.iter().skip(first).step_by(5).take(1000).cloned());

    let ((plain, missed), (helped, still_missed)) = (faults(&[]), faults(&long));
    let misled = Vec::from_iter((0..lists).map(|first| faults(&list(first)).0));
    println!("{plain} errors; {helped} with {} words that were said; {misled:?} with 1000 that were not", long.len());
    println!("of those words {missed} were missed, and {still_missed} still are");
    assert!(100 * still_missed <= (100 - percent) * missed && misled.iter().all(|&misled| misled <= plain + 2));
    (plain, helped)
}
