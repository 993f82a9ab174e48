//! Finds the words of a script that nobody says: a sound such as `[thunder]`, and a name such as `ADA:`.

use std::collections::HashMap;
use std::ops::Range;

use super::known_text::Line;
use crate::text::script::word_ranges;

const MAX_NAME_WORDS: usize = 3;

pub(super) fn mark(lines: &mut [Line]) {
    let mut counts = HashMap::<String, usize>::new();
    for line in lines.iter() {
        names(&line.text).for_each(|name| *counts.entry(bare(&line.text[name]).into()).or_default() += 1);
    }
    for Line { text, is_spoken, cue, .. } in lines {
        // "Note:" may well be said, and so counts only if it comes back.
        let is_name = |name: &Range<usize>| {
            !text[name.clone()].contains(char::is_lowercase) || counts[bare(&text[name.clone()])] > 1
        };
        // In a book, what stands in parentheses is read aloud.
        let asides =
            brackets(text, ['(', '（'], [')', '）']).filter(|aside| cue.is_some() || aside.len() == text.len());
        let silent =
            Vec::from_iter(names(text).filter(is_name).chain(asides).chain(brackets(text, ['[', '【'], [']', '】'])));
        let is_said = |word: Range<usize>| {
            let first_letter = word.start + text[word].find(char::is_alphanumeric).unwrap_or(0);
            !silent.iter().any(|bytes| bytes.contains(&first_letter))
        };
        *is_spoken = word_ranges(text).into_iter().map(is_said).collect();
    }
}

/// Capitalised words that open a sentence, before a colon.
fn names(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(": ").filter_map(|(colon, _)| {
        let opens = |&at: &usize| {
            at == 0
                || text[..at].ends_with(' ')
                    && (text[at..].starts_with(['-', '–', '—'])
                        || text[..at - 1].ends_with(['.', '!', '?', '…', ']', ')']))
        };
        let mut starts = text[..colon].rmatch_indices(' ').map(|(at, _)| at + 1).chain([0]).take(MAX_NAME_WORDS + 1);
        let start = starts.find(opens)?;
        let name = bare(&text[start..colon]);
        let is_capitalised = name.split(' ').all(|word| !word.starts_with(char::is_lowercase));
        (name.starts_with(char::is_uppercase) && is_capitalised && name.split(' ').count() <= MAX_NAME_WORDS)
            .then_some(start..colon)
    })
}

fn bare(name: &str) -> &str {
    name.trim_start_matches(['-', '–', '—', '>', ' '])
}

fn brackets(text: &str, opening: [char; 2], closing: [char; 2]) -> impl Iterator<Item = Range<usize>> {
    text.split_inclusive(closing)
        .scan(0, move |end, part| {
            let start = std::mem::replace(end, *end + part.len());
            Some(part.find(opening).filter(|_| part.ends_with(closing)).map(|at| start + at..*end))
        })
        .flatten()
}
