//! Writes Chinese in the script that was asked for, with OpenCC's dictionaries.

use crate::script::Script;
use crate::{ChineseScript, Segment};

pub(crate) fn convert_chinese(segment: &mut Segment, script: ChineseScript) {
    // Japanese shares the characters, and has forms of its own.
    let has = |wanted: Script| segment.text.chars().any(|character| Script::of(character) == wanted);
    if !has(Script::Han) || segment.language.as_deref().map_or(has(Script::Kana), |language| language == "ja") {
        return;
    }
    // By way of the other script: the dictionaries know phrases in one only, and 干 or 么 belongs to both.
    let convert = |text: &str| match script {
        ChineseScript::Simplified => hanconv::tw2s(hanconv::s2tw(hanconv::t2s(text))),
        ChineseScript::Traditional => hanconv::s2tw(hanconv::t2s(text)),
    };
    segment.text = convert(&segment.text);
    // A character's form may depend on its neighbours, and conversion keeps the number of characters.
    let line = convert(&segment.words.iter().map(|word| &word.text[..]).collect::<String>());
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
    fn japanese_is_left_alone() {
        assert_eq!(converted("学校の時間", "ja", ChineseScript::Simplified), "学校の時間");
    }
}
