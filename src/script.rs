//! Writing systems, and the spaces that go between their words.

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

/// Whether a space goes between two words or segments: always, except between Chinese or Japanese.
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

/// Joins words or segments into one line.
pub(crate) fn join<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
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
    use super::join;

    #[test]
    fn spaces_go_everywhere_but_between_chinese_or_japanese() {
        assert_eq!(join(["Hello,", "", "world."]), "Hello, world.");
        assert_eq!(join(["你", "好。", "ね", "こ"]), "你好。ねこ");
        assert_eq!(join(["내일", "학교"]), "내일 학교");
        assert_eq!(join(["lunch.", "请"]), "lunch. 请");
    }
}
