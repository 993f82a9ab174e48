//! Writes tokens out as a line, and groups them into words.

use std::ops::Range;

use super::scores::Token;
use super::vocabulary::{Piece, Vocabulary, WORD_MARK};
use crate::text::script::{Script, space_between_words, tidy, word_ranges};

/// A word before it is placed in time.
#[derive(Debug, Default)]
pub(crate) struct Spelling {
    pub text: String,
    /// The row of the bare word mark that opened it.
    pub mark_row: Option<usize>,
    /// The tokens that gave it a letter or digit. There is at least one.
    pub tokens: Vec<Token>,
    /// The letters that the last of those is worth.
    pub last_letters: usize,
}

/// A rough measure of how long text takes to say: a digit or a CJK character is worth three letters.
pub(crate) fn letters(text: &str) -> usize {
    text.chars().map(letter_worth).sum()
}

pub(crate) fn letter_worth(character: char) -> usize {
    let is_syllable = character.is_numeric() || Script::of(character) != Script::Other;
    usize::from(character.is_alphanumeric()) * if is_syllable { 3 } else { 1 }
}

/// With spaces only where the model put them, and none beside Chinese or Japanese, where SenseVoice marks words too.
pub(crate) fn line(tokens: &[Token], vocabulary: &Vocabulary, keep_tags: bool) -> String {
    let mut line = String::new();
    let (mut written, mut space_due) = (String::new(), false);
    for token in tokens {
        match vocabulary.piece(token.id) {
            Piece::Tag(name) if keep_tags => line.extend(["<|", name, "|>"]),
            Piece::Tag(_) | Piece::Unwritten => {}
            Piece::Text(text) => {
                for character in text.chars() {
                    if is_space(character) {
                        space_due = true;
                    } else {
                        let is_spaced = std::mem::take(&mut space_due)
                            && space_between_words(&written, character.encode_utf8(&mut [0; 4]));
                        line.extend(is_spaced.then_some(' ').into_iter().chain([character]));
                        written.push(character);
                    }
                }
            }
        }
    }
    line
}

pub(crate) fn line_of_ids(ids: &[u32]) -> String {
    ids.iter().map(u32::to_string).collect::<Vec<_>>().join(" ")
}

/// Each token comes with the text that it writes.
pub(crate) fn group<'a>(tokens: impl IntoIterator<Item = (&'a Token, &'a str)>) -> Vec<Spelling> {
    let (mut line, mut writers) = (String::new(), Vec::new());
    for (token, text) in tokens {
        for character in text.chars().map(|character| if is_space(character) { ' ' } else { character }) {
            writers.push((line.len(), character, token, text));
            line.push(character);
        }
    }
    let mut writers = writers.into_iter().peekable();
    let spelling = |bytes: Range<usize>| {
        let mut word = Spelling { text: tidy(&line[bytes.clone()]), ..Spelling::default() };
        while let Some((_, character, token, text)) = writers.next_if(|(at, ..)| *at < bytes.end) {
            if character == ' ' && word.tokens.is_empty() {
                word.mark_row = text.chars().all(is_space).then_some(token.rows.start);
            } else if character.is_alphanumeric() && word.tokens.last() != Some(token) {
                word.tokens.push(token.clone());
                word.last_letters = letters(text);
            }
        }
        word
    };
    word_ranges(&line).into_iter().map(spelling).collect()
}

fn is_space(character: char) -> bool {
    character == WORD_MARK || character.is_whitespace()
}
