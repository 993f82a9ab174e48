//! Made-up recognitions, in which each letter takes 50 ms, a space 50 ms, and a `|` a pause of half a second.

use std::ops::Range;

use proptest::prelude::*;

use super::*;
use crate::Word;
use crate::testing::noise;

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
    let ((segment, end), text) = (heard(said), KnownText::parse(text.as_bytes()).unwrap());
    let mut aligner = Aligner::new(&text, true);
    aligner.add(&[segment], &[]);
    aligner.finish(0.0, Some(end), &Pool::new(1)).unwrap()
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
    let Aligned { segments, warnings, .. } = align(text, said);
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
    let Aligned { segments, warnings, .. } = align("It was in 1984.\n12\n$5 went missing.", said);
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
    let text = KnownText::parse(b"The first line.\n[thunder]\nAnother would follow.").unwrap();
    let mut aligner = Aligner::new(&text, true);
    aligner.add(&[heard("the first line").0], &[]);
    let Aligned { segments, warnings, .. } = aligner.finish(0.0, None, &Pool::new(1)).unwrap();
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
    assert!(cues(&format!("A title\n\n{clean}")).unwrap_err().contains("line 1 is no part of a cue"));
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

#[test]
fn a_sound_or_a_name_takes_no_speech() {
    let said = "and in woe | then the leader parted | note this well | no";
    let text = "[distant thunder rumbling] Then the leader parted.\nNote: this well.\n(sighs)\nDR WOE: No.";
    assert_eq!(starts(text, said), "then note - no");
    assert_eq!(starts("Ada: in woe.\nAda: Then the leader parted.", said), "in then");
    assert_eq!(align(text, said).warnings.len(), 1);
}

/// Made-up sentences of one to five seconds, with pauses of up to three.
fn sentences(seed: u64, count: usize) -> Vec<Range<f64>> {
    let (mut dice, mut end) = (noise(seed).map(|own| f64::from(own.abs().min(1.0))), 1.0);
    let sentence = |_| {
        let start = end + 0.2 + 3.0 * dice.next().unwrap().powi(2);
        end = start + 1.0 + 4.0 * dice.next().unwrap();
        start..end
    };
    (0..count).map(sentence).collect()
}

/// With cues in a language that nobody speaks.
fn retime(cues: &[Range<f64>], speech: &[Range<f64>]) -> Result<Aligned> {
    let cue = |cue: &Range<f64>| format!("0:0:{:.3} --> 0:0:{:.3}\nZzz zzz.\n\n", cue.start, cue.end);
    let text = KnownText::parse(String::from_iter(cues.iter().map(cue)).as_bytes())?;
    let mut aligner = Aligner::new(&text, false);
    let recognised = speech.iter().filter(|sentence| {
        let [start, end] = [sentence.start, sentence.end].map(|time| (time * 16_000.0) as u64);
        aligner.listen(&Speech {
            start,
            loudness: vec![30.0; (end - start) as usize / 160],
            ..Speech::without_audio(end)
        })
    });
    assert!(recognised.count() < 60);
    aligner.finish(0.0, Some(speech[speech.len() - 1].end + 2.0), &Pool::new(2))
}

#[test]
fn old_times_are_fitted_by_a_rate_and_a_shift_for_each_scene() {
    let (all, rate) = (sentences(1, 200), 25.0 / 23.976);
    let cues = Vec::from_iter(all.iter().map(|own| own.start * rate + 12.0..own.end * rate + 12.0));
    // Ten sentences are cut, and later a silent scene is added.
    let moved = |index: usize| {
        [(70, all[60].start - all[70].start), (140, 20.0)].map(|(from, by)| if index >= from { by } else { 0.0 })
    };
    let truth = all.iter().enumerate().filter(|(index, _)| !(60..70).contains(index));
    let truth = Vec::from_iter(
        truth
            .map(|(index, own)| [own.start, own.end].map(|time| time + moved(index)[0] + moved(index)[1]))
            .map(|[start, end]| start..end),
    );
    let Aligned { segments, warnings, note } = retime(&cues, &truth).unwrap();
    let (found, gone): (Vec<_>, Vec<_>) = segments.iter().partition(|segment| segment.aligned == Some(true));
    assert!(gone.len() == 10 && gone.iter().all(|segment| segment.start == segment.end), "{note:?} {warnings:?}");
    for (segment, sentence) in found.iter().zip(&truth) {
        assert!(
            (segment.start - sentence.start).abs() < 0.1 && (segment.end - sentence.end).abs() < 0.1,
            "{segment:?}"
        );
    }
    assert!(note.unwrap().contains("from 23.976 to 25 frames a second, and moved in 3 pieces"));
    assert!(matches!(&warnings[..], [only] if only.message.contains("lacks the scene of the 10 cues")), "{warnings:?}");
}

#[test]
fn right_times_stay_and_those_of_other_speech_are_refused() {
    for (seed, count) in (2..22).zip([6, 12, 30, 100].into_iter().cycle()) {
        let (speech, early) = (sentences(seed, count), |own: &Range<f64>| own.start - 0.15..own.end + 0.1);
        let kept = retime(&Vec::from_iter(speech.iter().map(early)), &speech).unwrap().segments;
        assert!(kept.iter().zip(&speech).all(|(segment, own)| (segment.start - early(own).start).abs() < 0.001));
        let refusal = retime(&sentences(seed + 100, count), &speech).map(|aligned| aligned.note).unwrap_err();
        assert!(refusal.to_string().contains("do not fit this recording"));
    }
}
