//! Holds text to its language's script. Each token has a bit for every script that it writes, by which the head masks it.

use unicode_script::Script::{self, *};
use unicode_script::UnicodeScript;

use super::languages::Verdict;
use super::network::TokenClass;
use super::search::Text;
use super::tokenizer::Tokenizer;

/// Each script with the languages that are written in it. All others are written in Latin letters.
const SCRIPTS: [(&[Script], &[&str]); 19] = [
    (&[Arabic], &["ar", "fa", "ps", "sd", "ur"]),
    (&[Armenian], &["hy"]),
    (&[Bengali], &["as", "bn"]),
    (&[Cyrillic], &["ba", "be", "bg", "kk", "mk", "mn", "ru", "sr", "tg", "tt", "uk"]),
    (&[Devanagari], &["hi", "mr", "ne", "sa"]),
    (&[Greek], &["el"]),
    (&[Gujarati], &["gu"]),
    (&[Gurmukhi], &["pa"]),
    (&[Han], &["ja", "yue", "zh"]),
    (&[Hangul], &["ko"]),
    (&[Hebrew], &["he", "yi"]),
    (&[Hiragana, Katakana], &["ja"]),
    (&[Kannada], &["kn"]),
    (&[Malayalam], &["ml"]),
    (&[Sinhala], &["si"]),
    (&[Tamil], &["ta"]),
    (&[Telugu], &["te"]),
    (&[Thai], &["th"]),
    // A mask is an f32, with space for no more. These sound too different to be taken for each other.
    (&[Ethiopic, Georgian, Khmer, Lao, Myanmar, Tibetan], &["am", "bo", "ka", "km", "lo", "my"]),
];
pub(super) const LATIN: u32 = TokenClass::FIRST_SCRIPT << SCRIPTS.len();
pub(super) const ALL_BUT_LATIN: u32 = LATIN - TokenClass::FIRST_SCRIPT;
const _: () = assert!(LATIN < 1 << f32::MANTISSA_DIGITS);
const SURE_OF_LATIN: f32 = 0.7;

/// None for a language in Latin letters.
pub(super) fn of_language(code: &str) -> u32 {
    let rows = SCRIPTS.iter().enumerate().filter(|(_, (_, languages))| languages.contains(&code));
    rows.map(|(row, _)| TokenClass::FIRST_SCRIPT << row).sum()
}

pub(super) fn of_text(text: &str) -> u32 {
    text.chars().map(of_character).fold(0, |all, bit| all | bit)
}

/// Whether Whisper translated or transliterated, as its small models do. Speech that it takes for a language in Latin
/// letters may well be in one, and Serbian is written both ways.
pub(super) fn is_romanised(text: &Text, verdict: &Verdict, tokenizer: &Tokenizer) -> bool {
    let ((guess, probability), code) = (verdict.guess(), &tokenizer.languages[verdict.chosen]);
    let sounds_latin = probability > SURE_OF_LATIN && of_language(&tokenizer.languages[guess]) == 0;
    let tokens = text.tokens.iter().filter(|token| token.id != tokenizer.end);
    let written = tokens.fold(0, |all, token| all | of_token(tokenizer.bytes(token.id)));
    written == LATIN && of_language(code) != 0 && code != "sr" && !sounds_latin
}

/// A token may end within a character, whose first bytes often tell its script already.
pub(super) fn of_token(bytes: &[u8]) -> u32 {
    let of_chunk = |chunk: std::str::Utf8Chunk| of_text(chunk.valid()) | of_unfinished(chunk.invalid());
    bytes.utf8_chunks().map(of_chunk).fold(0, |all, bits| all | bits)
}

fn of_unfinished(start: &[u8]) -> u32 {
    if start.first().is_none_or(|&lead| lead < 0xC2) {
        return 0;
    }
    let completions = (0x80..=0xBF).map(|filler| {
        let mut bytes = [filler; 4];
        bytes[..start.len()].copy_from_slice(start);
        bytes.utf8_chunks().next().map_or(0, |chunk| of_text(chunk.valid()))
    });
    Some(completions.fold(0, |all, bits| all | bits)).filter(|bits: &u32| bits.is_power_of_two()).unwrap_or(0)
}

fn of_character(character: char) -> u32 {
    match character {
        _ if character.is_ascii() => u32::from(character.is_ascii_alphabetic()) * LATIN,
        _ => match character.script() {
            Latin => LATIN,
            script => SCRIPTS
                .iter()
                .position(|(scripts, _)| scripts.contains(&script))
                .map_or(0, |row| TokenClass::FIRST_SCRIPT << row),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_has_the_script_of_its_letters_and_of_a_character_that_it_only_begins() {
        let [hindi, urdu] = ["hi", "ur"].map(of_language);
        assert_eq!([" ہے", "है", " a1", "?।3"].map(|text| of_token(text.as_bytes())), [urdu, hindi, LATIN, 0]);
        assert_eq!([&b" \xE0\xA4"[..], b"\xD8", b"\xE0", b"\xA4"].map(of_token), [hindi, urdu, 0, 0]);
        assert_eq!((of_language("ja"), of_language("de")), (of_text("字かカ"), 0));
    }
}
