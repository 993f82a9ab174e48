//! The user's own corrections, applied to whole words.

use std::collections::HashMap;
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::fit_words_to_text;
use crate::engine::OfKind;
use crate::script::{Script, ends_sentence};
use crate::{Error, ErrorKind, Segment, read_list};

/// Phrases to write in place of others. They match whole words in any letter case, and the longest match wins.
///
/// ```
/// let mut replacements = sensevox::Replacements::default();
/// replacements.add_list(b"sense vox => sensevox")?;
/// let mut segment = sensevox::Segment::default();
/// segment.text = "Try Sense Vox.".into();
/// replacements.apply(&mut segment);
/// assert_eq!(segment.text, "Try sensevox.");
/// # Ok::<(), sensevox::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Replacements {
    by_key: Arc<HashMap<String, String>>,
    /// The characters of the longest key.
    longest: usize,
}

impl Replacements {
    /// Adds the rules in a text file's content, with `wrong => right` on each line. An empty right side deletes.
    ///
    /// # Errors
    ///
    /// When the list is not text, a line is not a rule, or two rules disagree.
    pub fn add_list(&mut self, list: &[u8]) -> Result<(), Error> {
        for line in read_list(list) {
            let (number, line) = line.of_kind(ErrorKind::Usage)?;
            let fault = |problem: &str| Error::new(ErrorKind::Usage, format!("line {number} {problem}"));
            let line = String::from_utf8(line).map_err(|_| fault("is not UTF-8; save the file as that"))?;
            let rule = line.split_once("=>").map(|(wrong, right)| (key(wrong), right.trim()));
            let (wrong, right) =
                rule.filter(|rule| !rule.0.is_empty()).ok_or_else(|| fault("is not `wrong => right`"))?;
            self.longest = self.longest.max(wrong.chars().count());
            if Arc::make_mut(&mut self.by_key).insert(wrong, right.into()).is_some_and(|other| other != right) {
                return Err(fault("corrects what an earlier line does, but differently"));
            }
        }
        Ok(())
    }

    /// Corrects the text and the words. New words share the time of those that they replace.
    pub fn apply(&self, segment: &mut Segment) {
        if self.by_key.is_empty() {
            return;
        }
        let (text, mut corrected, mut copied) = (&segment.text, String::new(), 0);
        let edges = edges(text);
        for (index, &start) in edges.iter().enumerate() {
            if start < copied || text[start..].starts_with(char::is_whitespace) {
                continue;
            }
            // A character may be decomposed into several.
            let ends =
                edges[index + 1..].iter().take_while(|&&end| text[start..end].chars().count() <= 3 * self.longest);
            let ends = ends.filter(|&&end| !text[..end].ends_with(char::is_whitespace));
            if let Some((end, right)) =
                ends.filter_map(|&end| Some((end, self.by_key.get(&key(&text[start..end]))?))).last()
            {
                corrected += &text[copied..start];
                copied = end + write_in_place(&mut corrected, &text[start..end], right, &text[end..]);
            }
        }
        if copied > 0 {
            segment.text = (corrected + &text[copied..]).trim().to_owned();
            fit_words_to_text(segment);
        }
    }
}

fn key(phrase: &str) -> String {
    Vec::from_iter(phrase.split_whitespace()).join(" ").to_lowercase().replace('’', "'").nfc().collect()
}

/// Where a match may start or end: anywhere but within a word. A possessive's `'s` is no part of its word.
fn edges(text: &str) -> Vec<usize> {
    let is_letter = |own: char| own.is_alphanumeric() && !Script::of(own).is_unspaced() || is_combining_mark(own);
    let is_within = |at: usize| {
        let (before, after) = text.split_at(at);
        let ending = after.strip_prefix(['\'', '’']).filter(|rest| rest.starts_with(is_letter));
        let is_possessive = |rest: &str| rest.strip_prefix(['s', 'S']).is_some_and(|rest| !rest.starts_with(is_letter));
        match ending {
            Some(rest) => before.ends_with(is_letter) && !is_possessive(rest),
            None => {
                before.strip_suffix(['\'', '’']).unwrap_or(before).ends_with(is_letter) && after.starts_with(is_letter)
            }
        }
    };
    text.char_indices().map(|(at, _)| at).chain([text.len()]).filter(|&at| !is_within(at)).collect()
}

/// A sentence keeps its capital. A deletion takes its comma and space along, and the bytes of those are given.
fn write_in_place(written: &mut String, wrong: &str, right: &str, rest: &str) -> usize {
    let mut letters = right.chars();
    let Some(first) = letters.next() else {
        let after = rest.strip_prefix([',', '，', '、']).unwrap_or(rest).trim_start();
        if !after.starts_with(char::is_alphanumeric) {
            written.truncate(written.trim_end().trim_end_matches([',', '，', '、']).len());
        }
        // Nothing is left of the sentence but its mark.
        let after = if written.is_empty() { after.trim_start_matches(['.', '。', '?', '!']) } else { after };
        return rest.len() - after.len();
    };
    let opens_sentence = written.split_whitespace().next_back().is_none_or(|before| ends_sentence(before, wrong));
    match opens_sentence && wrong.starts_with(char::is_uppercase) && !right.contains(char::is_uppercase) {
        true => written.extend(first.to_uppercase().chain(letters)),
        false => written.push_str(right),
    }
    0
}
