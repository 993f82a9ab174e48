//! Made-up recognitions, in which each letter takes 50 ms, a space 50 ms, and a `|` a pause of half a second.

use proptest::prelude::*;

use super::*;
use crate::Word;

fn heard(said: &str) -> (Segment, f64) {
    let (mut segment, mut time) = (Segment::default(), 0.0);
    for word in said.split_whitespace() {
        let end = time + if word == "|" { 0.5 } else { 0.05 * word.chars().count() as f64 };
        segment.words.extend((word != "|").then(|| Word { text: word.into(), start: time, end, probability: 1.0 }));
        time = end + 0.05;
    }
    (segment, time)
}

fn align(text: &str, said: &str) -> Aligned {
    let ((segment, end), mut aligner) = (heard(said), Aligner::default());
    aligner.add(&[segment], &[]);
    aligner.finish(&KnownText::parse(text.as_bytes()).unwrap(), 0.0, Some(end), &Pool::new(1))
}

/// The heard word with which each line starts, or `-` for a line that was not heard.
fn starts(text: &str, said: &str) -> String {
    let words = heard(said).0.words;
    let first = |line: &Segment| match words.iter().find(|word| word.start == line.start) {
        _ if line.aligned == Some(false) => "-",
        word => word.map_or("?", |word| &word.text),
    };
    Vec::from_iter(align(text, said).segments.iter().map(first)).join(" ")
}

#[test]
fn lines_are_found_through_the_model_s_mistakes() {
    let text = "“Mr. Ottley’s café,” she said.\nRodolfo, who—though he had no ichthyosaurus—left!";
    let said = "MISTER OATLEYS CAFE SHE SAID | RUDOLPHU WHOTHOUGH HE HAD NO ICTHIO SAURUS LEFT";
    let Aligned { segments, warnings } = align(text, said);
    assert_eq!((starts(text, said), warnings), ("MISTER RUDOLPHU".into(), vec![]));
    for (segment, line) in segments.iter().zip(text.lines()) {
        let words = Vec::from_iter(segment.words.iter().map(|word| &word.text[..]));
        assert_eq!((&segment.text[..], &words.join(" ")[..]), (line, line));
    }
}

#[test]
fn numbers_stand_for_their_words_on_either_side() {
    let said = "it was in nineteen eighty four | twelve | five dollars went missing";
    assert_eq!(starts("It was in 1984.\n12\n$5 went missing.", said), "it twelve five");
    let Aligned { segments, warnings } = align("It was in 1984.\n12\n$5 went missing.", said);
    let (year, words) = (&segments[0].words[3], heard(said).0.words);
    assert_eq!((year.start, year.end, warnings), (words[3].start, words[5].end, vec![]));
    assert_eq!(starts("Two hundred and nine came.\nThey left at six.", "209 came | they left at 6"), "209 they");
    assert_eq!(starts("1984 was long.", "not in the text at all | nineteen eighty four was long"), "nineteen");
}

#[test]
fn unspoken_lines_and_unwritten_speech_are_reported() {
    let text = "Good morning to you all.\nThis line was cut from the film.\nYes.\nLet us begin with the minutes.";
    let said = "good morning to you all | sorry is this thing switched on | let us begin with the minutes";
    assert_eq!(starts(text, said), "good - - let");
    let expected = [
        "line 2 was not heard: \"This line was cut from the film.\"",
        "line 3 was not heard: \"Yes.\"",
        "the speech from 1.8 to 3.3 s is not in the text: \"sorry is this thing switched on\"",
    ];
    assert_eq!(Vec::from_iter(align(text, said).warnings.into_iter().map(|warning| warning.message)), expected);
    assert_eq!(starts("Are you there?\nNo.\nI thought so.", "are you there | no | i thought so"), "are no i");
    assert_eq!(starts("Совсем другой язык.", "nothing like it"), "-");
    assert_eq!(starts("Anything at all.", ""), "-");

    let warnings =
        align("We met on Monday, as had been arranged before, and agreed.", "we met on monday and agreed").warnings;
    assert!(
        matches!(&warnings[..], [only] if only.message.starts_with("part of line 1 was not heard")),
        "{warnings:?}"
    );
}

