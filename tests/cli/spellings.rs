//! What users of Whisper and whisper.cpp type.

use crate::harness::{A, B, Launch, Sandbox, defaults};

#[test]
fn spellings_that_mean_the_same_are_accepted() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run("-f a.wav -t 1 -ng -np").prints(&[A]).stderr, "");
    let line = "a.wav --output_format all --output_dir out --device cpu --max_line_count 1 --task transcribe";
    sandbox.run(line).exits(0).says("wrote", "a.vtt");
    assert_eq!(sandbox.files("out"), ["a.json", "a.srt", "a.tsv", "a.txt", "a.vtt"]);
}

#[test]
fn first_guesses_work() {
    let sandbox = Sandbox::new();
    for (guess, ours) in [("--json", "--format json"), ("--vtt", "--format vtt"), ("--format text", "--format txt")] {
        let print = |flags| sandbox.run(&format!("a.wav {flags}")).exits(0).stdout;
        assert_eq!(print(guess), print(ours));
    }
    let named = |line| sandbox.bare(line).args(defaults()).finish();
    named("transcribe a.wav").prints(&[A]);
    named("-q --no-config transcribe a.wav").prints(&[A]);
    sandbox.copy("b.wav", "transcribe/b.wav");
    named("transcribe").prints(&[B]);
    sandbox.write("models/other", "");
    assert!(sandbox.bare("-q models list").finish().exits(0).stdout.contains("whisper-base"));
}

#[test]
fn a_file_s_name_is_never_taken_for_a_setting() {
    let name = "`raw` the model's path.wav";
    Sandbox::new().command("").arg(name).finish().fails(1, &format!("{name}: no such file"));
}

#[test]
fn the_others_name_our_flag_and_write_nothing() {
    let sandbox = Sandbox::new();
    let before = sandbox.files("");
    for (flags, ours) in [
        ("-osrt", "-o FILE.srt"),
        ("-oj", "--format json"),
        ("-of out", "-o FILE"),
        ("-ml 20", "--max-line-width"),
        ("-fa", "leave it out"),
        ("-ac 768", "leave it out"),
        ("-lpt -1.0", "leave it out"),
        ("-oved CPU", "--backend cpu"),
        ("-ls", "--format json"),
        ("-pp", "progress bar"),
        ("-di", "--split-channels"),
        ("-tdrz", "--split-channels"),
        ("-bo 5", "--beam-size"),
        ("-f srt", "--format"),
        ("--device cuda:1", "--device N"),
    ] {
        sandbox.run(&format!("a.wav {flags}")).fails(2, ours);
    }
    assert_eq!(sandbox.files(""), before);
}

#[test]
fn whispers_names_for_its_models_lead_to_ours() {
    for (theirs, ours) in [
        ("models/ggml-base.bin", "whisper-base"),
        ("large-v3-turbo", "whisper-turbo"),
        ("large", "hf:openai/whisper-large-v3"),
        ("whisper-medium", "hf:openai/whisper-medium"),
        ("models/ggml-base.en.bin", "hf:openai/whisper-base.en"),
    ] {
        Sandbox::new().run(&format!("a.wav --model {theirs}")).fails(1, &format!("is named {ours}"));
    }
}

#[test]
fn help_is_a_command() {
    let print = |line| Sandbox::new().bare(line).finish().exits(0).stdout;
    assert_eq!([print("help"), print("help eval")], [print("--help"), print("eval --help")]);
}
