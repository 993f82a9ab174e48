//! The trained models on real speech, with a test for each of Whisper's well-known faults.

use std::collections::BTreeMap;
use std::f32::consts::TAU;

use crate::testing::{asset, clip, noise, plain_words, samples, word_errors};
use crate::{Backend, ChineseScript, Config, Input, Options, Transcriber, Transcript, Word};

const SECOND: usize = 16_000;

fn table(name: &str) -> BTreeMap<String, Vec<String>> {
    let text = std::fs::read_to_string(asset("SENSEVOX_SHARED", name)).unwrap();
    let rows = text.lines().map(|line| Vec::from_iter(line.split('\t').map(String::from)));
    rows.map(|mut row| (row.remove(0), row)).collect()
}

pub(super) fn expected_ids(size: &str) -> BTreeMap<String, Vec<u32>> {
    let parse = |ids: &str| ids.split([' ', ',']).filter_map(|id| id.parse().ok()).collect();
    table(&format!("whisper/{size}.tsv")).into_iter().map(|(name, row)| (name, parse(&row[1]))).collect()
}

fn utterance(name: &str) -> Vec<f32> {
    samples(&asset("SENSEVOX_SHARED", &format!("librispeech/{name}.flac")))
}

/// The utterances whose names begin so, with this many samples of silence after each, and their text.
fn joined(prefix: &str, pause: usize) -> (Vec<f32>, String) {
    let rows = Vec::from_iter(table("librispeech/refs.tsv").into_iter().filter(|(name, _)| name.starts_with(prefix)));
    let speech = rows.iter().flat_map(|(name, _)| [utterance(name), vec![0.0; pause]].concat());
    (speech.collect(), Vec::from_iter(rows.iter().map(|(_, row)| &row[0][..])).join(" "))
}

fn load(variable: &str) -> Transcriber {
    let vad_model = Some(asset("SENSEVOX_SHARED", "fsmn-vad.gguf"));
    let config = Config { vad_model, backend: Backend::Cpu, ..Config::default() };
    Transcriber::load(asset(variable, ""), &config, &Options::default()).unwrap()
}

fn tiny() -> Transcriber {
    load("SENSEVOX_WHISPER_TINY")
}

fn hear(model: &Transcriber, options: Options, samples: &[f32]) -> Transcript {
    model.with_options(&options).unwrap().transcribe(Input::samples(samples.to_vec(), 16_000)).unwrap()
}

fn words(transcript: &Transcript) -> Vec<&Word> {
    transcript.segments.iter().flat_map(|segment| &segment.words).collect()
}

