//! The trained model on real speech, with a test for each fault that is reported of it.

use std::collections::BTreeMap;
use std::path::Path;

use crate::testing::{asset, noise, plain_words, samples, word_errors};
use crate::{Backend, Config, Input, Options, Quantization, Transcriber, Transcript};

const SECOND: usize = 16_000;

fn table(path: &Path) -> BTreeMap<String, String> {
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().filter_map(|line| line.split_once('\t')).map(|(name, rest)| (name.into(), rest.into())).collect()
}

/// Those whose names begin so, with their text.
fn utterances(prefix: &str) -> impl Iterator<Item = (Vec<f32>, String)> {
    let path = |name: &str| asset("SENSEVOX_SHARED", "librispeech").join(name);
    let rows = table(&path("refs.tsv")).into_iter().filter(move |(name, _)| name.starts_with(prefix));
    rows.map(move |(name, text)| (samples(&path(&format!("{name}.flac"))), text))
}

fn load(quantize: Quantization) -> Transcriber {
    let vad_model = Some(asset("SENSEVOX_SHARED", "fsmn-vad.gguf"));
    let config = Config { vad_model, quantize, backend: Backend::Cpu, ..Config::default() };
    Transcriber::load(asset("SENSEVOX_PARAKEET", ""), &config, &Options::default()).unwrap()
}

fn hear(model: &Transcriber, options: &Options, samples: &[f32]) -> Transcript {
    model.with_options(options).unwrap().transcribe(Input::samples(samples.to_vec(), 16_000)).unwrap()
}

fn without_vad() -> Options {
    Options { detect_speech: false, ..Options::default() }
}

#[test]
#[ignore = "needs SENSEVOX_PARAKEET and SENSEVOX_SHARED"]
fn the_faults_of_other_runtimes_do_not_happen() {
    let model = &load(Quantization::Auto);
    silence_costs_no_words_and_gives_none(model);
    no_sentence_of_a_long_recording_is_dropped(model);
    a_clip_that_ends_with_its_last_word_keeps_it(model);
    a_last_word_that_noise_hides_from_the_vad_is_kept(model);
    russian_is_written_in_cyrillic_without_control_tokens(model);
}

fn silence_costs_no_words_and_gives_none(model: &Transcriber) {
    let hiss = Vec::from_iter(noise(1).take(11 * SECOND).map(|sample| 1e-3 * sample));
    let (speech, truth) = utterances("121-121726-0002").next().unwrap();
    for options in [Options::default(), without_vad()] {
        assert_eq!(hear(model, &options, &hiss).text(), "");
        let text = hear(model, &options, &[&hiss[..], &speech, &hiss].concat()).text();
        assert!(word_errors(&truth, &text) <= 1, "{text}");
    }
}

fn no_sentence_of_a_long_recording_is_dropped(model: &Transcriber) {
    let (speech, truths): (Vec<_>, Vec<_>) = utterances("").skip(15).take(10).unzip();
    let (text, truth) = (hear(model, &Options::default(), &speech.concat()).text(), truths.join(" "));
    assert!(20 * word_errors(&truth, &text) <= plain_words(&truth).len(), "{text}");
}

fn a_clip_that_ends_with_its_last_word_keeps_it(model: &Transcriber) {
    for (speech, truth) in utterances("").skip(15).take(4) {
        let end = hear(model, &Options::default(), &speech).segments.pop().unwrap().words.pop().unwrap().end;
        let text = hear(model, &without_vad(), &speech[..(end * SECOND as f64) as usize]).text();
        assert_eq!(plain_words(&text).last(), plain_words(&truth).last());
    }
}

fn a_last_word_that_noise_hides_from_the_vad_is_kept(model: &Transcriber) {
    let text = hear(model, &Options::default(), &samples(&asset("SENSEVOX_SHARED", "corpus/de/19161589.mp3"))).text();
    assert!(text.contains("Gebiete dar"), "{text}");
}

fn russian_is_written_in_cyrillic_without_control_tokens(model: &Transcriber) {
    let (folder, russian) = (asset("SENSEVOX_SHARED", "corpus/ru"), vec!["ru".into()]);
    let options = Options { languages: russian, ..Options::default() };
    let names = table(&folder.join("refs.tsv")).into_keys();
    let mut clips = Vec::from_iter(names.take(3).map(|name| samples(&folder.join(name))));
    // English, which it would rather write as such.
    clips.extend(utterances("121-121726-0002").map(|(speech, _)| speech));
    for speech in clips {
        let text = hear(model, &options, &speech).text();
        assert!(!text.contains(|own: char| own.is_ascii_alphabetic() || own == '<'), "{text}");
    }
}

mod slow {
    use super::*;
    use crate::testing::{assert_common_words_do_no_harm, assert_hotwords_help, data};

    #[test]
    #[ignore = "needs SENSEVOX_PARAKEET with its original weights, and SENSEVOX_SHARED"]
    fn unquantised_it_gives_the_tokens_of_transformers() {
        let (model, options) = (load(Quantization::None), Options { ids: true, ..without_vad() });
        let expected = table(&data("expected/parakeet.librispeech.tsv"));
        let found = utterances("").map(|(speech, _)| hear(&model, &options, &speech).text());
        let differing = Vec::from_iter(found.zip(&expected).filter(|(found, (_, ids))| found != *ids));
        assert!(expected.len() == 53 && differing.len() <= 2, "{differing:#?}");
    }

    #[test]
    #[ignore = "needs SENSEVOX_PARAKEET and SENSEVOX_SHARED"]
    fn hotwords_put_most_missed_words_right_and_unsaid_ones_do_no_harm() {
        let (model, (speech, truths)): (_, (Vec<_>, Vec<_>)) = (load(Quantization::Auto), utterances("").unzip());
        assert_hotwords_help(&truths, (50, 1), |phrases| {
            let options = Options { hotwords: phrases.to_vec(), ..Options::default() };
            speech.iter().map(|speech| hear(&model, &options, speech).text()).collect()
        });
    }

    #[test]
    #[ignore = "needs SENSEVOX_PARAKEET and SENSEVOX_SHARED"]
    fn hotwords_that_are_common_words_do_no_harm_in_unclear_speech() {
        let model = load(Quantization::Auto);
        assert_common_words_do_no_harm(|speech, phrases| {
            hear(&model, &Options { hotwords: phrases.to_vec(), ..Options::default() }, speech).text()
        });
    }
}
