//! Edited text and replacements.

use super::*;
use crate::{Segment, Word};

/// From 1 s on, each word takes a second.
fn spoken(words: &str) -> Segment {
    let word = |(text, start): (&str, u8)| Word {
        text: text.into(),
        start: start.into(),
        end: f64::from(start + 1),
        probability: 0.5,
    };
    let words: Vec<_> = words.split(' ').zip(1..).map(word).collect();
    let text = crate::script::join_words(words.iter().map(|word| &word.text[..]));
    Segment { start: 1.0, end: 1.0 + words.len() as f64, text, words, ..Segment::default() }
}

fn shown(segment: &Segment) -> String {
    Vec::from_iter(segment.words.iter().map(|word| format!("{} {}-{}", word.text, word.start, word.end))).join(", ")
}

fn edited(words: &str, text: &str) -> String {
    let mut segment = Segment { text: text.into(), ..spoken(words) };
    assert!(fit_words_to_text(&mut segment));
    shown(&segment)
}

#[test]
fn words_that_stay_keep_their_times_and_new_ones_take_the_place_of_the_old() {
    assert_eq!(edited("the kitten door", "The kitchen door."), "The 1-2, kitchen 2-3, door. 3-4");
    assert_eq!(edited("is any one in", "is anyone in"), "is 1-2, anyone 2-4, in 4-5");
    assert_eq!(edited("go onto it", "go on to it"), "go 1-2, on 2-2.5, to 2.5-3, it 3-4");
    assert_eq!(edited("so um yes", "so yes"), "so 1-2, yes 3-4");
    assert_eq!(edited("open door", "now open the door"), "now 1-1.5, open 1.5-1.75, the 1.75-2, door 2-3");
    assert_eq!(edited("天 汽 好", "天气好。"), "天 1-2, 气 2-3, 好。 3-4");
    assert_eq!(edited("gone", ""), "");
}

#[test]
fn unedited_text_changes_nothing_and_words_outside_a_moved_segment_are_timed_anew() {
    for words in ["Hello, world.", "天气 很好。"] {
        let mut segment = spoken(words);
        assert!(!fit_words_to_text(&mut segment));
        assert_eq!(segment, spoken(words));
    }
    let mut moved = Segment { start: 10.0, end: 12.0, ..spoken("one two") };
    fit_words_to_text(&mut moved);
    assert_eq!(shown(&moved), "one 10-11, two 11-12");
}

fn replaced(rules: &str, words: &str) -> Segment {
    let (mut replacements, mut segment) = (Replacements::default(), spoken(words));
    replacements.add_list(rules.as_bytes()).unwrap();
    replacements.apply(&mut segment);
    segment
}

#[test]
fn replacements_match_whole_words_in_any_case_and_the_longest_wins() {
    let rules = "\u{feff}cat => dog\r\n\r\nNew  York => NYC\nnew => old\ndon => Don\ndog => wolf\n天汽 => 天气\nc++ => C++\num =>\n5 => five";
    for (heard, written) in [
        ("Cat, scatter the CAT's cats.", "Dog, scatter the dog's cats."),
        ("A new york new day", "A NYC old day"),
        ("don don't", "Don don't"),
        ("今 天 汽 好", "今天气好"),
        ("in c++.", "in C++."),
        ("So, um, yes, um.", "So, yes."),
        ("Um.", ""),
        ("Yes. Um. Okay. Um, no.", "Yes. Okay. No."),
        ("I paid um $20 um .25", "I paid $20 .25"),
        ("Um-hum, 5 or 3.5 or 5,000", "Um-hum, five or 3.5 or 5,000"),
    ] {
        assert_eq!(replaced(rules, heard).text, written);
    }
    assert_eq!(shown(&replaced(rules, "to New York. now")), "to 1-2, NYC. 2-4, now 4-5");
}

#[test]
fn a_replacement_finds_a_thai_word_within_its_clause() {
    assert_eq!(shown(&replaced("ชอบ => อยาก", "ฉันชอบกินข้าว")).matches(',').count(), 3);
    assert_eq!(replaced("ชอบ => อยาก\nข้า => x", "ฉันชอบกินข้าว").text, "ฉันอยากกินข้าว");
}

#[test]
fn another_program_s_pieces_keep_their_times_as_our_words() {
    assert_eq!(edited("l 'heure ? Peut -être", "l'heure ? Peut-être"), "l'heure ? 1-4, Peut-être 4-6");
    assert_eq!(edited("ฉันกิน", "ฉันกิน"), "ฉัน 1-1.5, กิน 1.5-2");
}

#[test]
fn a_line_that_is_no_rule_is_named() {
    for (list, cause) in
        [("a => b\n\nc -> d", "line 3 is not `wrong"), ("=> b", "line 1"), ("a=>b\nA=>c", "differently")]
    {
        let error = Replacements::default().add_list(list.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
