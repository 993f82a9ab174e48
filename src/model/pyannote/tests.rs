//! The segmentation model: seeded against the reference backend, and trained against ONNX Runtime and real speech.

use std::sync::Arc;

use super::load::{CHANNELS, HIDDEN, LSTMS, SINC, SINC_TAPS, TAPS};
use super::network::{CLASSES, SINC_FILTERS};
use super::{Detector, Pyannote};
use crate::audio::features::SignalKind;
use crate::backend::verify::{Tracer, compare};
use crate::engine::Host;
use crate::model::tests::Operands;
use crate::model::{Network, run_directly};
use crate::segment::tests::{cut, cut_in_pieces, fsmn};
use crate::segment::{EnergyVad, Limits, Segmenter, Vad};
use crate::testing::{Load, POOL, asset, clip, data, floats, largest_difference, load_on_cpu, noise, samples};
use crate::weights::{Element, Tensor, onnx_of};

const SECOND: usize = 16_000;
const FILE: &str = "pyannote-segmentation-3.0.onnx";

fn seeded_file() -> Vec<u8> {
    let mut shapes = vec![(SINC.to_owned(), vec![SINC_FILTERS, 1, SINC_TAPS])];
    let mut layer = |name: &str, weight: Option<String>, shape: Vec<usize>, outputs: usize| {
        shapes.extend([(weight.unwrap_or(format!("{name}.weight")), shape), (format!("{name}.bias"), vec![outputs])]);
    };
    for (name, width) in [("wav_norm1d", 1), ("norm1d.0", SINC_FILTERS), ("norm1d.1", CHANNELS), ("norm1d.2", CHANNELS)]
    {
        layer(&format!("sincnet.{name}"), None, vec![width], width);
    }
    layer("sincnet.conv1d.1", None, vec![CHANNELS, SINC_FILTERS, TAPS], CHANNELS);
    layer("sincnet.conv1d.2", None, vec![CHANNELS, CHANNELS, TAPS], CHANNELS);
    let linears = [("linear.0", 2 * HIDDEN, HIDDEN), ("linear.1", HIDDEN, HIDDEN), ("classifier", HIDDEN, CLASSES)];
    for (number, (name, inputs, outputs)) in (915..).zip(linears) {
        layer(name, Some(format!("onnx::MatMul_{number}")), vec![inputs, outputs], outputs);
    }
    for (first, inputs) in LSTMS.into_iter().zip([CHANNELS, 2 * HIDDEN, 2 * HIDDEN, 2 * HIDDEN]) {
        let own = [vec![2, 8 * HIDDEN], vec![2, 4 * HIDDEN, inputs], vec![2, 4 * HIDDEN, HIDDEN]];
        shapes.extend((first..).map(|number| format!("onnx::LSTM_{number}")).zip(own));
    }
    let tensor = |(seed, (_, shape)): (u64, &(String, Vec<usize>))| {
        let values = noise(seed << 32).take(shape.iter().product()).map(|value| 0.2 * value);
        Tensor::from_values(Element::F32, shape, &Vec::from_iter(values))
    };
    let tensors = Vec::from_iter((1..).zip(&shapes).map(tensor));
    onnx_of(shapes.iter().map(|(name, _)| &name[..]).zip(&tensors))
}

fn open(bytes: &[u8]) -> anyhow::Result<Pyannote> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Pyannote::open(file.path())
}

fn trained_detector() -> Detector {
    let host = Host::new(POOL.clone());
    Detector::open(&asset("SENSEVOX_SPEAKER_MODELS", FILE), &|network| host.load(network)).unwrap()
}

/// One window is shorter than the model can take.
pub(crate) fn assert_seeded_pyannote(load: Load, _: Operands) {
    let (model, tracer) = (open(&seeded_file()).unwrap(), Tracer::default());
    let requests = [20_000, 300].map(|length| model.request(clip("en")[8_000..][..length].to_vec()));
    let responses = run_directly(&model, &tracer, &requests).unwrap();
    let rows = Vec::from_iter(responses.into_iter().map(|own| Pyannote::log_probabilities(own.unwrap()).len()));
    assert_eq!(rows, [71, 56]);
    compare(&tracer.into_traces(), &*load(model.weights())).unwrap().unwrap();
}

