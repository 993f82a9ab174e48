//! Where cues and lines break, and when cues are shown, by example.

use super::*;
use crate::output::tests::{segment, speech, word};

fn narrow(max_line_width: usize, max_lines: usize) -> Style {
    Style { max_line_width, max_lines, ..Style::default() }
}

/// Each cue's lines, with a slash between them.
fn cues(text: &str, style: &Style) -> Vec<String> {
    lay_out(&speech(0.0, text), style, 0, None).iter().map(|cue| cue.lines.join("/")).collect()
}

fn times(segment: &Segment) -> Vec<(Millis, Millis)> {
    lay_out(segment, &Style::default(), 0, None).iter().map(|cue| (cue.shown.start, cue.shown.end)).collect()
}

#[test]
fn cues_break_at_sentence_ends_then_clauses_then_pauses() {
    let style = narrow(42, 1);
    assert_eq!(
        cues("One two three four. Five six seven, eight _ nine ten eleven", &style),
        ["One two three four.", "Five six seven, eight nine ten eleven"]
    );
    assert_eq!(
        cues("One two three four, five six _ seven eight nine ten eleven", &style),
        ["One two three four,", "five six seven eight nine ten eleven"]
    );
    assert_eq!(
        cues("One two three four _ five six seven eight nine ten eleven", &style),
        ["One two three four", "five six seven eight nine ten eleven"]
    );
}

#[test]
fn short_sentences_that_fit_share_one_cue() {
    assert_eq!(
        cues("The train left an hour ago. Nobody told us about it.", &Style::default()),
        ["The train left an hour ago./Nobody told us about it."]
    );
}

#[test]
fn lines_are_balanced() {
    let style = Style::default();
    assert_eq!(
        cues("one two three four five six seven eight nine", &style),
        ["one two three four five/six seven eight nine"]
    );
    assert_eq!(
        cues("Well, one two three four five six seven eight", &style),
        ["Well, one two three four/five six seven eight"]
    );
}

#[test]
fn titles_and_articles_stay_with_their_nouns() {
    let style = Style::default();
    assert_eq!(
        cues("Yesterday we visited Dr. Brown near Cambridge", &style),
        ["Yesterday we visited/Dr. Brown near Cambridge"]
    );
    assert_eq!(
        cues("SOMEBODY HAD OPENED THE KITCHEN WINDOW AGAIN", &style),
        ["SOMEBODY HAD OPENED/THE KITCHEN WINDOW AGAIN"]
    );
}

#[test]
fn no_stub_follows_a_full_cue() {
    assert_eq!(
        cues("one two three four five six seven eight, nine ten", &narrow(42, 1)),
        ["one two three four five", "six seven eight, nine ten"]
    );
}

#[test]
fn chinese_counts_double_and_keeps_words_whole() {
    let words = ["我们", "今天", "下午", "在", "图书馆", "讨论", "这个", "问题", "然后", "一起", "去", "餐厅", "吃饭"];
    let word_ends: Vec<_> = (1..=words.len()).map(|count| words[..count].concat()).collect();
    for width in 6..=44 {
        let mut read = String::new();
        for line in cues(&words.concat(), &narrow(width, 2)).join("/").split('/') {
            read += line;
            assert!(line.chars().count() * 2 <= width && word_ends.contains(&read), "{width}: {line}");
        }
        assert_eq!(read, words.concat());
    }
}

#[test]
fn chinese_breaks_before_a_conjunction_rather_than_a_particle() {
    assert_eq!(
        cues("今天下午外面下雨所以我们决定留在家里看书", &narrow(30, 2)),
        ["今天下午外面下雨/所以我们决定留在家里看书"]
    );
    assert_eq!(cues("这是我们的新朋友", &narrow(12, 2)), ["这是我们的/新朋友"]);
}

#[test]
fn japanese_lines_never_start_with_a_small_kana_or_a_long_vowel_mark() {
    for width in 6..=30 {
        for line in
            cues("きょうはちょっとコーヒーショップでチョコレートケーキを買った", &narrow(width, 2)).join("/").split('/')
        {
            assert!(!line.starts_with(['ょ', 'っ', 'ョ', 'ッ', 'ー']), "{width}: {line}");
        }
    }
}

#[test]
fn marks_that_come_as_words_stay_with_their_text() {
    let words = "他说「你好」。再见".chars().zip(0..).map(|(mark, at)| word(&mark.to_string(), at as f64 / 4.0, 0.0));
    let cues = lay_out(&segment(0.0, 3.0, words.collect()), &narrow(10, 3), 0, None);
    assert_eq!(cues[0].lines, ["他说", "「你好」。", "再见"]);
}

#[test]
fn a_word_wider_than_a_line_stands_alone() {
    assert_eq!(cues("an incomprehensibility is it", &narrow(10, 3)), ["an/incomprehensibility/is it"]);
}

#[test]
fn a_lone_cue_takes_its_segments_bounds_when_they_are_near() {
    let words = || vec![word("good", 30.113, 30.409), word("evening", 30.479, 30.75)];
    assert_eq!(times(&segment(29.86, 31.55, words())), [(29_860, 31_550)]);
    assert_eq!(times(&segment(28.0, 33.0, words())), [(30_113, 30_750)]);
}

#[test]
fn bounds_give_way_to_the_longest_cue() {
    assert_eq!(times(&segment(0.0, 7.5, vec![word("long", 0.3, 4.0), word("words", 4.0, 6.9)])), [(0, 6_900)]);
    assert_eq!(times(&segment(0.0, 20.0, vec![word("Goal!", 0.3, 19.9)])), [(300, 7_300)]);
}

#[test]
fn a_long_pause_ends_a_cue_and_brief_cues_are_lengthened() {
    let words = vec![word("Go.", 1.0, 1.1), word("Now.", 2.2, 2.3), word("Run!", 4.0, 4.1)];
    assert_eq!(times(&segment(0.0, 4.2, words)), [(1_000, 1_500), (2_200, 2_700), (3_700, 4_200)]);
}

#[test]
fn a_flicker_between_cues_is_closed() {
    let words = vec![word("slow", 0.0, 4.0), word("words", 4.1, 8.0), word("here", 8.5, 12.0)];
    assert_eq!(times(&segment(0.0, 12.0, words)), [(0, 4_100), (4_100, 8_000), (8_500, 12_000)]);
}

#[test]
fn a_cue_ends_at_a_long_pause_rather_than_where_there_is_none() {
    let text = "HE WALKED HOME AND THE RAIN KEPT FALLING UPON EVERY ROOF WHILE NOBODY CAME NEAR HIM ALL NIGHT";
    for before_pause in 3..=15 {
        let mut segment = speech(0.0, text);
        for word in &mut segment.words[before_pause..] {
            (word.start, word.end) = (word.start + 0.77, word.end + 0.77);
        }
        let cues = lay_out(&segment, &Style::default(), 0, None);
        let resumed = millis(segment.words[before_pause].start);
        assert!(cues.iter().any(|cue| cue.shown.start == resumed), "{before_pause}: {cues:?}");
    }
}

#[test]
fn a_chinese_plural_stays_whole_in_short_cues() {
    for text in ["各位亲爱的朋友们晚上好欢迎大家", "今天早上我和朋友们去学校喝茶", "请同学们和朋友们打开窗户"]
    {
        for tenths in 8..=35 {
            let style = Style { max_cue_seconds: f64::from(tenths) / 10.0, ..Style::default() };
            let cues = cues(text, &style);
            assert!(cues.iter().all(|cue| !cue.starts_with(['们', '友'])), "{cues:?}");
        }
    }
}
