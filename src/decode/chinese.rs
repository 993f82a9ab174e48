//! Writes Chinese with its own punctuation, and in the script that was asked for, with OpenCC's dictionaries.

use crate::Segment;
use crate::text::script::Script;

/// A way to write Chinese.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ChineseScript {
    /// As in mainland China and Singapore.
    Simplified,
    /// In the forms that are standard in Taiwan.
    Traditional,
}

const WIDE_MARKS: [(char, char); 6] = [(',', '，'), ('.', '。'), ('?', '？'), ('!', '！'), (':', '：'), (';', '；')];

/// Japanese shares the characters, and has forms of its own.
fn is_chinese(segment: &Segment) -> bool {
    let has = |wanted: Script| segment.text.chars().any(|character| Script::of(character) == wanted);
    has(Script::Han) && !segment.language.as_deref().map_or(has(Script::Kana), |language| language == "ja")
}

/// Whisper learnt Chinese from subtitles, which often have half-width marks.
pub(crate) fn widen_chinese_marks(segment: &mut Segment) {
    if !is_chinese(segment) {
        return;
    }
    let text = widen(&segment.text);
    if segment.word_offsets().is_some() {
        // From the end, since the text may open with tags.
        let mut characters = text.chars().rev().filter(|character| !character.is_whitespace());
        for word in segment.words.iter_mut().rev() {
            let new = |old: char| if old.is_whitespace() { old } else { characters.next().unwrap_or(old) };
            word.text = Vec::from_iter(word.text.chars().rev().map(new)).into_iter().rev().collect();
        }
    }
    segment.text = text;
}

/// A full-width mark brings its own space. Marks within `3.5`, `a, b` or `...` stay as they are.
fn widen(text: &str) -> String {
    let is_wide = |character: char| Script::of(character).is_unspaced();
    let (mut widened, mut rest) = (String::new(), text);
    while let Some(character) = rest.chars().next() {
        rest = &rest[character.len_utf8()..];
        let follows_wide = widened.trim_end_matches([' ', '”', '"', ')']).ends_with(is_wide);
        let is_chinese = match character {
            '.' => follows_wide && !rest.starts_with(|next: char| next == '.' || next.is_ascii_alphanumeric()),
            _ => follows_wide || rest.trim_start_matches([' ', '“']).starts_with(is_wide),
        };
        match WIDE_MARKS.iter().find(|(narrow, _)| is_chinese && *narrow == character) {
            Some(&(_, wide)) => {
                widened.push(wide);
                rest = rest.trim_start_matches(' ');
            }
            None => widened.push(character),
        }
    }
    widened
}

impl ChineseScript {
    /// Writes the Chinese characters of a text in this script.
    pub fn convert(self, text: &str) -> String {
        // By way of the other script: the dictionaries know phrases in one only, and 干 or 么 belongs to both.
        let traditional = hanconv::s2tw(hanconv::t2s(text));
        if self == Self::Simplified { hanconv::tw2s(traditional) } else { traditional }
    }
}

/// How many characters so far have been only simplified, and only traditional.
#[derive(Clone, Debug, Default)]
pub(crate) struct ScriptVotes([usize; 2]);

impl ScriptVotes {
    /// Counts these segments, and then writes them in the script that leads.
    pub(crate) fn unify(&mut self, segments: &mut [Segment]) {
        let count = |segment: &Segment| match is_chinese(segment) {
            true => [hanconv::s2tw(&segment.text), hanconv::t2s(&segment.text)]
                .map(|other| other.chars().zip(segment.text.chars()).filter(|(other, own)| other != own).count()),
            false => [0; 2],
        };
        let counts = Vec::from_iter(segments.iter().map(count));
        counts.iter().for_each(|own| self.0 = [0, 1].map(|script| self.0[script] + own[script]));
        let (script, other) =
            if self.0[0] >= self.0[1] { (ChineseScript::Simplified, 1) } else { (ChineseScript::Traditional, 0) };
        let strays = segments.iter_mut().zip(counts).filter(|(_, counts)| counts[other] > 0);
        strays.for_each(|(segment, _)| convert_chinese(segment, script));
    }
}

pub(crate) fn convert_chinese(segment: &mut Segment, script: ChineseScript) {
    if !is_chinese(segment) {
        return;
    }
    segment.text = script.convert(&segment.text);
    // A character's form may depend on its neighbours, and conversion keeps the number of characters.
    let line = script.convert(&segment.words.iter().map(|word| &word.text[..]).collect::<String>());
    let mut characters = line.chars();
    segment.words.iter_mut().for_each(|word| word.text = characters.by_ref().take(word.text.chars().count()).collect());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Word;

    fn converted(text: &str, language: &str, script: ChineseScript) -> String {
        let words = text.chars().map(|character| Word { text: character.into(), ..Word::default() }).collect();
        let mut segment = Segment { text: text.into(), language: Some(language.into()), words, ..Segment::default() };
        convert_chinese(&mut segment, script);
        assert_eq!(segment.words.iter().map(|word| &word.text[..]).collect::<String>(), segment.text);
        segment.text
    }

    #[test]
    fn a_character_takes_the_form_that_its_word_needs() {
        assert_eq!(converted("头发在这里发现了。", "zh", ChineseScript::Traditional), "頭髮在這裡發現了。");
        assert_eq!(converted("頭髮在這裏发现了。", "yue", ChineseScript::Simplified), "头发在这里发现了。");
        assert_eq!(converted("干擾萬里", "zh", ChineseScript::Traditional), "干擾萬里");
        assert_eq!(converted("著名的么", "zh", ChineseScript::Simplified), "著名的么");
    }

    #[test]
    fn marks_beside_chinese_are_full_width_in_the_text_and_the_words() {
        for (narrow, wide) in [
            ("生于1990, 用GPU,《书》,对吗?", "生于1990，用GPU，《书》，对吗？"),
            ("他说:好.共3,000.5元...用a, b", "他说：好。共3,000.5元...用a, b"),
        ] {
            let words = crate::text::script::divide(narrow).into_iter().map(|text| Word { text, ..Word::default() });
            let mut segment = Segment { text: narrow.into(), words: words.collect(), ..Segment::default() };
            widen_chinese_marks(&mut segment);
            assert!(segment.text == wide && segment.word_offsets().is_some(), "{segment:?}");
        }
    }

    #[test]
    fn a_recording_keeps_to_the_script_that_most_of_it_has() {
        let mut votes = ScriptVotes::default();
        let written = ["我們", "这个问题", "現在", "這裡的天氣說變就變，開車要當心"].map(|text| {
            let mut segments = [Segment { text: text.into(), ..Segment::default() }];
            votes.unify(&mut segments);
            std::mem::take(&mut segments[0].text)
        });
        assert_eq!(written, ["我們", "这个问题", "现在", "這裡的天氣說變就變，開車要當心"]);
    }

    #[test]
    fn japanese_is_left_alone() {
        assert_eq!(converted("学校の時間", "ja", ChineseScript::Simplified), "学校の時間");
    }
}
