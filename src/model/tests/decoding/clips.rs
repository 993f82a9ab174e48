//! The tiny stand-in on its clips: text, tags, silence, languages and word times.

use std::path::Path;

use super::*;
use crate::segment::tests::{fsmn, steady_sounds};
use crate::testing::{clip, data, noise, passages, plain_words, samples, word_errors};

const SENTENCE: &str = "Hello world, please open the kitchen window.";
const SECOND: usize = 16_000;

fn read_whole(options: Options, name: &str) -> Recognized {
    recognize_with(&Loaded::tiny(), &NoVad, Limits::default(), options, &clip(name))
}

fn in_languages(codes: &[&str]) -> Options {
    Options { languages: codes.iter().map(|&code| code.into()).collect(), ..Options::default() }
}

#[test]
fn each_clip_gives_its_words_and_tags() {
    let cases = [
        ("en", "en", "neutral", SENTENCE, 7),
        ("en-happy", "en", "happy", "Good morning, thank you very much.", 6),
        ("en-pieces", "en", "neutral", "Don't forget your umbrella. The microphone and 7 subtitles.", 9),
        ("zh", "zh", "neutral", "今天天气很好，我们去喝茶。", 11),
        ("yue", "yue", "neutral", "佢哋听日返工。", 6),
        ("ja", "ja", "neutral", "こんにちは、あしたてんき。", 11),
        ("ko", "ko", "neutral", "안녕하세요, 오늘 날씨 감사합니다.", 4),
    ];
    for (name, language, emotion, text, words) in cases {
        let segment = read_whole(Options::default(), name).segments.remove(0);
        assert_eq!((segment.text.as_str(), segment.words.len()), (text, words));
        assert_eq!(crate::text::script::join_words(segment.words.iter().map(|word| word.text.as_str())), text);
        assert_eq!((segment.language.as_deref(), segment.emotion.as_deref()), (Some(language), Some(emotion)));
        assert_eq!((segment.events, segment.detected_language), (vec!["speech".into()], None));
        assert!(segment.confidence > 0.9 && segment.words.iter().all(|word| word.probability > 0.5));
    }
}

#[test]
fn the_text_can_be_spoken_form_tags_or_ids() {
    let plain = Options::default;
    let spoken = read_whole(Options { itn: false, ..plain() }, "en");
    assert_eq!(spoken.text(), "hello world please open the kitchen window");
    let tagged = read_whole(Options { keep_tags: true, ..plain() }, "en");
    assert_eq!(tagged.text(), format!("<|en|><|NEUTRAL|><|Speech|><|withitn|>{SENTENCE}"));
    let ids = read_whole(Options { ids: true, ..plain() }, "en");
    assert_eq!(ids.text(), "294 302 299 304 74 196 44 201 92 58 1 112 106 202");
    assert_eq!(ids.segments[0].words, tagged.segments[0].words);
}

#[track_caller]
fn assert_hears_speech_and_nothing_else(vad: &dyn Vad) {
    let (loaded, sentence) = (Loaded::tiny(), clip("en"));
    let text = |samples: &[f32]| recognize(&loaded, vad, samples).text();
    for (index, sound) in steady_sounds(10 * SECOND).iter().enumerate() {
        assert_eq!(text(sound), "", "sound {index}");
    }
    let quiet: Vec<f32> = sentence.iter().map(|sample| (sample * 0.0316 * 32768.0).round() / 32768.0).collect();
    assert_eq!(text(&quiet), SENTENCE);
    assert_eq!(text(&sentence[SECOND / 2..sentence.len() - 6 * SECOND / 10]), SENTENCE);

    let word = &sentence[46_900..51_500];
    let hiss = |length| noise(4).map(|sample| 1e-3 * sample).take(length).collect::<Vec<_>>();
    assert_eq!(plain_words(&text(&[&hiss(2 * SECOND), word, &hiss(2 * SECOND)].concat())), ["the"]);
    assert_eq!(plain_words(&text(&sentence[8_000..15_700])), ["hello"]);

    let apart = recognize(&loaded, vad, &[sentence, vec![0.0; 60 * SECOND], clip("en-happy")].concat());
    assert_eq!(apart.text(), format!("{SENTENCE} Good morning, thank you very much."));
    assert!((apart.segments[1].words[0].start - 65.4).abs() < 0.12);
}

#[test]
fn energy_hears_speech_and_nothing_else() {
    assert_hears_speech_and_nothing_else(&EnergyVad::default());
}

#[test]
fn no_detector_hears_speech_and_nothing_else() {
    assert_hears_speech_and_nothing_else(&NoVad);
}

#[test]
#[ignore = "needs fsmn-vad.gguf in SENSEVOX_SHARED"]
fn fsmn_hears_speech_and_nothing_else() {
    assert_hears_speech_and_nothing_else(&fsmn());
}

