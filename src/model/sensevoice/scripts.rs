//! The languages that SenseVoice can be asked for, and the scripts that each is not written in.

use crate::text::script::Script;

/// A set of the scripts that tell the languages apart. Latin letters, digits and punctuation belong to none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Scripts(u8);

const HAN: u8 = 1;
const KANA: u8 = 2;
const HANGUL: u8 = 4;

impl Scripts {
    pub(super) const NONE: Self = Self(0);

    pub(super) fn of(text: &str) -> Self {
        let bit = |character| match Script::of(character) {
            Script::Han => HAN,
            Script::Kana => KANA,
            Script::Hangul => HANGUL,
            Script::WideMark | Script::Other => 0,
        };
        Self(text.chars().map(bit).fold(0, |bits, bit| bits | bit))
    }

    pub(super) fn shared_with(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// As a graph's mask holds it.
    pub(super) fn mask_value(self) -> f32 {
        self.0.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Language {
    pub code: &'static str,
    pub foreign_scripts: Scripts,
    /// Its row of `embed.weight`.
    pub(super) query_row: usize,
}

pub(super) const LANGUAGES: [Language; 5] = [
    Language { code: "zh", foreign_scripts: Scripts(KANA | HANGUL), query_row: 3 },
    Language { code: "en", foreign_scripts: Scripts(HAN | KANA | HANGUL), query_row: 4 },
    Language { code: "yue", foreign_scripts: Scripts(KANA | HANGUL), query_row: 7 },
    Language { code: "ja", foreign_scripts: Scripts(HANGUL), query_row: 11 },
    Language { code: "ko", foreign_scripts: Scripts(HAN | KANA), query_row: 12 },
];
