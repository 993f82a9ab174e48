//! `sensevox eval` on words.

use crate::commands::on_tiny;
use crate::harness::{A, B, Launch, Sandbox, data};

#[test]
fn eval_counts_errors_against_references() {
    let sandbox = Sandbox::new();
    let eval = |references: &str| {
        sandbox.write("refs.tsv", references);
        on_tiny(&sandbox, "eval --references refs.tsv --vad energy").finish()
    };
    let rates = ["WER 15.38% (2 errors in 13 words, 2 recordings)", "CER 9.33% (7 errors in 75 characters)"];
    let clean = format!("a\t{A}\nb.wav\tGOOD EVENING THANK YOU VERY MUCH\n").replace("open", "close");
    eval(&clean)
        .prints(&rates)
        .says("warning:", "for want of a reference: 1")
        .says("words:", "2 substituted, 0 deleted");
    eval(&format!("\u{feff}id\ttext\n{}", clean.replace("b.wav", "\"b.wav\"")).replace('\n', "\t\r\n")).prints(&rates);
    eval("a,Hello\n").fails(1, "no tab");
    eval("a\tHello\tspeaker 1\n").fails(1, "more than two columns");
    eval("a\tHello\na\tGoodbye\n").fails(1, "two references");
    eval("c\tHello\n").fails(1, "no recording has a reference");
}

#[test]
fn eval_finds_each_recording_by_any_spelling_of_its_path() {
    let sandbox = Sandbox::new();
    sandbox.copy("a.wav", "set/sub/en.wav");
    sandbox.copy("b.wav", "set/other/en.wav");
    sandbox.copy(data("clips/ko.flac"), "set/하.flac");
    let eval = |references: &str| {
        sandbox.write("set/refs.tsv", references);
        on_tiny(&sandbox, "eval --references set/refs.tsv --vad energy --json").finish()
    };
    for name in ["sub/en", "./sub/en.wav", r"sub\en.wav", r".\sub\en", "../set/sub/en.wav"] {
        assert_eq!(eval(&format!("{name}\t{A}\n")).json()["wer"], 0.0, "{name}");
    }
    eval(&format!("en\t{A}\n")).fails(1, "fits both");

    let korean = sandbox.run("set/하.flac").exits(0).stdout;
    let decomposed: String = unicode_normalization::UnicodeNormalization::nfd(&*format!("하\t{korean}")).collect();
    assert_eq!(eval(&decomposed).json()["cer"], 0.0);
}

#[test]
fn saved_results_are_scored_without_a_model() {
    let sandbox = Sandbox::new();
    sandbox.write("refs.tsv", format!("a\t{}\nb\t{B}\n", A.replace("kitchen", "big bedroom")));
    sandbox.run("a.wav b.wav -o all.jsonl").exits(0);
    sandbox.write("all.tsv", format!("\u{feff}b.wav\t{B}\r\n\r\na.wav\t{A}\r\n"));
    for results in ["all.jsonl", "all.tsv"] {
        let run = sandbox.bare(&format!("eval --references refs.tsv --hypotheses {results} --diff")).finish().exits(0);
        let expected = [
            "a.wav: 2 errors in 8 words",
            "  said:  hello world please open the big     bedroom window",
            "  heard: hello world please open the kitchen *       window",
            "                                     S       D",
            "WER 14.29% (2 errors in 14 words, 2 recordings)",
        ];
        assert_eq!(Vec::from_iter(run.stdout.lines().take(5)), expected);
    }
}

#[test]
fn eval_can_disregard_how_english_is_written() {
    let sandbox = Sandbox::new();
    sandbox.write("refs.tsv", "a\tUm, hello world (laughs), please open the kitchen window\n");
    let errors = |flags| {
        let mut command = sandbox.bare("eval a.wav --references refs.tsv --json");
        command.args(crate::harness::defaults()).args(flags).finish().json()["word_errors"].take()
    };
    assert_eq!([errors(&[][..]), errors(&["--normalize", "english"][..])], [2, 0]);
}

#[test]
fn several_references_get_a_row_each_even_if_their_names_are_the_same() {
    let sandbox = Sandbox::new();
    sandbox.copy("a.wav", "one/1.wav");
    sandbox.copy("b.wav", "two/1.wav");
    sandbox.write("one/refs.tsv", format!("1\t{A} Now.\n"));
    sandbox.write("two/refs.tsv", format!("1\t{}\n", B.replace("very ", "")));
    sandbox.run("one two -o all.jsonl").exits(0);
    let rows = [
        "     WER      CER   errors  deleted inserted    words    files  references",
        "  12.50%    8.70%        1        1        0        8        1  one/refs.tsv",
        "  20.00%   18.52%        1        0        1        5        1  two/refs.tsv",
        "  15.38%   12.33%        2        1        1       13        2  total",
    ];
    let eval = "eval --references one/refs.tsv --references two/refs.tsv";
    on_tiny(&sandbox, &format!("{eval} --vad energy")).finish().prints(&rows);
    sandbox.bare(&format!("{eval} --hypotheses all.jsonl")).finish().prints(&rows);
    let report = sandbox.bare(&format!("{eval} --hypotheses all.jsonl --json")).finish().json();
    assert_eq!([&report["sets"][0]["deletions"], &report["sets"][1]["deletions"], &report["insertions"]], [1, 0, 1]);
    sandbox.write("three.tsv", "9\tHello\n");
    sandbox.bare(&format!("{eval} --references three.tsv --hypotheses all.jsonl")).finish().fails(1, "in three.tsv");
}

#[test]
fn a_manifest_s_output_is_scored_against_its_own_text_or_a_table() {
    let sandbox = Sandbox::new();
    let rows = [("a.wav", "utt1", A), ("b.wav", "utt2", "Good morning")];
    let row = |(path, id, text)| serde_json::json!({"audio_filepath": path, "id": id, "text": text}).to_string() + "\n";
    sandbox.write("set.json", rows.map(row).concat());
    sandbox.run("--manifest set.json -o out.jsonl").exits(0);
    sandbox.write("paths.tsv", "b.wav\tGood morning, thank you.\n");
    sandbox.write("ids.tsv", format!("utt2\t{B}\n"));
    let eval = |flags: &str| sandbox.bare(&format!("eval --json --hypotheses {flags}")).finish();
    for (flags, insertions) in [("", 4), ("--references paths.tsv", 2), ("--references ids.tsv", 0)] {
        assert_eq!(eval(&format!("out.jsonl {flags}")).json()["insertions"], insertions);
    }
    eval("set.json").fails(1, "run --manifest");
    eval("out.jsonl --references set.json").fails(1, "--hypotheses alone");
    eval("paths.tsv").fails(1, "give --references");
}

#[test]
fn both_sides_are_scored_in_the_chinese_script_that_is_asked_for() {
    let sandbox = Sandbox::new();
    sandbox.write("said.tsv", "a\t天氣很好\nb\t我们开始\n");
    sandbox.write("heard.tsv", "a\t天气很好\nb\t我們開始\n");
    let errors = |flags| {
        let line = format!("eval --json --references said.tsv --hypotheses heard.tsv {flags}");
        sandbox.bare(&line).finish().json()["word_errors"].take()
    };
    assert_eq!(["", "--chinese simplified", "--chinese traditional"].map(errors), [3, 0, 0]);
}
