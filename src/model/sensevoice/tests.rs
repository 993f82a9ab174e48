//! SenseVoice's graph against FunASR's PyTorch classes, on the stand-ins.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use super::network::{Query, SenseVoice};
use super::scripts::Scripts;
use crate::backend::cpu;
use crate::backend::verify::Tracer;
use crate::decode::{Piece, Vocabulary};
use crate::model::network::Output;
use crate::model::tests::Operands;
use crate::model::{Quantization, Request, Response, Step, run_directly};
use crate::segment::Speech;
use crate::testing::{
    Load, Loaded, POOL, asset, clip, data, floats, json, load_on_cpu, plain_words, relative_error, scores,
};
use crate::{Options, Segment};

const FLOAT_BOUND: f64 = 1e-4;
const HALF_BOUND: f64 = 1e-3;
const Q8_BOUND: f64 = 1e-2;

#[derive(Deserialize)]
struct Case {
    clip: String,
    queries: [usize; 4],
    best_id: Vec<u32>,
}

fn collapsed(mut ids: Vec<u32>) -> Vec<u32> {
    ids.dedup();
    ids.retain(|&id| id != 0);
    ids
}

fn network(loaded: &Loaded) -> &SenseVoice {
    (&*loaded.model.recognizer as &dyn Any).downcast_ref().unwrap()
}

fn request(loaded: &Loaded, samples: &[f32], query: Query) -> Arc<Request> {
    network(loaded).request(network(loaded).features(Vec::new(), &loaded.speech(samples).signal, true), query)
}

fn query(loaded: &Loaded, [language, _, _, itn]: [usize; 4]) -> Query {
    let language = network(loaded).languages.iter().find(|known| known.query_row == language).copied();
    Query { language, itn: itn == 14, ..Query::PLAIN }
}

#[track_caller]
fn assert_ids(loaded: &Loaded, size: &str) {
    let cases: Vec<Case> = json(&data(&format!("expected/{size}.json")));
    let requests: Vec<_> =
        cases.iter().map(|case| request(loaded, &clip(&case.clip), query(loaded, case.queries))).collect();
    for (scores, case) in loaded.scores(&requests).iter().zip(cases) {
        assert!(scores.is_finite() && scores.each_row().count() == case.best_id.len());
        assert_eq!(collapsed(scores.best_ids()), collapsed(case.best_id), "{} {:?}", case.clip, case.queries);
    }
}

#[track_caller]
fn assert_encoder(loaded: &Loaded, size: &str, bound: f64) {
    let encoded = loaded.encoder_output(&[loaded.request(&clip("en"))]);
    let error = relative_error(&encoded, &floats(&data(&format!("expected/en.{size}.encoder.f32"))));
    println!("encoder error {error:.1e}");
    assert!(error < bound, "{error}");
}

/// Runs a stand-in of the given size, whose float matmuls are right to within `bound`.
#[track_caller]
fn assert_matches_funasr(load: Load, path: &Path, quantize: bool, size: &str, bound: f64) {
    let name = path.file_name().unwrap().to_str().unwrap();
    println!("{name}, quantize: {quantize}");
    let loaded = Loaded::on(load, path, Quantization::q8_if(quantize));
    assert_ids(&loaded, size);
    // A hot file gives the same text from other activations.
    if !name.contains("hot") {
        assert_encoder(&loaded, size, if quantize || name.contains("q8") { Q8_BOUND } else { bound });
    }
}

/// The files in the checkout.
pub(crate) fn assert_tiny_standins(load: Load, operands: Operands) {
    for (name, quantize) in [("f16", false), ("f16", true), ("q8", false), ("hot-f16", false), ("hot-q8", false)] {
        let bound = if operands == Operands::F32 { FLOAT_BOUND } else { HALF_BOUND };
        assert_matches_funasr(load, &data(&format!("standin-tiny-{name}.gguf")), quantize, "tiny", bound);
    }
}

/// A file in `SENSEVOX_STANDINS`, such as `full-hot-q8`.
pub(crate) fn assert_generated_standin(load: Load, operands: Operands, name: &str) {
    // Only the tiny f16 file holds exactly the values of its f32 twin.
    let bound = if operands == Operands::F32 && name != "full-f16" { FLOAT_BOUND } else { HALF_BOUND };
    let path = asset("SENSEVOX_STANDINS", &format!("standin-{name}.gguf"));
    assert_matches_funasr(load, &path, false, name.split_once('-').unwrap().0, bound);
}

#[test]
fn the_tiny_files_match_funasr_with_every_kernel_set() {
    for kernel_set in cpu::kernel_sets() {
        assert_tiny_standins(&|weights| cpu::load(weights, kernel_set, &POOL).unwrap(), Operands::F32);
    }
}

#[test]
#[ignore = "needs the generated stand-ins in SENSEVOX_STANDINS"]
fn the_generated_files_match_funasr() {
    for name in ["tiny-f32", "full-q8", "full-f16", "full-f32", "full-hot-q8", "full-hot-f16"] {
        assert_generated_standin(&load_on_cpu, Operands::F32, name);
    }
}

#[test]
fn the_reference_backend_matches_funasr() {
    let (loaded, tracer) = (Loaded::tiny(), Tracer::default());
    let requests = [loaded.request(&clip("en"))];
    let encoded = loaded.head_inputs(&tracer, &requests).remove(0).1;
    assert!(relative_error(&encoded, &floats(&data("expected/en.tiny.encoder.f32"))) < FLOAT_BOUND);
    let response = run_directly(network(&loaded), &tracer, &requests).unwrap().remove(0).unwrap();
    assert_eq!(scores(response).best_ids(), json::<Vec<Case>>(&data("expected/tiny.json"))[0].best_id);
}