/// Plucked chords over a drum.
fn music(seconds: usize) -> Vec<f32> {
    let sample = |(index, noise): (usize, f32)| {
        let (beat, time) = (index / 6_000, (index % 6_000) as f32 / SECOND as f32);
        let root = 220.0 * 2f32.powf([0.0, 5.0, 7.0, 3.0, 10.0][beat * beat % 5] / 12.0);
        let chord: f32 = [1.0, 1.26, 1.5, 2.0].iter().map(|ratio| (TAU * root * ratio * time).sin()).sum();
        0.1 * chord * (-5.0 * time).exp() + 0.2 * noise * (-60.0 * time).exp()
    };
    noise(3).take(seconds * SECOND).enumerate().map(sample).collect()
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY and SENSEVOX_SHARED"]
fn silence_noise_and_music_give_no_text() {
    let swelling = noise(1).take(20 * SECOND).enumerate().map(|(at, x)| 0.1 * x * (1.1 + (at as f32 / 8e3).sin()));
    let model = tiny();
    for sound in [vec![0.0; 20 * SECOND], swelling.collect(), music(40)] {
        for (detect_speech, hotwords) in [(true, vec![]), (false, vec![]), (false, vec!["Kubernetes".into()])] {
            assert_eq!(hear(&model, Options { detect_speech, hotwords, ..Options::default() }, &sound).text(), "");
        }
    }
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY and SENSEVOX_SHARED"]
fn speech_that_really_repeats_is_kept_as_often_as_it_was_said() {
    let (model, phrase) = (tiny(), utterance("121-121726-0002").split_off(40_000));
    for times in [3, 12] {
        let text = hear(&model, Options::default(), &phrase.repeat(times)).text().to_lowercase();
        assert_eq!(text.matches("painful").count(), times, "{text}");
    }
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY and SENSEVOX_SHARED"]
fn every_utterance_keeps_its_words_and_its_times_after_pauses() {
    let names = Vec::from_iter(table("librispeech/refs.tsv").into_iter().step_by(5));
    let (mut speech, mut spans) = (Vec::new(), Vec::new());
    for (index, (name, _)) in names.iter().enumerate() {
        speech.resize(speech.len() + [1, 14, 0, 40][index % 4] * SECOND, 0.0);
        let start = speech.len();
        speech.extend(utterance(name));
        spans.push(start as f64 / SECOND as f64..speech.len() as f64 / SECOND as f64);
    }
    let transcript = hear(&tiny(), Options::default(), &speech);
    let words = words(&transcript);
    assert!(words.windows(2).all(|pair| pair[0].start < pair[0].end && pair[0].end <= pair[1].start));
    assert!(words.iter().all(|word| spans.iter().any(|span| span.contains(&word.start.midpoint(word.end)))));
    for ((name, row), span) in names.iter().zip(spans) {
        let heard = words.iter().filter(|word| span.contains(&word.start.midpoint(word.end))).count();
        let said = plain_words(&row[0]).len();
        assert!(heard.abs_diff(said) <= 1 + said / 8, "{name}: {heard} words for {said}");
    }
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY and SENSEVOX_SHARED"]
fn a_silent_or_musical_opening_does_not_set_the_language() {
    let model = tiny();
    for opening in [vec![0.0; 35 * SECOND], music(35)] {
        let transcript = hear(&model, Options::default(), &[opening, clip("es")].concat());
        assert_eq!(transcript.languages(), ["es"], "{}", transcript.text());
        assert!(transcript.text().contains("la historia") && words(&transcript)[0].start > 34.0);
    }
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY and SENSEVOX_SHARED"]
fn a_second_language_is_transcribed_unless_translation_is_asked_for() {
    let (model, pause) = (tiny(), vec![0.0; SECOND / 2]);
    let speech = [
        utterance("908-157963-0007")[..9 * SECOND].to_vec(),
        pause.clone(),
        clip("es"),
        pause,
        utterance("2830-3979-0011"),
    ]
    .concat();
    for languages in [vec![], vec!["en".into(), "Spanish".into()]] {
        let transcript = hear(&model, Options { languages, ..Options::default() }, &speech);
        assert_eq!(transcript.languages(), ["en", "es"], "{}", transcript.text());
        assert!(transcript.text().contains("la historia"), "{}", transcript.text());
    }
    let translated = hear(&model, Options { translate: true, ..Options::default() }, &clip("es")).text();
    assert!(translated.to_lowercase().contains("talk about"), "{translated}");
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY and SENSEVOX_SHARED"]
fn a_hotword_or_a_prompt_sets_a_name_s_spelling_and_is_not_hallucinated() {
    let (model, speech) = (tiny(), utterance("8224-274381-0004"));
    let hotwords = vec!["Covenanters".into(), "Elcho".into(), "Kubernetes".into()];
    let prompt = "The Covenanters and Lord Elcho.".into();
    assert!(!hear(&model, Options::default(), &speech).text().contains("Elcho"));
    for options in [Options { hotwords, ..Options::default() }, Options { prompt, ..Options::default() }] {
        let text = hear(&model, options, &speech).text();
        assert!(text.contains("Covenanters") && text.contains("Elcho") && !text.contains("Kubernetes"), "{text}");
    }
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY and SENSEVOX_SHARED"]
fn a_heavy_hotword_costs_no_other_words() {
    let (model, speech) = (tiny(), samples(&crate::testing::data("../../examples/speech.flac")));
    for hotword in ["children :2", "green hills :3", "station :5", "the train :5"] {
        let text = hear(&model, Options { hotwords: vec![hotword.into()], ..Options::default() }, &speech).text();
        assert!(
            ["the station", "the children", "the green"].iter().all(|words| text.contains(words)),
            "{hotword}: {text}"
        );
    }
}

fn assert_errors(model: &Transcriber, of_transformers: usize) {
    let errors =
        |(speech, truth): (Vec<f32>, String)| word_errors(&truth, &hear(model, Options::default(), &speech).text());
    let one_by_one: usize = table("librispeech/refs.tsv").keys().map(|name| errors(joined(name, 0))).sum();
    let together = errors(joined("", 11_200));
    println!("{one_by_one} errors one by one, {together} joined");
    assert!(one_by_one.max(together) <= of_transformers + 3);
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY and SENSEVOX_SHARED"]
fn tiny_makes_no_more_errors_than_with_transformers() {
    assert_errors(&tiny(), 99);
}

mod slow {
    use super::super::batches::{english, pass};
    use super::super::{ids, open};
    use super::*;
    use crate::model::whisper::search::Limits;
    use crate::model::{Quantization, run_directly};
    use crate::testing::load_on_cpu;

    #[test]
    #[ignore = "needs SENSEVOX_WHISPER_BASE and SENSEVOX_SHARED"]
    fn hotwords_put_most_missed_words_right_and_unsaid_ones_do_no_harm() {
        let (model, (speech, truth)) = (load("SENSEVOX_WHISPER_BASE"), joined("", 11_200));
        crate::testing::assert_hotwords_help(&[truth], (70, 1), |phrases| {
            vec![hear(&model, Options { hotwords: phrases.to_vec(), ..Options::default() }, &speech).text()]
        });
    }

    #[test]
    #[ignore = "needs SENSEVOX_WHISPER_SMALL and SENSEVOX_SHARED"]
    fn hotwords_that_are_common_words_do_no_harm_in_unclear_speech() {
        let model = load("SENSEVOX_WHISPER_SMALL");
        crate::testing::assert_common_words_do_no_harm(|speech, phrases| {
            hear(&model, Options { hotwords: phrases.to_vec(), ..Options::default() }, speech).text()
        });
    }

    #[test]
    #[ignore = "needs SENSEVOX_WHISPER_BASE and SENSEVOX_SHARED"]
    fn chinese_has_punctuation_and_the_script_that_was_asked_for() {
        let model = load("SENSEVOX_WHISPER_BASE");
        for (script, expected) in [(ChineseScript::Simplified, "我们"), (ChineseScript::Traditional, "我們")] {
            let options = Options { languages: vec!["zh".into()], chinese: Some(script), ..Options::default() };
            let text = hear(&model, options, &clip("zh")).text();
            assert!(text.contains(expected) && text.contains(['，', '。']) && !text.contains('\u{FFFD}'), "{text}");
        }
    }

    #[test]
    #[ignore = "needs SENSEVOX_WHISPER_TINY, SENSEVOX_WHISPER_BASE and SENSEVOX_SHARED"]
    fn greedy_and_unquantised_the_tokens_are_those_of_transformers() {
        for (size, variable) in [("tiny", "SENSEVOX_WHISPER_TINY"), ("base", "SENSEVOX_WHISPER_BASE")] {
            let model = open(&asset(variable, ""), Quantization::None);
            let (backend, settings) = (load_on_cpu(&model.weights), english(&model, ""));
            let limits = Limits { beam: 1, min_tokens: 0, max_tokens: usize::MAX, loop_tokens: usize::MAX };
            let agree = expected_ids(size).into_iter().filter(|(name, expected)| {
                let mut speech = utterance(name);
                speech.truncate(30 * SECOND);
                let requests = [pass(&model, &speech, &settings, limits).into_request(&model)];
                let found = ids(run_directly(&model, &backend, &requests).unwrap().remove(0).unwrap());
                found.strip_suffix(&[model.tokenizer.end]) == Some(expected)
            });
            let count = agree.count();
            println!("{size}: {count} of 53");
            assert!(count >= 51);
        }
    }

    #[test]
    #[ignore = "needs SENSEVOX_WHISPER_BASE, SENSEVOX_WHISPER_SMALL and SENSEVOX_SHARED"]
    fn base_and_small_make_no_more_errors_than_with_transformers() {
        assert_errors(&load("SENSEVOX_WHISPER_BASE"), 78);
        let (small, (speech, truth)) = (load("SENSEVOX_WHISPER_SMALL"), joined("2830-3979-0011", 0));
        assert_errors(&small, 83);
        // Transformers gives two words for all of this.
        for detect_speech in [true, false] {
            let text = hear(&small, Options { detect_speech, ..Options::default() }, &speech).text();
            assert!(word_errors(&truth, &text) <= 6, "{text}");
        }
    }

    #[test]
    #[ignore = "needs SENSEVOX_WHISPER_TINY, SENSEVOX_WHISPER_BASE, SENSEVOX_WAV2VEC2 and SENSEVOX_SHARED"]
    fn words_start_where_wav2vec2_hears_them() {
        let (speech, _) = joined("", 11_200);
        let starts = |variable| {
            let transcript = hear(&load(variable), Options::default(), &speech);
            Vec::from_iter(words(&transcript).into_iter().map(|word| (plain_words(&word.text), word.start)))
        };
        let expected = starts("SENSEVOX_WAV2VEC2");
        for variable in ["SENSEVOX_WHISPER_TINY", "SENSEVOX_WHISPER_BASE"] {
            let offsets = starts(variable).into_iter().filter_map(|(word, start)| {
                let same = expected.iter().filter(|(other, _)| *other == word);
                same.map(|(_, other)| (other - start).abs()).filter(|&offset| offset < 3.0).reduce(f64::min)
            });
            let mut offsets = Vec::from_iter(offsets);
            offsets.sort_by(f64::total_cmp);
            let [median, high] = [50, 95].map(|percent| offsets[offsets.len() * percent / 100]);
            println!("{variable}: {median:.2} s at the median, {high:.2} s at the 95th percentile");
            assert!(offsets.len() > 900 && median <= 0.12 && high <= 0.4, "{variable}: {median}, {high}");
        }
    }
}