#[test]
fn one_language_keeps_other_scripts_out() {
    let found = read_whole(in_languages(&["JA"]), "ko");
    assert!(
        !found
            .text()
            .contains(|character| crate::text::script::Script::of(character) == crate::text::script::Script::Hangul)
    );
    let segment = read_whole(in_languages(&["ja"]), "en").segments.remove(0);
    assert!(segment.language.as_deref() == Some("ja") && segment.text.contains(|c: char| c.is_ascii_alphabetic()));
}

#[test]
fn speech_outside_the_allowed_languages_is_read_again_with_a_warning() {
    let found = recognize_with(
        &Loaded::tiny(),
        &EnergyVad::default(),
        Limits::default(),
        in_languages(&["zh", "en"]),
        &clip("mixed"),
    );
    assert!(found.segments.iter().all(|segment| matches!(segment.language.as_deref(), Some("zh" | "en"))));
    assert!(found.text().starts_with("The meeting starts after lunch. We need more coffee. 请打开窗户。谢谢你们。"));
    for segment in &found.segments {
        let guess =
            [(20.0..23.0, "ko"), (25.0..28.0, "ja")].into_iter().find(|(time, _)| time.contains(&segment.start));
        assert_eq!(segment.detected_language.as_deref(), guess.map(|(_, code)| code));
    }
    let [korean, japanese] = &found.warnings[..] else { panic!("{:?}", found.warnings) };
    assert!(korean.contains("from 20.") && korean.contains("probably ko"), "{korean}");
    assert!(japanese.contains("from 25.") && japanese.contains("probably ja"), "{japanese}");
}

#[test]
fn an_unknown_language_is_named_with_the_choices() {
    let error = Loaded::tiny().decoder(&in_languages(&["en", "de"])).err().unwrap();
    assert!(error.downcast_ref::<crate::Error>().is_some_and(|error| error.setting() == Some("languages")));
    assert_eq!(error.to_string(), "the model does not know the language \"de\": choose from auto, zh, en, yue, ja, ko");
}

/// At most 1% of the words are wrong, and 95% start within 0.12 s and end within 0.25 s of the truth.
#[track_caller]
fn assert_words_and_times(loaded: &Loaded, vad: &dyn Vad, longest_ms: u32, path: &Path) {
    let (limits, options) = (Limits { longest_ms, ..Limits::default() }, Options { itn: false, ..Default::default() });
    let found = recognize_with(loaded, vad, limits, options, &samples(path));
    let truth: Vec<_> = passages(&path.with_extension("json")).into_iter().flatten().collect();
    let errors = word_errors(&truth.iter().map(|word| word.word.as_str()).collect::<Vec<_>>().join(" "), &found.text());
    for segment in &found.segments {
        let times = segment.words.iter().flat_map(|word| [word.start, word.end]);
        assert!([segment.start].into_iter().chain(times).chain([segment.end]).is_sorted());
    }
    let words: Vec<_> = found.segments.iter().flat_map(|segment| &segment.words).collect();
    let timely = truth.iter().filter(|truth| {
        let is_near =
            |word: &&crate::Word| (word.start - truth.start).abs() <= 0.12 && (word.end - truth.end).abs() <= 0.25;
        words.iter().any(|word| word.text == truth.word && is_near(word))
    });
    let (timely, count) = (timely.count(), truth.len());
    let name = path.file_name().unwrap().display();
    println!(
        "{name}, {longest_ms} ms: {} segments, {errors} errors, {timely} of {count} on time",
        found.segments.len()
    );
    assert!(100 * errors <= count && 100 * timely >= 95 * count);
}

#[test]
fn short_limits_cut_between_words() {
    for vad in [&EnergyVad::default() as &dyn Vad, &NoVad] {
        for name in ["en", "en-pieces", "zh"] {
            assert_words_and_times(&Loaded::tiny(), vad, 2_500, &data(&format!("clips/{name}.flac")));
        }
    }
}

#[test]
#[ignore = "needs fsmn-vad.gguf in SENSEVOX_SHARED"]
fn long_recordings_keep_their_words_and_times() {
    let (loaded, path) = (Loaded::tiny(), |name| data(&format!("clips/{name}.flac")));
    for vad in [&fsmn() as &dyn Vad, &EnergyVad::default()] {
        assert_words_and_times(&loaded, vad, 30_000, &path("talk"));
    }
    for vad in [&fsmn() as &dyn Vad, &EnergyVad::default(), &NoVad] {
        for longest_ms in [30_000, 10_000, 5_000] {
            assert_words_and_times(&loaded, vad, longest_ms, &path("nonstop"));
        }
    }
}
