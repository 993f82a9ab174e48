//! CAM++ with its published weights, against FunASR's class.

use std::sync::Arc;

use super::CamPlusPlus;
use crate::audio::features::{Frame, MEL_BINS, fill_povey_frames};
use crate::backend::verify::{Tracer, compare};
use crate::model::tests::Operands;
use crate::model::{Network, Quantization, run_directly};
use crate::testing::{Load, asset, floats, largest_difference, load_on_cpu, relative_error, samples};

fn frames() -> Arc<Vec<Frame>> {
    let mut frames = vec![[0.0; MEL_BINS]; 148];
    fill_povey_frames(&samples(&asset("SENSEVOX_SHARED", "librispeech/121-121726-0002.flac"))[16_000..], &mut frames);
    Arc::new(frames)
}

fn expected(name: &str) -> Vec<f32> {
    floats(&asset("SENSEVOX_SHARED", &format!("speakers/expected/{name}.f32")))
}

fn open(quantization: Quantization) -> CamPlusPlus {
    CamPlusPlus::open(&asset("SENSEVOX_SPEAKER_MODELS", "campplus_cn_en_common.pt"), quantization).unwrap()
}

/// The window lies between others in its graph, of which one is as short as can be.
pub(crate) fn assert_trained_campplus(load: Load, operands: Operands) {
    let float_bound = if operands == Operands::F32 { 1e-4 } else { 5e-3 };
    for (quantization, bound) in [(Quantization::None, float_bound), (Quantization::Auto, 0.1)] {
        let (model, frames) = (open(quantization), frames());
        let requests = [3..40, 0..148, 9..10].map(|range| model.request(&frames, range));
        let responses = run_directly(&model, &load(model.weights()), &requests).unwrap();
        let embeddings =
            Vec::from_iter(responses.into_iter().map(|response| CamPlusPlus::embedding(response.unwrap())));
        let error = relative_error(&embeddings[1], &expected("embedding"));
        println!("{quantization:?}: {error:.1e}");
        assert!(error < bound, "{quantization:?}: {error}");
    }
}

#[test]
#[ignore = "needs SENSEVOX_SHARED"]
fn the_features_are_those_of_funasr() {
    let frames = frames();
    let mean = |bin: usize| frames.iter().map(|frame| frame[bin]).sum::<f32>() / frames.len() as f32;
    let centred = frames.iter().flat_map(|frame| frame.iter().enumerate().map(|(bin, energy)| energy - mean(bin)));
    assert!(largest_difference(&Vec::from_iter(centred), &expected("features")) < 1e-3);
}

#[test]
#[ignore = "needs SENSEVOX_SPEAKER_MODELS and SENSEVOX_SHARED"]
fn the_embedding_is_that_of_funasr() {
    assert_trained_campplus(&load_on_cpu, Operands::F32);
}

#[test]
#[ignore = "needs SENSEVOX_SPEAKER_MODELS and SENSEVOX_SHARED"]
fn every_op_agrees_with_the_reference() {
    let (model, tracer) = (open(Quantization::None), Tracer::default());
    let response = run_directly(&model, &tracer, &[model.request(&frames(), 0..148)]).unwrap().remove(0);
    assert!(relative_error(&CamPlusPlus::embedding(response.unwrap()), &expected("embedding")) < 1e-4);
    compare(&tracer.into_traces(), &*load_on_cpu(model.weights())).unwrap().unwrap();
}