#[test]
fn chinese_matches_in_either_script() {
    assert_eq!(starts("我們明天見。\n沒有說過這句話。\n請打開窗戶。", "我 们 明 天 见 | 请 打 开 窗 户"), "我 - 请");
}

#[test]
fn a_mark_between_spaces_keeps_them() {
    let words = align("« Bonjour ! » — Comment ça va ?", "bonjour comment ca va").segments.remove(0).words;
    assert_eq!(Vec::from_iter(words.iter().map(|word| &word.text[..])), ["« Bonjour ! »", "— Comment", "ça", "va ?"]);
}

#[test]
fn a_long_text_that_repeats_itself_is_cut_into_small_blocks() {
    let verse = ["the quick brown fox jumps over it", "a lazy dog sleeps in the sun", "and nobody minds at all"];
    let (text, said) = (verse.repeat(700).join("\n"), verse.repeat(700).join(" | "));
    assert_eq!(starts(&text, &said), ["the a and"; 700].join(" "));

    for said in [said, "zzz qqq ".repeat(9_000)] {
        let slots = Vec::from_iter(lattice::of_words(&heard(&said).0.words));
        let blocks = blocks::cut(&Letters::of(&KnownText::parse(text.as_bytes()).unwrap()), &slots);
        assert!(blocks.iter().all(|block| block.letters.len() * block.slots.len() <= 1 << 24));
    }
}

#[test]
fn a_run_that_was_cut_short_says_nothing_of_the_lines_to_come() {
    let mut aligner = Aligner::default();
    aligner.add(&[heard("the first line").0], &[]);
    let text = KnownText::parse(b"The first line.\nAnother would follow.").unwrap();
    let Aligned { segments, warnings } = aligner.finish(&text, 0.0, None, &Pool::new(1));
    assert_eq!((segments.len(), warnings.len()), (1, 0));
}

#[test]
fn srt_is_read_as_editors_save_it() {
    let cues = |srt: &str| {
        let text = KnownText::parse(srt.as_bytes()).map_err(|cause| cause.to_string())?;
        Ok::<_, String>(Vec::from_iter(text.lines.iter().map(|line| line.text.clone())))
    };
    let clean =
        "1\n00:00:01,000 --> 00:00:02,000\n<i>Route</i>\n66\n\n2\n00:00:03,000 --> 00:00:04,000\n{\\an8}1 < 2\n";
    for srt in [clean.into(), clean.replace('\n', "\r\r\n"), clean.replace("\n\n", "\n"), clean.replace(',', ".")] {
        assert_eq!(cues(&srt).unwrap(), ["Route 66", "1 < 2"]);
    }
    assert!(cues(&format!("WEBVTT\n\n{clean}")).unwrap_err().contains("line 1 is no part of a cue"));
    assert!(cues(&clean.replace("03,000 -->", "03,000 ->")).unwrap_err().contains("line 7 does not hold"));
    assert!(cues(" \n...\n").unwrap_err().contains("no words"));
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn any_text_gets_every_line_with_ordered_times(text in "a([ab7 好♪.]{0,12}\n){1,8}", said in "([ab7好]{1,4} |\\| ){0,20}") {
        let segments = align(&text, &said).segments;
        let lines = Vec::from_iter(text.lines().map(str::trim).filter(|line| !line.is_empty()));
        prop_assert_eq!(Vec::from_iter(segments.iter().map(|segment| &segment.text[..])), lines);
        let times = segments.iter().flat_map(|segment| {
            let words = segment.words.iter().flat_map(|word| [word.start, word.end]);
            [segment.start].into_iter().chain(words).chain([segment.end])
        });
        let times = Vec::from_iter([0.0].into_iter().chain(times).chain([heard(&said).1]));
        prop_assert!(times.is_sorted_by(|one, other| *one <= other + 1e-9), "{times:?}");
    }
}
