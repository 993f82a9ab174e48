//! The front end and both graphs against transformers. The `assert_` functions run on any backend.

use std::path::Path;
use std::sync::Arc;

use super::{open, seeded_folder};
use crate::Quantization;
use crate::backend::cpu;
use crate::backend::verify::Tracer;
use crate::graph::{Graph, Job, Op, Runner};
use crate::model::tests::Operands;
use crate::model::whisper::mel::{LogMel, WINDOW_FRAMES};
use crate::model::whisper::network::Whisper;
use crate::model::whisper::step::{Row, SLOT_ROWS, Step, StepResults};
use crate::testing::{
    Load, POOL, asset, clip, data, floats, json, largest_difference, load_on_cpu, logits, relative_error, samples,
};

pub(super) struct Forced {
    encoded: Vec<f32>,
    /// After each token.
    pub logits: Vec<Vec<f32>>,
    results: StepResults,
}

/// Runs a window through the encoder, and all these tokens through one step.
pub(super) fn force(model: &Whisper, runner: &dyn Runner, samples: &[f32], tokens: &[u32]) -> Forced {
    let with_last_norm = |mut graph: Graph| {
        let norm = graph.nodes.iter().rfind(|node| matches!(node.op, Op::LayerNorm { .. })).unwrap();
        graph.outputs.push(norm.output);
        graph
    };
    let features = model.mel.compute(samples, WINDOW_FRAMES, Vec::new());
    let (graph, rows) = (with_last_norm(model.encoder_graph(&[WINDOW_FRAMES])), (0..SLOT_ROWS).map(|row| row as f32));
    let encoded =
        runner.run(&Job::whole(&graph, vec![vec![&features], vec![&Vec::from_iter(rows)]])).unwrap().remove(0);

    let (mut step, lane) = (Step::new(model), Vec::from_iter(0..tokens.len() as u32));
    for (at, &token) in tokens.iter().enumerate() {
        step.push(Row { token, past: &lane[..=at], heard: 0..SLOT_ROWS, forbidden: 0 });
    }
    let graph = with_last_norm(model.steps_graph(1, tokens.len(), 1));
    let steps = [step];
    let mut outputs = runner.run(&Step::job(&steps, &graph)).unwrap();
    let logits = outputs.pop().unwrap().chunks(model.width).map(|row| logits(&graph, row)).collect();
    Forced { encoded, logits, results: StepResults::of_each(&steps, outputs).remove(0) }
}

fn every(nth: usize, rows: &[f32], width: usize) -> Vec<f32> {
    rows.chunks(width).step_by(nth).flatten().copied().collect()
}

fn bound(operands: Operands) -> f64 {
    match operands {
        Operands::F32 => 3e-4,
        Operands::Q8 => 6e-2,
        _ => 1e-2,
    }
}

pub(super) fn assert_folder(path: &Path, runner: impl FnOnce(&Whisper) -> Box<dyn Runner>, operands: Operands) {
    let (model, bound) = (open(path, Quantization::q8_if(operands == Operands::Q8)), bound(operands));
    let expected = |name: &str| floats(&data(&format!("seeded/whisper.{name}.f32")));
    let tokens: Vec<u32> = json(&data("seeded/whisper.tokens.json"));
    let Forced { encoded, logits, results } = force(&model, &*runner(&model), &clip("en"), &tokens);
    let error = relative_error(&every(25, &encoded, model.width), &expected("encoder"));
    assert!(error < bound, "encoder: {error}");
    let error = relative_error(&logits.concat(), &expected("logits"));
    assert!(error < bound, "logits: {error}");

    let rows = (0..2).flat_map(|head| (0..tokens.len()).map(move |row| (head, row)));
    let weights = rows.flat_map(|(head, row)| results.attention(row, SLOT_ROWS).weights(head).into_iter().take(250));
    // A byte holds a weight to 3%.
    let error = relative_error(&Vec::from_iter(weights), &expected("alignment"));
    assert!(error < 0.03 + bound, "alignment: {error}");
    let first = model.tokenizer.language_token(0) as usize;
    assert!(relative_error(results.language_logits(0), &logits[0][first..][..model.tokenizer.languages.len()]) < bound);
}

pub(crate) fn assert_seeded_whisper(load: Load, operands: Operands) {
    for operands in [operands, Operands::Q8] {
        assert_folder(&seeded_folder(), |model| Box::new(load(&model.weights)), operands);
    }
    super::batches::assert_beams_share_a_batch(load, bound(operands) as f32 * 30.0);
    super::batches::assert_steps_ahead_change_nothing(load);
}

/// Needs `SENSEVOX_WHISPER_TINY` and `SENSEVOX_SHARED`.
pub(crate) fn assert_trained_whisper(load: Load, operands: Operands) {
    let shared = |name: &str| asset("SENSEVOX_SHARED", name);
    let model = open(&asset("SENSEVOX_WHISPER_TINY", ""), Quantization::None);
    let (speech, table) = (samples(&shared("librispeech/121-121726-0002.flac")), super::speech::expected_ids("tiny"));
    let features = model.mel.compute(&speech, WINDOW_FRAMES, Vec::new());
    assert!(largest_difference(&features[..500 * 80], &floats(&shared("whisper/features.f32"))) < 1e-3);
    let tokens = [&[50_258, 50_259, 50_359, 50_363], &table["121-121726-0002"][..3]].concat();
    let Forced { encoded, logits, .. } = force(&model, &load(&model.weights), &speech, &tokens);
    let error = relative_error(&every(10, &encoded, model.width), &floats(&shared("whisper/tiny.encoder.f32")));
    assert!(error < bound(operands), "encoder: {error}");
    let error = relative_error(&logits[6], &floats(&shared("whisper/tiny.logits.f32")));
    assert!(error < bound(operands), "logits: {error}");
}

#[test]
fn the_spectrogram_is_that_of_transformers() {
    for (bins, name) in [(80, "features"), (128, "features-128")] {
        let expected = floats(&data(&format!("seeded/whisper.{name}.f32")));
        let found = LogMel::new(bins).compute(&clip("en"), WINDOW_FRAMES, Vec::new());
        assert_eq!(found.len(), WINDOW_FRAMES * bins);
        assert!(largest_difference(&found[..expected.len()], &expected) < 1e-3, "{name}");
    }
}

#[test]
fn the_reference_backend_matches_transformers() {
    assert_folder(&seeded_folder(), |_| Box::new(Tracer::default()), Operands::F32);
}

#[test]
fn every_kernel_set_matches_transformers() {
    for set in cpu::kernel_sets() {
        assert_seeded_whisper(&|weights: &Arc<_>| cpu::load(weights, set, &POOL).unwrap(), Operands::F32);
    }
}

#[test]
#[ignore = "needs SENSEVOX_WHISPER_TINY and SENSEVOX_SHARED"]
fn the_trained_model_gives_the_logits_of_transformers() {
    assert_trained_whisper(&load_on_cpu, Operands::F32);
}
