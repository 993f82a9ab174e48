//! Sequences that decode together, and the search of each.

use std::sync::Arc;

use super::graphs::force;
use super::{hypothesis, ids, open, seeded_folder};
use crate::Options;
use crate::model::whisper::mel::{HOP, WINDOW_FRAMES};
use crate::model::whisper::network::Whisper;
use crate::model::whisper::pass::Pass;
use crate::model::whisper::search::{Ending, Limits};
use crate::model::whisper::settings::Settings;
use crate::model::{Quantization, Request, run_directly};
use crate::testing::{Load, clip, load_on_cpu};

fn english(model: &Whisper, prompt: &str) -> Arc<Settings> {
    let options = Options { languages: vec!["en".into()], prompt: prompt.into(), ..Options::default() };
    Arc::new(Settings::new(model, &options).unwrap())
}

fn exactly(tokens: usize, beam: usize) -> Limits {
    Limits { beam, fewest_tokens: tokens, most_tokens: tokens, stops_at_loop: false }
}

fn request(model: &Whisper, samples: &[f32], settings: &Arc<Settings>, limits: Limits) -> Arc<Request> {
    let (features, audio_frames) = (model.mel.compute(samples, WINDOW_FRAMES, Vec::new()), samples.len() / HOP);
    let (phrases, prior) = Default::default();
    Pass { features, audio_frames, phrases, prior, limits, settings: settings.clone() }.into_request(model)
}

/// A path that read another's rows of the cache would not get the probabilities that its tokens get alone.
pub(super) fn assert_beams_share_a_batch(load: Load, tolerance: f32) {
    let model = open(&seeded_folder(), Quantization::None);
    let (backend, prompt) = (load(&model.weights), "A prompt that takes several steps to feed.");
    let cases = [("en", "", exactly(9, 3)), ("zh", prompt, exactly(4, 1)), ("ko", "", exactly(6, 4))];
    let requests = cases.map(|(name, prompt, limits)| request(&model, &clip(name), &english(&model, prompt), limits));
    let responses = run_directly(&model, &backend, &requests).unwrap();
    for ((name, prompt, limits), response) in cases.into_iter().zip(responses) {
        let (written, opening) =
            (hypothesis(response.unwrap()).tokens, english(&model, prompt).opening(&model.tokenizer, Some(0)));
        assert_eq!(written.len(), limits.most_tokens);
        let tokens = Vec::from_iter(opening.iter().copied().chain(written.iter().map(|token| token.id)));
        let logits = force(&model, &load_on_cpu(&model.weights), &clip(name), &tokens).logits;
        for (token, logits) in written.iter().zip(&logits[opening.len() - 1..]) {
            let alone = logits[token.id as usize] - logits.iter().map(|logit| logit.exp()).sum::<f32>().ln();
            assert!((token.log_probability - alone).abs() < tolerance, "{name}: {} for {alone}", token.log_probability);
        }
    }
}

#[test]
fn a_sequence_that_ends_gives_its_place_to_the_next() {
    let (model, speech) = (open(&seeded_folder(), Quantization::None), clip("en"));
    let (backend, settings) = (load_on_cpu(&model.weights), english(&model, ""));
    let requests = (0..backend.capacity().slots + 5).map(|index| {
        request(&model, &speech[2_000 * index..], &settings, exactly(2 + index * 7 % 11, [1, 8, 1, 5][index % 4]))
    });
    let requests = Vec::from_iter(requests);
    let run = |requests| run_directly(&model, &backend, requests).unwrap().into_iter().flatten().map(ids);
    assert_eq!(Vec::from_iter(run(&requests)), Vec::from_iter(requests.chunks(1).flat_map(run)));
}

#[test]
fn text_stops_at_the_last_position_and_holds_no_special_or_suppressed_token() {
    let model = open(&seeded_folder(), Quantization::None);
    let settings = english(&model, &"word ".repeat(300));
    assert!(settings.warnings[0].contains("only its last 223"), "{:?}", settings.warnings);
    let requests = [request(&model, &clip("en"), &settings, exactly(1000, 2))];
    let found = hypothesis(run_directly(&model, &load_on_cpu(&model.weights), &requests).unwrap().remove(0).unwrap());
    assert_eq!((found.tokens.len(), found.ending), (448 - 224 - 4, Ending::CutOff));
    let suppressed = model.tokenizer.encode("#(*@[").unwrap();
    assert!(found.tokens.iter().all(|token| token.id < model.tokenizer.end && !suppressed.contains(&token.id)));
}