pub(crate) fn assert_trained_pyannote(load: Load, _: Operands) {
    let model = Pyannote::open(&asset("SENSEVOX_SPEAKER_MODELS", FILE)).unwrap();
    let requests = [SECOND, 10 * SECOND].map(|length| model.request(clip("mixed")[..length].to_vec()));
    let response = run_directly(&model, &load(model.weights()), &requests).unwrap().remove(1).unwrap();
    let found = Pyannote::log_probabilities(response);
    let difference = largest_difference(found.as_flattened(), &floats(&data("expected/mixed.segmentation.f32")));
    println!("largest difference {difference:.1e}");
    assert!(difference < 1e-3, "{difference}");
}

#[test]
fn every_op_of_a_seeded_model_agrees_with_the_reference() {
    assert_seeded_pyannote(&load_on_cpu, Operands::F32);
}

#[test]
fn a_file_that_is_not_the_model_is_named() {
    let whole = seeded_file();
    let other = onnx_of([("weight", &Tensor::from_values(Element::F32, &[1], &[1.0]))]);
    for (bytes, cause) in [(&whole[..whole.len() / 2], "truncated"), (&other, "it is not"), (b"<html>", "HTML page")] {
        let error = format!("{:#}", open(bytes).err().unwrap());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
#[ignore = "needs SENSEVOX_SPEAKER_MODELS"]
fn the_scores_are_those_of_onnx_runtime() {
    assert_trained_pyannote(&load_on_cpu, Operands::F32);
}

#[test]
#[ignore = "needs SENSEVOX_SPEAKER_MODELS"]
fn it_finds_the_same_speech_in_pieces_of_any_size_and_none_in_noise() {
    let (vad, limits, kind) = (trained_detector(), Limits::default(), SignalKind::Frames);
    let speech = samples(&data("../../examples/speech.flac"));
    let audio = [&speech[..], &[0.0; 12 * SECOND], &speech].concat();
    let whole = cut(&vad, limits, kind, &audio);
    assert!(whole[0].start < SECOND as u64 && whole.last().unwrap().end as usize > audio.len() - SECOND);
    let silent = (speech.len() + 6 * SECOND) as u64;
    assert!(whole.iter().all(|speech| !(speech.start..speech.end).contains(&silent)));
    assert!(whole == cut_in_pieces(&vad, limits, kind, &audio, &[333, 70_001, 5_000]));

    let swell = |at: usize| 0.1 * (at % 8_000) as f32 / 8_000.0;
    let gusts = Vec::from_iter(noise(3).take(15 * SECOND).enumerate().map(|(at, value)| swell(at) * value));
    assert!(cut(&vad, limits, kind, &gusts).is_empty() && !cut(&EnergyVad::default(), limits, kind, &gusts).is_empty());
}

/// How many samples of live audio it takes for the utterance to end, which are all that is held by then.
fn samples_until_the_end(vad: &dyn Vad, utterance: &[f32]) -> usize {
    let mut segmenter = Segmenter::new(vad, Limits::default(), SignalKind::Frames, Arc::clone(&POOL));
    let audio = Vec::from_iter(utterance.iter().copied().chain(noise(1).take(3 * SECOND).map(|value| 1e-4 * value)));
    let pieces = audio.chunks(320).zip((0..).step_by(320));
    let closing = pieces.filter(|&(piece, start)| {
        segmenter.push(start as u64, piece).unwrap().len() + segmenter.hurry().unwrap().len() > 0
    });
    closing.last().expect("it ends before the audio does").1
}

#[test]
#[ignore = "needs SENSEVOX_SPEAKER_MODELS and SENSEVOX_SHARED"]
fn live_speech_ends_no_later_than_with_fsmn_vad() {
    let files = std::fs::read_dir(asset("SENSEVOX_SHARED", "librispeech")).unwrap().map(|entry| entry.unwrap().path());
    let mut files = Vec::from_iter(files.filter(|path| path.extension().is_some_and(|own| own == "flac")));
    files.sort();
    let endings = Vec::from_iter(
        files
            .iter()
            .step_by(4)
            .map(|path| samples(path))
            .map(|all| all[all.len().saturating_sub(3 * SECOND)..].to_vec()),
    );
    let total = |vad: &dyn Vad| endings.iter().map(|ending| samples_until_the_end(vad, ending)).sum::<usize>();
    let (ours, theirs) = (total(&trained_detector()), total(&fsmn()));
    println!("{:.0} ms later", (ours as f64 - theirs as f64) / 16.0 / endings.len() as f64);
    assert!(ours <= theirs);
}
