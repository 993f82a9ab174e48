//! Divides text into words, the same way for a model's line, a person's text and another program's.

use std::ops::Range;

use icu_segmenter::WordSegmenter;

use super::{Script, needs_dictionary, space_between_words};

/// Marks that belong to the word after them even where no space shows it.
const OPENING_MARKS: &str = "“‘「『《〈【（〝";
/// Marks that belong to the word before them even after a space, as French has it.
const TRAILING_MARKS: &str = "!?:;»›%.,…)]”؟،؛।॥۔។៕။၊";

/// The words of a text, each with its punctuation.
pub(crate) fn divide(text: &str) -> Vec<String> {
    word_ranges(text).into_iter().map(|range| tidy(&text[range])).collect()
}

/// The bytes of each word. Each has a letter or a digit, and together they leave out only white space.
pub(crate) fn word_ranges(text: &str) -> Vec<Range<usize>> {
    let dictionary_starts = dictionary_starts(text);
    let mut words: Vec<Range<usize>> = Vec::new();
    let (mut has_letter, mut follows_unspaced) = (false, false);
    for (at, character) in text.char_indices().filter(|(_, character)| !character.is_whitespace()) {
        let (end, is_unspaced) = (at + character.len_utf8(), Script::of(character).is_unspaced());
        let (is_letter, is_spaced) = (character.is_alphanumeric(), words.last().is_some_and(|word| word.end < at));
        let starts_word = match (is_letter, is_spaced) {
            (true, _) => is_spaced || is_unspaced || follows_unspaced || dictionary_starts.binary_search(&at).is_ok(),
            (false, true) => !trails(character, &text[end..]),
            (false, false) => OPENING_MARKS.contains(character) && (is_unspaced || follows_unspaced),
        };
        match words.last_mut() {
            Some(word) if !(starts_word && has_letter) => word.end = end,
            _ => {
                words.push(at..end);
                has_letter = false;
            }
        }
        has_letter |= is_letter;
        follows_unspaced = is_unspaced || follows_unspaced && !is_letter;
    }
    if let (Some(marks), Some(last)) = (words.pop_if(|_| !has_letter), words.last_mut()) {
        last.end = marks.end;
    }
    words
}

/// A word with single spaces before or after its marks, and none beside Chinese or Japanese.
pub(crate) fn tidy(word: &str) -> String {
    word.split_whitespace().fold(String::new(), |tidied, part| {
        let space = if space_between_words(&tidied, part) { " " } else { "" };
        tidied + space + part
    })
}

/// Where Unicode's dictionaries begin a word within Thai, Lao, Khmer or Burmese, or just after it.
pub(crate) fn dictionary_starts(text: &str) -> Vec<usize> {
    if !text.contains(needs_dictionary) {
        return Vec::new();
    }
    let touches = |&at: &usize| text[at..].starts_with(needs_dictionary) || text[..at].ends_with(needs_dictionary);
    WordSegmenter::new_dictionary(Default::default()).segment_str(text).filter(touches).collect()
}

/// For a mark after a space. One that touches the next word, as in `.5` or German's `»Ja«`, opens that.
fn trails(mark: char, rest: &str) -> bool {
    match Script::of(mark) {
        Script::WideMark => !OPENING_MARKS.contains(mark),
        _ => TRAILING_MARKS.contains(mark) && !rest.starts_with(char::is_alphanumeric),
    }
}

#[cfg(test)]
mod tests {
    use super::divide;

    #[test]
    fn marks_stay_with_the_word_that_they_open_or_close() {
        for (text, words) in [
            ("Tu as l'heure ? « Peut-être ! » — Non", "Tu|as|l'heure ?|« Peut-être ! »|— Non"),
            ("Quoi\u{202F}?! Rien\u{A0}: 5 %", "Quoi ?!|Rien :|5 %"),
            ("Er sagt »ja« zu .5", "Er|sagt|»ja«|zu|.5"),
            ("Bien. ¿Y tú?", "Bien.|¿Y|tú?"),
            ("ठीक है । चलो", "ठीक|है ।|चलो"),
            ("好 。用「GPU」吧", "好。|用|「GPU」|吧"),
            ("... ?", ""),
        ] {
            assert_eq!(divide(text).join("|"), words);
        }
    }

    #[test]
    fn scripts_without_spaces_are_divided_by_dictionary() {
        for (text, words) in [
            ("ฉันชอบกินข้าว ใช้iPhoneทุกวัน", "ฉัน|ชอบ|กิน|ข้าว|ใช้|iPhone|ทุก|วัน"),
            ("ຂ້ອຍມັກກິນເຂົ້າ", "ຂ້ອຍ|ມັກ|ກິນເຂົ້າ"),
            ("ខ្ញុំទៅផ្សារ។", "ខ្ញុំ|ទៅ|ផ្សារ។"),
            ("ကျွန်တော်ထမင်းစားတယ်။", "ကျွန်တော်|ထမင်းစား|တယ်။"),
        ] {
            assert_eq!(divide(text).join("|"), words);
        }
    }
}
