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
    let text = crate::text::script::join_words(words.iter().map(|word| &word.text[..]));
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
fn a_long_segment_with_many_edits_keeps_the_time_of_every_word_that_stays() {
    let word =
        |at: u32| Word { text: format!("w{}", at % 997), start: at.into(), end: (at + 1).into(), probability: 0.5 };
    let edit = |at: u32| match at % 11 {
        3 => String::new(),
        7 => "two words".into(),
        _ => word(at).text,
    };
    let text = Vec::from_iter((0..5000).map(edit)).join(" ");
    let mut segment = Segment { end: 5000.0, text, words: (0..5000).map(word).collect(), ..Segment::default() };
    fit_words_to_text(&mut segment);
    let stayed = segment.words.into_iter().filter(|word| word.probability == 0.5);
    assert!(stayed.eq((0..5000).filter(|at| ![3, 7].contains(&(at % 11))).map(word)));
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
fn rules_are_read_as_their_writers_mean_them() {
    for rules in [
        r#""cat" => "dog""#,
        "'cat'=>'dog',",
        "“cat” => “dog” #note",
        "「cat」=>「dog」",
        "„cat“ => „dog“ ; note",
        r#""cat => dog""#,
        "cat ==> dog\t\t",
        "# pets\n#pets\n// cat => cow\n## cat => cow\ncat => dog  # as asked",
    ] {
        assert_eq!(replaced(rules, "my cat sat").text, "my dog sat", "{rules}");
    }
    let rules = "c sharp => C#\nfirst => #1\n'dune' => '\"Dune\"'\num => \"\"\n\"#2\" => \"second\"";
    assert_eq!(replaced(rules, "c sharp first um dune #2").text, "C# #1 \"Dune\" second");
    assert_eq!(replaced("'cat' => 'a # b'", "my cat").text, "my a # b");
    for unclear in [
        "one => # 1",
        "a => b ; c",
        "a => b #c",
        r#""a" => "\"b\"""#,
        r#"“a” => “b""#,
        r"stop => .\n",
        "a => b => c",
        "#cat => dog",
        r#"dune => "Dune""#,
        r#""cat => dog"#,
    ] {
        let error = Replacements::default().add_list(format!("x => y\n{unclear}").as_bytes()).unwrap_err();
        assert!(error.to_string().starts_with("line 2 "), "{error}");
    }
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
