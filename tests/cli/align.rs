//! `sensevox align`.

use serde_json::{Value, json};

use crate::harness::{A, B, Launch, Run, Sandbox, asset, defaults, segments};
use crate::wav::{self, clip, silence};

/// `a.wav`, `b.wav` and `a.wav` again, from 0, 6 and 12 s.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let padded = |name| [clip(name), silence(6)].concat()[..96_000].to_vec();
    sandbox.write("talk.wav", wav::mono(&["a", "b", "a"].map(padded).concat()));
    sandbox
}

fn align(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.bare("align").args(defaults()).args(line.split_whitespace()).finish()
}

fn column(result: &Value, key: &str) -> Vec<Value> {
    segments(result).iter().map(|segment| segment[key].clone()).collect()
}

#[test]
fn each_line_keeps_its_spelling_and_gets_the_time_of_its_words() {
    let sandbox = sandbox();
    let lines = ["HELLO, wörld!", "“Please open the kitchen-window.”", "Nobody ever said any such thing.", A];
    sandbox.write("script.txt", lines.join("\n"));
    let run = align(&sandbox, "talk.wav script.txt --format json");
    let result =
        run.says("warning:", "line 3 was not heard").says("warning:", "not in the text: \"good morning").json();
    assert_eq!(column(&result, "text"), lines);
    assert_eq!(column(&result, "aligned"), [true, true, false, true]);

    let heard = sandbox.run("talk.wav --format json").json();
    let start = |segment: usize, word: usize| &segments(&heard)[segment]["words"][word]["start"];
    let starts = column(&result, "start");
    assert_eq!([&starts[0], &starts[1], &starts[3]], [start(0, 0), start(0, 2), start(2, 0)]);

    let saved = format!("\u{feff}\r\n{}\r\n \r\n", lines.join(" \r\n\r\n"));
    for bytes in [saved.clone().into_bytes(), saved.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        sandbox.write("saved.txt", bytes);
        assert_eq!(align(&sandbox, "talk.wav saved.txt --format json").json()["segments"], result["segments"]);
    }
}

#[test]
fn an_srt_keeps_its_cues_with_their_breaks_and_markup() {
    let sandbox = sandbox();
    let cues = [
        "<i>Hello world,</i>\nplease open the kitchen window, which is more than a line holds.",
        "[door creaks]",
        "{\\an8}- Good morning.\n- Thank you very much.",
        A,
    ];
    let cue = |(index, text)| format!("{}\r\n00:01:0{index},000 --> 00:01:0{index},900\r\n{text}\r\n\r\n", index + 1);
    sandbox.write("old.srt", String::from_iter(cues.iter().enumerate().map(cue)));
    align(&sandbox, "talk.wav old.srt --format srt,vtt,json --output-dir out").exits(0);

    let srt = sandbox.read("out/talk.srt");
    let blocks = Vec::from_iter(srt.trim_end().split("\n\n").map(|block| Vec::from_iter(block.splitn(3, '\n'))));
    assert_eq!(Vec::from_iter(blocks.iter().map(|block| block[2])), cues);
    assert_eq!([0, 2, 3].map(|index| &blocks[index][1][..8]), ["00:00:00", "00:00:06", "00:00:12"]);
    assert!(sandbox.read("out/talk.vtt").contains("\n- Good morning.\n- Thank you very much.\n"));
    assert_eq!(sandbox.bare("convert out/talk.json --srt").finish().exits(0).stdout, srt);
    let karaoke = sandbox.bare("convert out/talk.json --srt --highlight-words").finish().exits(0).stdout;
    assert!(karaoke.contains("\n- Good morning.\n<u>- Thank</u> you very much.\n"), "{karaoke}");

    sandbox.write("edited.json", sandbox.read("out/talk.json").replace("morning. - Thank", "evening. - Thank"));
    assert!(sandbox.bare("convert edited.json --srt").finish().exits(0).stdout.contains("evening"));
}

#[test]
fn subtitles_come_back_in_their_own_format_with_nothing_but_the_times_changed() {
    let sandbox = sandbox();
    let vtt = |[first, second, third]: [u32; 3]| {
        let cue = |start: u32, seconds, text| {
            format!("\n00:{start:02}.500 --> 00:{:02}.500 line:0\n{text}\n", start + seconds)
        };
        format!("WEBVTT\n\nNOTE checked\n{}{}{}", cue(first, 4, A), cue(second, 3, B), cue(third, 4, A))
    };
    sandbox.write("right.vtt", vtt([0, 6, 12]));
    assert_eq!(align(&sandbox, "talk.wav right.vtt").says("note:", "already fit").exits(0).stdout, vtt([0, 6, 12]));
    sandbox.write("late.vtt", vtt([30, 36, 42]));
    align(&sandbox, "talk.wav late.vtt --output-dir out").says("note:", "are moved by -").exits(0);
    let without_digits = |text: String| text.replace(|own: char| own.is_ascii_digit(), "");
    assert_eq!(without_digits(sandbox.read("out/talk.vtt")), without_digits(vtt([0; 3])));
    assert!(sandbox.read("out/talk.vtt").contains("\n00:06."));

    sandbox.write("other.srt", "1\n00:00:01,000 --> 00:00:09,000\nEtwas ganz anderes.\n");
    sandbox.write("kept.srt", "as it was");
    align(&sandbox, "talk.wav other.srt -o kept.srt").fails(1, "do not fit this recording");
    assert_eq!(sandbox.read("kept.srt"), "as it was");
}

#[test]
fn a_text_that_cannot_be_used_is_refused_and_none_is_overwritten() {
    let sandbox = sandbox();
    sandbox.write("script.txt", B);
    sandbox.write("latin.txt", b"tea\ncaf\xe9");
    align(&sandbox, "talk.wav none.txt").fails(1, "cannot read the text in none.txt");
    align(&sandbox, "script.txt talk.wav").fails(1, "not text");
    align(&sandbox, "talk.wav latin.txt").fails(1, "line 2 is not UTF-8; name its encoding with --encoding");
    align(&sandbox, ". script.txt").fails(2, "one recording");
    align(&sandbox, "talk.wav script.txt -o script.txt").fails(1, "is not overwritten");
    assert_eq!(sandbox.read("script.txt"), B);
}

#[test]
#[ignore = "needs SENSEVOX_WAV2VEC2, SENSEVOX_WHISPER_TINY and SENSEVOX_SHARED"]
fn real_speech_is_aligned_by_the_other_families() {
    let sandbox = Sandbox::new();
    sandbox.copy(asset("SENSEVOX_SHARED", "librispeech/121-121726-0002.flac"), "talk.flac");
    sandbox.write("script.txt", "Angor: pain.\nNot a word of this was said.\nPainful to hear.\n");
    for model in ["SENSEVOX_WAV2VEC2", "SENSEVOX_WHISPER_TINY"] {
        let result =
            align(&sandbox, &format!("talk.flac script.txt --format json -m {}", asset(model, "").display())).json();
        assert_eq!(json!(column(&result, "aligned")), json!([true, false, true]), "{model}");
        assert!((2.3..2.9).contains(&segments(&result)[2]["start"].as_f64().unwrap()), "{result}");
    }
}
