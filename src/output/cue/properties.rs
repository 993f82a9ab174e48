//! What holds for any text, times and limits.

use proptest::collection::vec;
use proptest::prelude::*;
use unicode_width::UnicodeWidthStr;

use super::split::MAX_PAUSE;
use super::timing::MIN_CUE;
use super::*;
use crate::output::tests::{segment, word};
use crate::text::script;

fn any_word() -> impl Strategy<Value = String> {
    prop_oneof![
        4 => "[a-zA-Z]{1,12}[.,?]?",
        4 => "[我们今天图书馆的きょうっーコヒ][。，」]?",
        1 => "[가-힣]{1,4}|[a-z]{30,60}|[「」。<>&{}\\\\-]{1,3}",
        1 => "[^\\s\\p{Cc}]{1,6}",
    ]
}

/// Segments as the recogniser promises them: words in order, apart, and within the bounds.
fn any_segment() -> impl Strategy<Value = Segment> {
    let pause = prop_oneof![8 => 0..100u32, 1 => 0..2500u32];
    let length = prop_oneof![20 => 1..600u32, 1 => 1..9000u32];
    let words = vec((any_word(), pause, length), 1..80);
    (words, 0..200_000_000u32, 0..1500u32, proptest::option::of(0..12usize)).prop_map(
        |(words, start, tail, channel)| {
            let seconds = |time| f64::from(time) / 1000.0;
            let mut time = start;
            let words = words.iter().map(|(text, pause, length)| {
                time += pause + length;
                word(text, seconds(time - length), seconds(time))
            });
            let words = words.collect();
            Segment { channel, ..segment(seconds(start), seconds(time + tail), words) }
        },
    )
}

fn any_style() -> impl Strategy<Value = Style> {
    let width = prop_oneof![9 => 0..90usize, 1 => Just(usize::MAX)];
    let lines = prop_oneof![9 => 0..5usize, 1 => Just(usize::MAX)];
    let seconds = prop_oneof![9 => 0.0..12.0, 1 => Just(f64::INFINITY)];
    (width, lines, seconds).prop_map(|(max_line_width, max_lines, max_cue_seconds)| Style {
        max_line_width,
        max_lines,
        max_cue_seconds,
        ..Style::default()
    })
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn every_word_is_shown_in_order_and_within_the_limits(segment in any_segment(), style in any_style()) {
        let cues = lay_out(&segment, &style, 0, None);
        let longest = millis(style.max_cue_seconds).max(1);
        let mut unread = segment.words.as_slice();
        let mut earliest = millis(segment.start);
        for (index, cue) in cues.iter().enumerate() {
            prop_assert!((1..=style.max_lines.max(1)).contains(&cue.lines.len()));
            let (before, mut indent) = (unread, Label::of(&segment).prefix().width());
            for line in &cue.lines {
                let joined = |count| script::join_words(unread[..count].iter().map(|word| word.text.as_str()));
                let count = (1..=unread.len()).find(|&count| joined(count) == *line).expect("the next words");
                prop_assert!(count == 1 || indent + line.width() <= style.max_line_width.max(1));
                (unread, indent) = (&unread[count..], 0);
            }
            let words = &before[..before.len() - unread.len()];
            prop_assert_eq!(&cue.text, &script::join_words(words.iter().map(|word| word.text.as_str())));
            prop_assert!(words.windows(2).all(|pair| millis(pair[1].start) - millis(pair[0].end) <= MAX_PAUSE));

            let Range { start, end } = cue.shown;
            let latest = cues.get(index + 1).map_or(millis(segment.end), |next| next.shown.start);
            prop_assert!(earliest <= start && start < end && end <= latest && end - start <= longest);
            prop_assert!(start <= millis(words[0].start));
            prop_assert!(end >= millis(words[words.len() - 1].end) || (words.len() == 1 && end - start == longest));
            prop_assert!(end - start >= MIN_CUE.min(longest) || (start, end) == (earliest, latest));
            earliest = end;
        }
        prop_assert!(unread.is_empty());
    }

    #[test]
    fn disorderly_input_still_loses_nothing_and_never_overlaps(
        words in vec(("(?s).{0,5}", prop::num::f64::ANY, -1.0..30.0), 0..30),
        bounds in (-1.0..30.0, prop::num::f64::ANY),
        style in any_style(),
    ) {
        let words = words.iter().map(|(text, start, end)| word(text, *start, *end)).collect();
        let segment = segment(bounds.0, bounds.1, words);
        let cues = lay_out(&segment, &style, 5000, None);
        let lines: Vec<_> = cues.iter().flat_map(|cue| cue.lines.clone()).collect();
        prop_assert!(lines.iter().all(|line| !line.is_empty() && *line == escape::single_line(line)));
        prop_assert_eq!(lines.concat().replace(' ', ""), escape::single_line(&segment.text).replace(' ', ""));
        let mut earliest = 5000;
        for cue in &cues {
            prop_assert!(earliest <= cue.shown.start && !cue.shown.is_empty());
            earliest = cue.shown.end;
        }
    }
}