#[test]
fn a_segment_scores_the_same_alone_and_among_others() {
    let loaded = Loaded::on_cpu(&data("standin-tiny-q8.gguf"), Quantization::None);
    let (plain, masked) = (Query::PLAIN, Query { forbidden: Scripts::of("あ"), ..Query::PLAIN });
    let items = [(clip("ja"), masked), (vec![0.1; 400], plain), (clip("en"), plain), (clip("ja"), plain)];
    let requests = items.map(|(samples, query)| request(&loaded, &samples, query));
    let together: Vec<_> = loaded.respond(&requests).into_iter().map(Response::into_outputs).collect();
    for (request, outputs) in requests.chunks(1).zip(&together) {
        assert_eq!(loaded.respond(request).remove(0).into_outputs(), *outputs);
    }
    let ids = loaded.scores(&requests);
    assert_ne!(ids[0].best_ids(), ids[3].best_ids());
}

#[test]
fn the_stated_size_is_the_graph_s() {
    let loaded = Loaded::tiny();
    let request = loaded.request(&clip("en"));
    let (size, (graph, _)) = (request.size, loaded.head_inputs(&loaded.backend, &[request]).remove(0));
    assert_eq!(size.rows, graph.rows(graph.outputs[0]));
    assert_eq!(Some(size.value_bytes), graph.values().map(|value| 4 * graph.len(value)).max());
}

#[test]
fn stacked_rows_are_checked_and_normalised() {
    let loaded = Loaded::tiny();
    let decoder = loaded.decoder(&Options::default()).unwrap();
    let stacked = network(&loaded).features(Vec::new(), &loaded.speech(&clip("en")).signal, false);
    let (samples, request, _) = decoder.start_from_features(stacked.to_vec()).unwrap();
    assert_eq!((samples, loaded.scores(&[request])), (82 * 960, loaded.scores(&[loaded.request(&clip("en"))])));
    for bad in [vec![], vec![0.0; 561], vec![f32::NAN; 560]] {
        assert!(decoder.start_from_features(bad).is_err());
    }
}

/// Decodes a response that came from elsewhere.
fn decode(loaded: &Loaded, options: &Options, outputs: Vec<Output>) -> anyhow::Result<Option<Segment>> {
    let decoder = loaded.decoder(options)?;
    let (_, mut decoding) = decoder.start(vec![Speech::without_audio(160_000)], Vec::new());
    let Step::Done(mut decoded) = decoding.resume(Response::new(outputs))? else {
        panic!("another pass was asked for")
    };
    Ok(decoded.segments.pop())
}

#[test]
fn no_hotword_changes_what_was_clearly_said() {
    let loaded = Loaded::tiny();
    let vocabulary = &network(&loaded).vocabulary;
    let pieces = vocabulary.ids().map(|id| vocabulary.text(id).replace('▁', "")).filter(|piece| !piece.is_empty());
    let pieces: Vec<String> = pieces.collect();
    let query = Query { candidates: crate::graph::MAX_CANDIDATES, ..Query::PLAIN };
    for name in ["en", "en-happy", "en-pieces", "zh", "ja", "ko"] {
        let outputs = loaded.respond(&[request(&loaded, &clip(name), query)]).remove(0).into_outputs();
        let words = |phrases: &[String]| {
            let options = Options { hotwords: phrases.to_vec(), ..Options::default() };
            plain_words(&decode(&loaded, &options, outputs.clone()).unwrap().unwrap().text)
        };
        let plain = words(&[]);
        for list in pieces.chunks(1).chain([&pieces[..]]) {
            assert_eq!(words(list), plain, "with {list:?}");
        }
    }
}

/// Decodes rows of the tiny stand-in's tokens, given by their text.
fn decode_pieces(script: &str, log_probability: f32) -> anyhow::Result<Option<Segment>> {
    let loaded = Loaded::tiny();
    let vocabulary: &Vocabulary = &network(&loaded).vocabulary;
    let named = |id, name| matches!(vocabulary.piece(id), Piece::Text(text) | Piece::Tag(text) if text == name);
    let candidate = |name| [vocabulary.ids().find(|&id| named(id, name)).unwrap() as f32, log_probability];
    decode(
        &loaded,
        &Options::default(),
        vec![Output { values: script.split(' ').flat_map(candidate).collect(), columns: 2 }],
    )
}

#[test]
fn tags_become_fields_and_wordless_results_are_dropped() {
    let segment = decode_pieces("en EMO_UNKNOWN Event_UNK withitn ▁world BGM .", -0.5).unwrap().unwrap();
    assert_eq!((segment.text.as_str(), segment.emotion, segment.events), ("world.", None, vec!["bgm".into()]));
    assert!((segment.confidence - (-0.5f32).exp()).abs() < 1e-6);
    for script in ["nospeech NEUTRAL Speech withitn ▁world", "en NEUTRAL Speech withitn ▁ . 。"] {
        assert_eq!(decode_pieces(script, 0.0).unwrap(), None);
    }
}

#[test]
fn a_nan_is_never_decoded() {
    for value in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        assert!(decode_pieces("en NEUTRAL Speech withitn ▁world", value).unwrap_err().to_string().contains("NaN"));
    }
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs the generated stand-ins in SENSEVOX_STANDINS"]
    fn the_full_q8_files_match_funasr_with_every_kernel_set() {
        for kernel_set in cpu::kernel_sets() {
            for name in ["full-q8", "full-hot-q8"] {
                assert_generated_standin(
                    &|weights| cpu::load(weights, kernel_set, &POOL).unwrap(),
                    Operands::F32,
                    name,
                );
            }
        }
    }
}
