//! Writing systems: their `words`, the spaces that go between those, and the marks that end their sentences.

mod words;

use unicode_script::UnicodeScript;

pub(crate) use words::{dictionary_starts, divide, tidy, word_ranges};

const SENTENCE_MARKS: &str = ".!?…。！？．｡؟।॥۔។៕။";
const CLOSING_MARKS: &str = "\"')]»”’）」』】》〉";
const TITLES: [&str; 6] = ["mr.", "mrs.", "ms.", "dr.", "prof.", "st."];

/// The scripts that SenseVoice's languages tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Script {
    Han,
    Kana,
    Hangul,
    /// Full-width punctuation and forms, which carry their own spacing.
    WideMark,
    Other,
}

impl Script {
    pub(crate) fn of(character: char) -> Self {
        match u32::from(character) {
            0x3005..=0x3007 | 0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0x2_0000..=0x3_FFFF => Self::Han,
            0x3041..=0x30FA | 0x30FC..=0x30FF | 0x31F0..=0x31FF | 0xFF66..=0xFF9F => Self::Kana,
            0x1100..=0x11FF | 0x3131..=0x318E | 0xAC00..=0xD7FF => Self::Hangul,
            0x3000..=0x303F | 0x30FB | 0xFF01..=0xFF65 => Self::WideMark,
            _ => Self::Other,
        }
    }

    /// Whether the script is written without spaces.
    pub(crate) fn is_unspaced(self) -> bool {
        matches!(self, Self::Han | Self::Kana | Self::WideMark)
    }
}

/// Thai, Lao, Khmer and Burmese put spaces between clauses, and none between words.
pub(crate) fn needs_dictionary(character: char) -> bool {
    use unicode_script::Script::{Khmer, Lao, Myanmar, Thai};
    !character.is_ascii() && matches!(character.script(), Thai | Lao | Khmer | Myanmar)
}

pub(crate) fn is_right_to_left(character: char) -> bool {
    use unicode_script::Script::{Adlam, Arabic, Hebrew, Nko, Syriac, Thaana};
    !character.is_ascii() && matches!(character.script(), Arabic | Hebrew | Syriac | Thaana | Nko | Adlam)
}

/// Whether a space goes between two segments: always, except between Chinese or Japanese.
pub(crate) fn space_between(left: &str, right: &str) -> bool {
    if left.is_empty() || right.is_empty() {
        return false;
    }
    // Narrow punctuation says nothing of the script, so look past it.
    let telling = |character: &char| character.is_alphanumeric() || Script::of(*character) == Script::WideMark;
    let before = left.chars().rev().find(telling).map_or(Script::Other, Script::of);
    let after = right.chars().find(telling).map_or(Script::Other, Script::of);
    !(before.is_unspaced() && after.is_unspaced())
}

/// Within a segment, digits and Latin words also sit close against Chinese or Japanese, as in 早上9点.
pub(crate) fn space_between_words(left: &str, right: &str) -> bool {
    let is_unspaced = |character| Script::of(character).is_unspaced();
    let wants_space = left.ends_with(['.', ',', ';', ':', '!', '?']);
    space_between(left, right) && !left.ends_with(is_unspaced) && (wants_space || !right.starts_with(is_unspaced))
}

/// A word's last character, within any closing quotes and brackets.
pub(crate) fn last_mark(word: &str) -> Option<char> {
    word.chars().rev().find(|&character| character != ' ' && !CLOSING_MARKS.contains(character))
}

pub(crate) fn is_title(word: &str) -> bool {
    TITLES.iter().any(|title| title.eq_ignore_ascii_case(word))
}

pub(crate) fn ends_sentence(word: &str, next: &str) -> bool {
    match last_mark(word) {
        // An abbreviation, or a sentence that trails off and goes on.
        Some('.' | '…') if next.starts_with(char::is_lowercase) => false,
        mark => !is_title(word) && mark.is_some_and(|mark| SENTENCE_MARKS.contains(mark)),
    }
}

/// Joins segments into one line.
pub(crate) fn join<'a>(segments: impl IntoIterator<Item = &'a str>) -> String {
    join_by(segments, space_between)
}

pub(crate) fn join_words<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    join_by(words, space_between_words)
}

fn join_by<'a>(parts: impl IntoIterator<Item = &'a str>, space_between: fn(&str, &str) -> bool) -> String {
    let mut line = String::new();
    let mut previous = "";
    for part in parts.into_iter().filter(|part| !part.is_empty()) {
        if space_between(previous, part) {
            line.push(' ');
        }
        line.push_str(part);
        previous = part;
    }
    line
}

#[cfg(test)]
mod tests {
    use super::{join, join_words};

    #[test]
    fn spaces_go_everywhere_but_between_chinese_or_japanese() {
        assert_eq!(join(["Hello,", "", "world."]), "Hello, world.");
        assert_eq!(join(["你", "好。", "ね", "こ"]), "你好。ねこ");
        assert_eq!(join(["내일", "학교"]), "내일 학교");
        assert_eq!(join(["lunch.", "请"]), "lunch. 请");
    }

    #[test]
    fn words_of_other_scripts_get_no_spaces_within_chinese() {
        assert_eq!(join_words(["上", "9", "点，", "用", "New", "York", "的", "30%", "吧"]), "上9点，用New York的30%吧");
        assert_eq!(join_words(["lunch.", "请"]), "lunch. 请");
    }
}
