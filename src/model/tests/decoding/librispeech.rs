//! Real speech through the trained wav2vec2: 53 utterances, in which PyTorch makes 45 word errors.

use std::path::PathBuf;

use super::*;
use crate::audio::features::SignalKind;
use crate::model::network::Output;
use crate::model::{Quantization, Response, Step};
use crate::segment::Speech;
use crate::segment::tests::{fsmn, steady_sounds};
use crate::testing::{assert_hotwords_help, asset, noise, samples, word_errors};

struct Utterance {
    path: PathBuf,
    truth: String,
}

fn utterances(prefix: &str) -> Vec<Utterance> {
    let path = |name: &str| asset("SENSEVOX_SHARED", &format!("librispeech/{name}"));
    let table = std::fs::read_to_string(path("refs.tsv")).unwrap();
    let rows = table.lines().filter(|line| line.starts_with(prefix)).map(|line| line.split_once('\t').unwrap());
    rows.map(|(name, truth)| Utterance { path: path(&format!("{name}.flac")), truth: truth.into() }).collect()
}

fn wav2vec2(quantize: bool) -> Loaded {
    Loaded::on_cpu(&asset("SENSEVOX_WAV2VEC2", ""), Quantization::q8_if(quantize))
}

fn errors(loaded: &Loaded, vad: &dyn Vad, utterances: &[Utterance]) -> usize {
    utterances.iter().map(|each| word_errors(&each.truth, &recognize(loaded, vad, &samples(&each.path)).text())).sum()
}

/// The fifteen utterances of one chapter, end to end.
fn chapter() -> (Vec<f32>, String) {
    let parts = utterances("121-121726");
    assert_eq!(parts.len(), 15);
    let truth: Vec<&str> = parts.iter().map(|each| each.truth.as_str()).collect();
    (parts.iter().flat_map(|each| samples(&each.path)).collect(), truth.join(" "))
}

#[test]
#[ignore = "needs SENSEVOX_WAV2VEC2 and SENSEVOX_SHARED"]
fn steady_sounds_give_no_text_and_words_keep_to_their_segment() {
    let loaded = wav2vec2(false);
    for vad in [&fsmn() as &dyn Vad, &EnergyVad::default(), &NoVad] {
        assert!(steady_sounds(48_000).iter().all(|sound| recognize(&loaded, vad, sound).segments.is_empty()));
    }
    let segment = recognize(&loaded, &NoVad, &samples(&utterances("121-121726-0002")[0].path)).segments.remove(0);
    let words: Vec<&str> = segment.words.iter().map(|word| word.text.as_str()).collect();
    assert_eq!(words, ["ANGOR", "PAIN", "PAINFUL", "TO", "HEAR"]);
    assert!(segment.words.iter().flat_map(|word| [word.start, word.end]).chain([segment.end]).is_sorted());
    assert!(segment.words.iter().all(|word| (0.04..0.9).contains(&(word.end - word.start))));
    assert!(segment.language.is_none() && segment.emotion.is_none() && segment.events.is_empty());
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs SENSEVOX_WAV2VEC2 and SENSEVOX_SHARED"]
    fn errors_stay_near_pytorch_s_and_fall_with_hotwords() {
        let (loaded, utterances) = (wav2vec2(false), utterances(""));
        // The model runs once, with all the candidates that any list needs.
        let with =
            |phrases: &[String]| loaded.decoder(&Options { hotwords: phrases.to_vec(), ..Options::default() }).unwrap();
        let biased = with(&["any".into()]);
        let score = |speech: Speech| {
            let (request, _) = biased.start(vec![speech.clone()], Vec::new());
            (loaded.respond(&[request]).remove(0).into_outputs(), speech)
        };
        let pieces = |each: &Utterance| cut(&NoVad, Limits::default(), SignalKind::Samples, &samples(&each.path));
        let scored: Vec<Vec<_>> = utterances.iter().map(|each| pieces(each).into_iter().map(score).collect()).collect();
        let texts_with = |phrases: &[String]| -> Vec<String> {
            let decoder = with(phrases);
            let read = |(outputs, speech): &(Vec<Output>, Speech)| {
                let step = decoder.start(vec![speech.clone()], Vec::new()).1.resume(Response::new(outputs.clone()));
                let Step::Done(mut decoded) = step.unwrap() else { panic!("another pass was asked for") };
                decoded.segments.pop()
            };
            let text = |parts: &Vec<_>| {
                Recognized { segments: parts.iter().filter_map(read).collect(), warnings: vec![] }.text()
            };
            scored.iter().map(text).collect()
        };

        let truths = Vec::from_iter(utterances.iter().map(|each| each.truth.clone()));
        let (plain, helped) = assert_hotwords_help(&truths, (70, 5), texts_with);
        assert!(plain <= 47 && helped <= 38);

        let names = ["Ottley", "Rodolfo", "Carpaccio", "ichthyosaurus"];
        let text = texts_with(&names.map(String::from)).join(" ");
        assert_eq!(names.map(|name| text.contains(&name.to_uppercase())), [true; 4], "{text}");
    }

    #[test]
    #[ignore = "needs SENSEVOX_WAV2VEC2 and SENSEVOX_SHARED"]
    fn fsmn_adds_few_errors() {
        let errors = errors(&wav2vec2(false), &fsmn(), &utterances(""));
        println!("{errors} errors with FSMN-VAD");
        assert!(errors <= 50);
    }

    #[test]
    #[ignore = "needs SENSEVOX_WAV2VEC2 and SENSEVOX_SHARED"]
    fn quantising_adds_few_errors() {
        let errors = errors(&wav2vec2(true), &NoVad, &utterances(""));
        println!("{errors} errors with q8");
        assert!(errors <= 50);
    }

    #[test]
    #[ignore = "needs SENSEVOX_WAV2VEC2 and SENSEVOX_SHARED"]
    fn joined_utterances_are_read_about_as_well_as_single_ones() {
        let (loaded, (audio, truth)) = (wav2vec2(false), chapter());
        let apart = errors(&loaded, &NoVad, &utterances("121-121726"));
        let joined = [&fsmn() as &dyn Vad, &EnergyVad::default(), &NoVad]
            .map(|vad| word_errors(&truth, &recognize(&loaded, vad, &audio).text()));
        println!("{apart} errors one by one; joined, {joined:?} with FSMN, energy and none");
        assert!(joined.iter().all(|&joined| joined <= apart + 6));
    }

    #[test]
    #[ignore = "needs SENSEVOX_WAV2VEC2 and SENSEVOX_SHARED"]
    fn detectors_drop_no_speech_in_noise() {
        let (loaded, (audio, truth)) = (wav2vec2(true), chapter());
        let level = (audio.iter().map(|sample| sample * sample).sum::<f32>() / audio.len() as f32).sqrt();
        // White noise 15 dB down. Uniform noise has a third of its peak's power.
        let gain = level * 3f32.sqrt() * 10f32.powf(-15.0 / 20.0);
        let noisy: Vec<f32> = audio.iter().zip(noise(5)).map(|(sample, noise)| sample + gain * noise).collect();
        let errors = [&fsmn() as &dyn Vad, &EnergyVad::default(), &NoVad]
            .map(|vad| word_errors(&truth, &recognize(&loaded, vad, &noisy).text()));
        println!("in noise, {errors:?} errors with FSMN, energy and none");
        assert!(errors.iter().all(|&count| count <= errors[2] + 6));
    }
}
