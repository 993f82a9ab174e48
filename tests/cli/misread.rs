//! Commands and files that could be taken for something else.

use serde_json::json;

use crate::data_sets::column;
use crate::harness::{A, Launch, Run, Sandbox, data};
use crate::wav::{self, clip, silence};

fn convert(json: impl AsRef<[u8]>, flags: &str) -> Run {
    Sandbox::new().bare(&format!("convert - {flags}")).feed(json.as_ref())
}

#[test]
fn an_extension_that_promises_another_format_is_refused_before_any_work() {
    let sandbox = Sandbox::new();
    for name in ["film.mp4", "notes.PDF", "notes.xlsx", "cues.ttml", "all.jsonl.gz"] {
        sandbox.bare(&format!("a.wav -m none.gguf -o {name}")).finish().fails(2, "--format");
        sandbox.bare(&format!("convert none.json -o {name}")).finish().fails(2, "--format");
        assert!(!sandbox.path(name).exists());
    }
    sandbox.run("a.wav -o notes.pdf --format txt").exits(0);
}

#[test]
fn a_command_may_follow_the_log_s_flags_and_is_never_taken_for_a_recording() {
    let sandbox = Sandbox::new();
    sandbox.run("a.wav -o a.json").exits(0);
    sandbox.bare("-q convert a.json").finish().prints(&[A]);
    sandbox.bare("--format srt convert a.json").finish().fails(2, "the command goes before");
}

#[test]
fn a_manifest_s_row_sets_its_own_language() {
    let sandbox = Sandbox::new();
    sandbox.copy(data("clips/ko.flac"), "ko.flac");
    let rows =
        [json!({}), json!({"lang": "ko-KR"}), json!({"language": "Korean"}), json!({"lang": "de"})].map(|mut row| {
            row["audio_filepath"] = "ko.flac".into();
            format!("{row}\n")
        });
    let run = sandbox.command("--manifest - -l en --format jsonl").feed(rows.concat().as_bytes());
    let texts = column(&run.fails(1, "does not know the language \"de\"").stdout, "pred_text");
    let is_korean = |row: usize| texts[row].as_str().unwrap().contains(|own| ('가'..='힣').contains(&own));
    assert_eq!([0, 1, 2].map(is_korean), [false, true, true]);
}

#[test]
fn a_cell_never_starts_as_a_formula() {
    let texts = ["=1+1", "+5 degrees", "- Yes.", "@ada", "\"=A1\"", "a = b"];
    let segments =
        texts.iter().zip(0..).map(|(text, at)| json!({"start": at, "end": at + 1, "text": text, "speaker": "=B2"}));
    let tsv = convert(json!({"segments": Vec::from_iter(segments)}).to_string(), "--format tsv").exits(0).stdout;
    for (row, text) in tsv.lines().skip(1).zip(texts) {
        let joiner = if text == "a = b" { "" } else { "\u{2060}" };
        assert!(row.ends_with(&format!("000\t{joiner}{text}\t\u{2060}=B2")), "{row}");
    }
}

#[test]
fn an_answer_with_only_words_is_cut_at_its_pauses() {
    let word = |word, start: f64| json!({"word": word, "start": start, "end": start + 0.5});
    let words = [word("Good", 1.0), word("morning", 1.5), word("Sit", 5.0), word("down", 5.5)];
    let answer = json!({"task": "transcribe", "text": "Good morning. Sit down!", "words": words});
    convert(answer.to_string(), "--format tsv").prints(&[
        "start\tend\ttext",
        "1000\t2000\tGood morning.",
        "5000\t6000\tSit down!",
    ]);
    convert(r#"{"text": "", "words": []}"#, "").prints(&[]);
}

#[test]
fn whisper_cpp_may_cut_a_character_in_two() {
    let piece = |text: &[u8], at: usize, more: &[u8]| {
        [format!(r#"{{"offsets":{{"from":{at}000,"to":{at}900}},"text":""#).as_bytes(), text, b"\"", more, b"}"]
            .concat()
    };
    let file = |pieces: &[Vec<u8>]| [&b"{\"transcription\":["[..], &pieces.join(&b','), b"]}"].concat();
    let cat = "猫".as_bytes();
    let tokens = [&b",\"tokens\":["[..], &piece(&cat[..2], 1, b""), b",", &piece(&cat[2..], 1, b""), b"]"].concat();
    convert(file(&[piece("我的猫".as_bytes(), 1, &tokens)]), "").prints(&["我的猫"]);
    convert(file(&[piece(&cat[..2], 1, b""), piece(&[&cat[2..], "好".as_bytes()].concat(), 2, b"")]), "")
        .prints(&["猫", "好"]);
    convert(file(&[piece(b" Good.", 1, b""), piece(b"\xC3", 2, b""), piece(b" Sit.", 3, b"")]), "")
        .prints(&["Good.", "Sit."]);
    convert(b"{\"segments\":[{\"start\":0,\"end\":1,\"text\":\"caf\xE9 noir\"}]}", "").fails(1, "UTF-8");
}

#[test]
fn a_warning_s_code_and_time_survive_a_conversion() {
    let sandbox = Sandbox::new();
    sandbox.write("cut.wav", &wav::mono(&[clip("a"), silence(4)].concat())[..192_044]);
    let direct = sandbox.run("cut.wav --format json").exits(0).stdout;
    let result = convert(&direct, "--format json").json();
    let expected = json!([{"code": "truncated_audio", "message": result["warnings"][0], "start": 6.0, "end": 6.0}]);
    assert_eq!(result["warning_details"], expected);
    let older = convert(r#"{"schema": 1, "segments": [], "warnings": ["odd"]}"#, "--format json").json();
    assert_eq!((&older["warnings"], &older["warning_details"][0]["code"]), (&json!(["odd"]), &json!("other")));
}
