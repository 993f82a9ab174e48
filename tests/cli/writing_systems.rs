//! Other programs' JSON in French, Thai and Chinese, through every kind of output.

use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::harness::{Launch, Sandbox, cue_times, words};

/// As Whisper saves one segment.
fn with_pieces(language: &str, pieces: &[(&str, f64, f64)]) -> Sandbox {
    let timed =
        Vec::from_iter(pieces.iter().map(|(word, start, end)| json!({"word": word, "start": start, "end": end})));
    let (text, end) = (String::from_iter(pieces.iter().map(|piece| piece.0)), pieces[pieces.len() - 1].2);
    let (sandbox, segment) = (Sandbox::new(), json!({"start": 0, "end": end, "text": text, "words": timed}));
    sandbox.write("in.json", json!({"language": language, "segments": [segment]}).to_string());
    sandbox
}

fn convert(sandbox: &Sandbox, flags: &str) -> String {
    sandbox.bare(&format!("convert in.json --format {flags}")).finish().exits(0).stdout
}

#[test]
fn french_pieces_keep_their_times_and_a_question_mark_its_sentence() {
    let first = [(" Tu", 0.0, 0.3), (" as", 0.3, 0.5), (" l", 0.5, 0.6), ("'heure", 0.6, 1.0), (" ?", 1.0, 1.1)];
    let second = [(" Peut", 4.0, 4.3), ("-être", 4.3, 4.6), (" demain.", 4.6, 5.2)];
    let expected = "start\tend\ttext\n0\t1100\tTu as l'heure ?\n4000\t5200\tPeut-être demain.\n";
    assert_eq!(convert(&with_pieces("fr", &[&first[..], &second].concat()), "tsv"), expected);
}

#[test]
fn thai_clauses_are_broken_between_words_and_keep_their_spaces() {
    let clauses = ["มนุษย์สามารถปรับตัวให้เข้ากับสิ่งแวดล้อมได้มากที่สุด", " ฉันคิดว่าเขามีภูมิต้านทานต่อโรคไข้หวัด"];
    let sandbox = with_pieces("th", &[(clauses[0], 0.0, 9.0), (clauses[1], 9.0, 16.0)]);
    let tsv = convert(&sandbox, "tsv --max-line-width 20 --max-lines 1");
    let cues = Vec::from_iter(tsv.lines().skip(1).map(|row| row.rsplit('\t').next().unwrap()));
    assert_eq!(cues.concat().replace(' ', ""), clauses.concat().replace(' ', ""));
    assert!(cues.iter().all(|cue| cue.width() <= 20) && cue_times(&tsv).iter().all(|(start, end)| end - start <= 7000));
    let whole = convert(&sandbox, "srt --max-line-width 200 --max-cue-seconds 30 --highlight-words");
    assert!(whole.replace("<u>", "").replace("</u>", "").contains(&clauses.concat()), "{whole}");
    let result = serde_json::from_str(&convert(&sandbox, "json")).unwrap();
    assert_eq!(words(&result)[1]["word"], "สามารถ");
}

#[test]
fn chinese_gets_full_width_marks() {
    let sandbox = with_pieces("zh", &[("生于", 0.0, 1.0), ("1990,", 1.0, 2.0), ("对吗?", 2.0, 3.0)]);
    assert_eq!(convert(&sandbox, "txt"), "生于1990，对吗？\n");
    assert!(convert(&sandbox, "srt").contains("生于1990，对吗？"));
}
