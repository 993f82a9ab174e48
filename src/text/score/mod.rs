//! Word and character errors between a reference and what was heard.

pub(crate) mod alignment;
mod english;

use std::iter::Sum;

use serde::Serialize;
use unicode_normalization::UnicodeNormalization;
use unicode_width::UnicodeWidthChar;

use crate::text::script::{Script, needs_dictionary};

/// The characters of a longer text are compared in pieces.
const PIECE_WORDS: usize = 1 << 15;

/// Substitutions, deletions and insertions, beside the size of the reference. Scores add up with [`Iterator::sum`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Score {
    /// The words of the reference. In a script without spaces, such as Chinese or Thai, a character counts as one.
    pub words: usize,
    /// The fewest edits of words that turn the reference into what was heard.
    pub word_errors: usize,
    /// Those of the edits that leave a word out.
    pub deletions: usize,
    /// Those that put one in.
    pub insertions: usize,
    /// The characters of the reference, with the spaces between its words.
    pub characters: usize,
    /// The fewest edits of characters.
    pub character_errors: usize,
}

impl Score {
    /// Compares two texts without regard to case, punctuation or how Unicode composes their letters.
    pub fn of(reference: &str, hypothesis: &str) -> Self {
        Self::of_words(words(reference), words(hypothesis))
    }

    /// As [`Self::of`], once both texts write numbers, spellings and contractions by Whisper's rules for English.
    pub fn of_english(reference: &str, hypothesis: &str) -> Self {
        Self::of_words(english_words(reference), english_words(hypothesis))
    }

    /// Pairs the words as they are compared, with the fewest errors. A word that was left out or put in has no partner.
    pub fn align(reference: &str, hypothesis: &str, as_english: bool) -> Vec<(Option<String>, Option<String>)> {
        let sides = [reference, hypothesis].map(if as_english { english_words } else { words });
        let word = |side: usize, at: Option<usize>| at.map(|at| sides[side][at].clone());
        alignment::align(&sides[0], &sides[1])
            .into_iter()
            .map(|[said, heard]| (word(0, said), word(1, heard)))
            .collect()
    }

    fn of_words(reference: Vec<String>, hypothesis: Vec<String>) -> Self {
        let pairs = alignment::align(&reference, &hypothesis);
        let [insertions, deletions] = [0, 1].map(|side| pairs.iter().filter(|pair| pair[side].is_none()).count());
        let matches =
            pairs.iter().filter(|[said, heard]| said.map(|at| &reference[at]) == heard.map(|at| &hypothesis[at]));
        let pieces = alignment::pieces([&reference, &hypothesis], &pairs, PIECE_WORDS).into_iter();
        let character_errors = pieces
            .map(|[said, heard]| alignment::distance(&characters(&reference[said]), &characters(&hypothesis[heard])));
        Self {
            words: reference.len(),
            word_errors: pairs.len() - matches.count(),
            deletions,
            insertions,
            characters: characters(&reference).len(),
            character_errors: character_errors.sum(),
        }
    }

    /// Errors for each word of the reference.
    pub fn word_error_rate(self) -> f64 {
        self.word_errors as f64 / self.words.max(1) as f64
    }

    /// Errors for each character of the reference.
    pub fn character_error_rate(self) -> f64 {
        self.character_errors as f64 / self.characters.max(1) as f64
    }
}

impl Sum for Score {
    fn sum<I: Iterator<Item = Self>>(scores: I) -> Self {
        scores.fold(Self::default(), |total, score| Self {
            words: total.words + score.words,
            word_errors: total.word_errors + score.word_errors,
            deletions: total.deletions + score.deletions,
            insertions: total.insertions + score.insertions,
            characters: total.characters + score.characters,
            character_errors: total.character_errors + score.character_errors,
        })
    }
}

fn english_words(text: &str) -> Vec<String> {
    english::normalize(text).split_whitespace().map(String::from).collect()
}

/// In lower case, with punctuation as spaces but for an apostrophe within a word. In a script without spaces, each
/// character is a word.
pub(crate) fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in text.to_lowercase().nfc() {
        match character {
            '\'' | '’' => spaced.push('\''),
            _ if is_unspaced(character) => spaced.extend([' ', character, ' ']),
            '\u{FEFF}' | '\u{200B}' | '\u{2060}' => {}
            // Combining marks have no width, and belong to their letter.
            _ if character.is_alphanumeric() || character.width() == Some(0) => spaced.push(character),
            _ => spaced.push(' '),
        }
    }
    spaced.split(' ').map(|word| word.trim_matches('\'').to_owned()).filter(|word| !word.is_empty()).collect()
}

/// The spaces between words count, as in jiwer, except in a script without spaces.
fn characters(words: &[String]) -> Vec<char> {
    let mut characters = Vec::new();
    for word in words {
        if characters.last().is_some_and(|&last| !is_unspaced(last)) && !word.starts_with(is_unspaced) {
            characters.push(' ');
        }
        characters.extend(word.chars());
    }
    characters
}

fn is_unspaced(character: char) -> bool {
    matches!(Script::of(character), Script::Han | Script::Kana)
        || needs_dictionary(character) && (character.is_alphanumeric() || character.width() == Some(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_punctuation_are_no_errors() {
        let score = Score::of("DON'T STOP LOVE MAKING", "“Don’t stop,” 'love-making'.");
        assert_eq!(score, Score { words: 4, characters: 22, ..Score::default() });
    }

    #[test]
    fn decomposed_letters_are_no_errors() {
        let reference: String = "내일 학교 café がっこう".nfd().collect();
        let score = Score::of(&reference, "내일 학교 Café がっこう");
        assert_eq!(score, Score { words: 7, characters: 14, ..Score::default() });
    }

    #[test]
    fn each_kind_of_edit_counts_once() {
        let score = Score::of("the cat sat on it", "the bat on it now");
        assert_eq!((score.word_errors, score.character_errors, score.word_error_rate()), (3, 9, 0.6));
        assert_eq!((score.deletions, score.insertions), (1, 1));
        assert_eq!((Score::of("", "extra").insertions, Score::of("กิน ข้าว", "กินขาว").deletions), (1, 1));
    }

    #[test]
    fn chinese_goes_by_character_however_it_is_spaced_and_korean_by_word() {
        let score = Score::of("今天 天气 很好", "今天天汽，很好。");
        assert_eq!(score, Score { words: 6, word_errors: 1, characters: 6, character_errors: 1, ..Score::default() });
        assert_eq!(words("오늘 날씨, GPU很快"), ["오늘", "날씨", "gpu", "很", "快"]);
    }

    #[test]
    fn a_text_of_several_pieces_has_each_error_counted_once() {
        let text = |slip: &str| {
            String::from_iter((0..70_000).map(|at| format!("w{at}{} ", if at % 1000 == 0 { slip } else { "" })))
        };
        let score = Score::of(&text(""), &text("xy"));
        assert_eq!((score.word_errors, score.character_errors), (70, 140));
    }
}
