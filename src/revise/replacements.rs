//! The user's own corrections, applied to whole words.

use std::collections::HashMap;
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::{fit_words_to_text, rules};
use crate::error::OfKind;
use crate::text::script::{Script, dictionary_starts, ends_sentence};
use crate::{Error, ErrorKind, Segment, read_list};

const COMMAS: [char; 3] = [',', '，', '、'];
/// In characters. It bounds the look backwards in text without spaces.
const MAX_WORD: usize = 40;
const ENDING_MARKS: [char; 6] = ['.', '?', '!', '。', '？', '！'];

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
    /// Both sides may be in quotes, and `# ` starts a comment.
    ///
    /// # Errors
    ///
    /// When the list is not text, a line is not a rule, or two rules disagree.
    pub fn add_list(&mut self, list: &[u8]) -> Result<(), Error> {
        for line in read_list(list) {
            let (number, line) = line.of_kind(ErrorKind::Usage)?;
            let fault = |problem: &str| Error::new(ErrorKind::Usage, format!("line {number} {problem}"));
            let line = String::from_utf8(line).map_err(|_| fault("is not UTF-8; save the file as that"))?;
            let Some((wrong, right)) = rules::parse(&line).map_err(fault)? else { continue };
            self.add(wrong, right).map_err(|_| fault("corrects what an earlier line does, but differently"))?;
        }
        Ok(())
    }

    /// Adds one rule, whose phrases are taken as they are. An empty `right` deletes.
    ///
    /// # Errors
    ///
    /// When `wrong` is blank, or an earlier rule corrects it differently.
    pub fn add(&mut self, wrong: &str, right: &str) -> Result<(), Error> {
        let (wrong, right) = (key(wrong), right.trim().replace(['\r', '\n'], " "));
        if wrong.is_empty() || self.by_key.get(&wrong).is_some_and(|other| *other != right) {
            return Err(Error::new(ErrorKind::Usage, "its left side must be a phrase that no other rule corrects"));
        }
        self.longest = self.longest.max(wrong.chars().count());
        Arc::make_mut(&mut self.by_key).insert(wrong, right);
        Ok(())
    }

    /// Corrects the text and the words. New words share the time of those that they replace.
    pub fn apply(&self, segment: &mut Segment) {
        if self.by_key.is_empty() {
            return;
        }
        let (text, mut corrected, mut copied) = (&segment.text, String::new(), 0);
        let (edges, mut owes_capital) = (edges(text), false);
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
                append(&mut corrected, &text[copied..start], &mut owes_capital);
                let wrong = &text[start..end];
                let recent = &corrected[corrected.char_indices().nth_back(MAX_WORD).map_or(0, |(at, _)| at)..];
                let opens = recent.split_whitespace().next_back().is_none_or(|before| ends_sentence(before, wrong));
                owes_capital |= opens && wrong.starts_with(char::is_uppercase);
                append(&mut corrected, right, &mut owes_capital);
                copied = end + if right.is_empty() { close_gap(&mut corrected, &text[end..], opens) } else { 0 };
            }
        }
        if copied > 0 {
            append(&mut corrected, &text[copied..], &mut owes_capital);
            segment.text = corrected.trim().to_owned();
            fit_words_to_text(segment);
        }
    }
}

fn key(phrase: &str) -> String {
    Vec::from_iter(phrase.split_whitespace()).join(" ").to_lowercase().replace('’', "'").nfc().collect()
}

/// Where a match may start or end: anywhere but within a word, such as `don't`, `e-mail` or `3.5`. A possessive's `'s`
/// is no part of its word.
fn edges(text: &str) -> Vec<usize> {
    let is_letter = |own: char| own.is_alphanumeric() && !Script::of(own).is_unspaced() || is_combining_mark(own);
    let joins = |before: &str, after: &str| {
        let is_between = |kind: &dyn Fn(char) -> bool, rest: &str| before.ends_with(kind) && rest.starts_with(kind);
        let joins_letters = after.strip_prefix(['\'', '’', '-']).is_some_and(|rest| is_between(&is_letter, rest));
        joins_letters || after.strip_prefix(['.', ',', ':']).is_some_and(|rest| is_between(&char::is_numeric, rest))
    };
    let is_possessive = |after: &str| {
        let rest = after.strip_prefix(['\'', '’']).and_then(|rest| rest.strip_prefix(['s', 'S']));
        rest.is_some_and(|rest| !rest.starts_with(is_letter))
    };
    let is_within = |at: usize| {
        let (before, after) = text.split_at(at);
        let (earlier, from_last) = text.split_at(before.char_indices().next_back().map_or(0, |(last, _)| last));
        before.ends_with(is_letter) && after.starts_with(is_letter)
            || joins(before, after) && !is_possessive(after)
            || at > 0 && joins(earlier, from_last)
    };
    let dictionary_starts = dictionary_starts(text);
    let is_edge = |at: &usize| !is_within(*at) || dictionary_starts.binary_search(at).is_ok();
    text.char_indices().map(|(at, _)| at).chain([text.len()]).filter(is_edge).collect()
}

/// Takes a deleted phrase's comma, space or whole sentence's mark along. Gives the bytes of `rest` that go.
fn close_gap(written: &mut String, rest: &str, opens_sentence: bool) -> usize {
    let after = match rest.trim_start_matches(ENDING_MARKS) {
        after if after.len() == rest.len() => rest.strip_prefix(COMMAS).unwrap_or(rest).trim_start(),
        after if opens_sentence => after.trim_start(),
        _ => {
            written.truncate(written.trim_end().trim_end_matches(COMMAS).len());
            rest
        }
    };
    rest.len() - after.len()
}

/// Appends the text, with a capital if one is owed.
fn append(written: &mut String, text: &str, owes_capital: &mut bool) {
    let mut letters = text.chars();
    match letters.next().filter(|_| std::mem::take(owes_capital)) {
        Some(first) if !text.split(' ').take(1).any(|word| word.contains(char::is_uppercase)) => {
            written.extend(first.to_uppercase().chain(letters));
        }
        _ => written.push_str(text),
    }
}
