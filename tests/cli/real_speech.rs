//! Whisper's faults on real calls, meetings and other languages. `benches/accuracy.py` counts the errors there.

use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::harness::{Launch, Sandbox, asset, segments};

struct Whisper {
    sandbox: Sandbox,
    variable: &'static str,
}

impl Whisper {
    /// With the third set of cases in `third`.
    fn new(variable: &'static str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.program("python3").arg(asset("SENSEVOX_SHARED", "cases/third.py")).arg("third").finish().exits(0);
        sandbox.copy(asset("SENSEVOX_SHARED", "fsmn-vad.gguf"), "models/fsmn-vad.gguf");
        Self { sandbox, variable }
    }

    /// `input` is a case, or lies in the corpus.
    fn run(&self, input: &str, flags: &str) -> String {
        let path =
            if input.starts_with("third/") { input.into() } else { asset("SENSEVOX_SHARED", "corpus").join(input) };
        let mut command = self.sandbox.bare(&format!("--backend cpu {flags} -m"));
        command.arg(asset(self.variable, "")).arg(path).finish().exits(0).stdout
    }

    fn results(&self, input: &str, flags: &str) -> Vec<Value> {
        let lines = self.run(input, &format!("--format jsonl {flags}"));
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn assert_the_cases(&self) {
        let digits = self.run("third/digits.wav", "");
        assert_eq!(digits.replace(|character: char| !character.is_ascii_digit(), ""), "5887572298", "{digits}");

        let french = self.run("third/french.wav", "");
        assert!(
            french.lines().count() == 5 && french.lines().all(|line| line.starts_with(char::is_alphabetic)),
            "{french}"
        );
        assert_eq!(french.matches("possible").count(), 2, "{french}");

        self.run("third/thai.wav", "--format txt,srt --max-line-width 20 --output-dir out");
        let srt = self.sandbox.read("out/thai.srt");
        let lines = Vec::from_iter(srt.split("\n\n").flat_map(|cue| cue.lines().skip(2)));
        assert!(lines.len() > 6 && lines.iter().all(|line| line.width() <= 20), "{srt}");
        let letters = |text: String| text.replace(char::is_whitespace, "");
        assert_eq!(letters(lines.concat()), letters(self.sandbox.read("out/thai.txt")));
    }

    fn assert_language(&self, input: &str, language: &str) {
        let result = self.results(input, "").remove(0);
        assert!(segments(&result).iter().all(|segment| segment["language"] == language), "{result}");
    }
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_BASE, SENSEVOX_SHARED, python3 and ffmpeg"]
fn base_writes_each_word_once_in_the_right_language_and_script() {
    let base = Whisper::new("SENSEVOX_WHISPER_BASE");
    base.assert_the_cases();
    base.assert_language("en-meetings/EN2004a.flac", "en");
    for name in ["23796046", "23824449", "23824456", "23827797"] {
        let text = base.run(&format!("hi/{name}.mp3"), "-l hi");
        assert!(
            text.contains(|own| ('अ'..='ह').contains(&own)) && !text.contains(|own| ('ء'..='ے').contains(&own)),
            "{text}"
        );
    }
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs SENSEVOX_WHISPER_SMALL, SENSEVOX_SHARED, python3 and ffmpeg"]
    fn small_also_hears_every_meeting_without_a_vad_and_translates_every_sentence() {
        let small = Whisper::new("SENSEVOX_WHISPER_SMALL");
        small.assert_the_cases();
        for (input, language) in
            [("en-meetings/EN2004a.flac", "en"), ("ru/21697031.mp3", "ru"), ("de/23403467.mp3", "de")]
        {
            small.assert_language(input, language);
        }
        assert!(small.results("en-meetings", "--vad none -l en").iter().all(|result| result["text"] != ""));
        let english = small.run("third/french.wav", "--translate");
        assert_eq!(
            Vec::from_iter(english.lines().map(|line| line.contains("possible"))),
            [false, true, false, true, false]
        );
    }
}
