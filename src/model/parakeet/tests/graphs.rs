//! The front end, the encoder and the transducer against transformers. The `assert_` functions run on any backend.

use std::sync::Arc;

use super::{emissions, open, seeded_folder};
use crate::Quantization;
use crate::backend::cpu;
use crate::backend::verify::Tracer;
use crate::decode::Hotwords;
use crate::graph::{Builder, Job, Runner};
use crate::model::parakeet::network::{Class, Parakeet, Pass};
use crate::model::run_directly;
use crate::model::tests::Operands;
use crate::testing::{
    Load, POOL, asset, clip, data, floats, json, largest_difference, load_on_cpu, relative_error, samples,
};

const SAMPLES: usize = 78_400;

fn encode(model: &Parakeet, runner: &dyn Runner, speech: &[&[f32]]) -> Vec<f32> {
    let features = Vec::from_iter(speech.iter().map(|samples| model.mel.compute(samples, Vec::new())));
    let (frames, mut builder) = (features.iter().map(|own| own.len() / model.mel.bins()), Builder::new(&model.weights));
    let (encoded, distances) = model.encoder.build(&mut builder, &Vec::from_iter(frames));
    let inputs = vec![features.iter().map(Vec::as_slice).collect(), vec![&distances[..]]];
    runner.run(&Job::whole(&builder.finish(&[encoded]), inputs)).unwrap().remove(0)
}

fn pass(model: &Parakeet, samples: &[f32]) -> Pass {
    let features = model.mel.compute(samples, Vec::new());
    Pass { features, forbidden: Class::CONTROL, hotwords: None, max_rows: usize::MAX }
}

fn decode(model: &Parakeet, runner: &dyn Runner, passes: Vec<Pass>) -> Vec<Vec<(u32, usize)>> {
    let requests = Vec::from_iter(passes.into_iter().map(|pass| model.request(pass)));
    run_directly(model, runner, &requests).unwrap().into_iter().map(|response| emissions(response.unwrap())).collect()
}

fn bound(operands: Operands) -> f64 {
    match operands {
        Operands::F32 => 1e-4,
        Operands::Q8 => 6e-2,
        _ => 1e-2,
    }
}

/// The clip lies between a shorter stretch and one of a single row, and must not notice them.
fn assert_seeded(model: &Parakeet, runner: &dyn Runner, operands: Operands) {
    let (speech, expected) = (clip("en"), floats(&data("seeded/parakeet.encoder.f32")));
    let batch = [&speech[20_000..29_001], &speech[..SAMPLES], &speech[9_000..9_003]];
    let (encoded, width) = (encode(model, runner, &batch), model.transducer.encoder_width);
    let error = relative_error(&encoded[encoded.len() - width - expected.len()..][..expected.len()], &expected);
    assert!(error < bound(operands), "encoder: {error}");

    let expected: Vec<(u32, usize)> = json(&data("seeded/parakeet.tokens.json"));
    let unsaid = Some(Arc::new(Hotwords::new(&model.vocabulary, &["quizzically".into()])));
    let searched = batch.map(|samples| Pass { hotwords: unsaid.clone(), ..pass(model, samples) });
    let found = decode(model, runner, batch.map(|samples| pass(model, samples)).into_iter().chain(searched).collect());
    // Random weights make close calls, and one that rounding decides changes all after it.
    let sure = if operands == Operands::F32 { usize::MAX } else { 8 };
    for found in [&found[1], &found[4]] {
        assert!(found.iter().take(sure).eq(expected.iter().take(sure)), "{found:?}");
    }
}

pub(crate) fn assert_seeded_parakeet(load: Load, operands: Operands) {
    for operands in [operands, Operands::Q8] {
        let model = open(&seeded_folder(), Quantization::q8_if(operands == Operands::Q8));
        assert_seeded(&model, &load(&model.weights), operands);
    }
}

#[test]
fn the_reference_backend_matches_transformers() {
    assert_seeded(&open(&seeded_folder(), Quantization::None), &Tracer::default(), Operands::F32);
}

#[test]
fn every_kernel_set_matches_transformers() {
    for set in cpu::kernel_sets() {
        assert_seeded_parakeet(&|weights: &Arc<_>| cpu::load(weights, set, &POOL).unwrap(), Operands::F32);
    }
}

#[test]
fn a_forbidden_script_is_never_written_with_or_without_hotwords() {
    let (model, speech) = (open(&seeded_folder(), Quantization::None), clip("en"));
    let latin = Arc::new(Hotwords::new(&model.vocabulary, &["a".into()]));
    let passes = [None, Some(latin)].map(|hotwords| Pass {
        forbidden: Class::CONTROL | Class::LATIN,
        hotwords,
        ..pass(&model, &speech)
    });
    for tokens in decode(&model, &load_on_cpu(&model.weights), passes.into()) {
        let text = String::from_iter(tokens.iter().map(|&(id, _)| model.vocabulary.text(id)));
        assert!(text.contains(char::is_alphabetic) && !text.contains(|own: char| own.is_ascii_alphabetic()), "{text}");
    }
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs SENSEVOX_PARAKEET with its original weights, and SENSEVOX_SHARED"]
    fn the_trained_encoder_matches_transformers() {
        let shared = |name: &str| asset("SENSEVOX_SHARED", name);
        let model = open(&asset("SENSEVOX_PARAKEET", ""), Quantization::None);
        let speech = samples(&shared("librispeech/121-121726-0002.flac"));
        let features = model.mel.compute(&speech, Vec::new());
        assert!(largest_difference(&features, &floats(&shared("parakeet/features.f32"))) < 1e-2);
        let encoded = encode(&model, &load_on_cpu(&model.weights), &[&speech]);
        let error = relative_error(&encoded, &floats(&shared("parakeet/encoder.f32")));
        assert!(error < 1e-3, "{error}");
    }
}
