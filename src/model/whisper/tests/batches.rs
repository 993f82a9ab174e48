//! Sequences that decode together, and the search of each.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use super::graphs::force;
use super::{hypothesis, ids, open, seeded_folder};
use crate::Options;
use crate::backend::Backend;
use crate::graph::{Job, Runner};
use crate::model::whisper::mel::{HOP, WINDOW_FRAMES};
use crate::model::whisper::network::Whisper;
use crate::model::whisper::pass::Pass;
use crate::model::whisper::search::{Ending, Limits, Text};
use crate::model::whisper::settings::Settings;
use crate::model::{Network, Quantization, Request, Requests, Response, run_directly};
use crate::testing::{Load, clip, load_on_cpu};

pub(super) fn english(model: &Whisper, prompt: &str) -> Arc<Settings> {
    let options = Options { languages: vec!["en".into()], prompt: prompt.into(), ..Options::default() };
    Arc::new(Settings::new(model, &options).unwrap())
}

fn exactly(tokens: usize, beam: usize) -> Limits {
    Limits { beam, min_tokens: tokens, max_tokens: tokens, loop_tokens: usize::MAX }
}

fn request(model: &Whisper, samples: &[f32], settings: &Arc<Settings>, limits: Limits) -> Arc<Request> {
    pass(model, samples, settings, limits).into_request(model)
}

pub(super) fn pass(model: &Whisper, samples: &[f32], settings: &Arc<Settings>, limits: Limits) -> Pass {
    let (features, audio_frames) = (model.mel.compute(samples, WINDOW_FRAMES, Vec::new()), samples.len() / HOP);
    let (phrases, prior) = Default::default();
    Pass { features, audio_frames, phrases, prior, limits, falls_back: false, settings: settings.clone() }
}

/// A path that read another's rows of the cache would not get the probabilities that its tokens get alone.
pub(super) fn assert_beams_share_a_batch(load: Load, tolerance: f32) {
    let model = open(&seeded_folder(), Quantization::None);
    let (backend, prompt) = (load(&model.weights), "A prompt that takes several steps to feed.");
    let cases = [("en", "", exactly(9, 3)), ("zh", prompt, exactly(4, 1)), ("ko", "", exactly(6, 4))];
    let requests = cases.map(|(name, prompt, limits)| request(&model, &clip(name), &english(&model, prompt), limits));
    let responses = run_directly(&model, &backend, &requests).unwrap();
    for ((name, prompt, limits), response) in cases.into_iter().zip(responses) {
        let (written, opening) = (
            hypothesis(response.unwrap()).text.tokens,
            english(&model, prompt).opening(&model.tokenizer, Some(0), false),
        );
        assert_eq!(written.len(), limits.max_tokens);
        let tokens = Vec::from_iter(opening.iter().copied().chain(written.iter().map(|token| token.id)));
        let logits = force(&model, &load_on_cpu(&model.weights), &clip(name), &tokens).logits;
        for (token, logits) in written.iter().zip(&logits[opening.len() - 1..]) {
            let alone = logits[token.id as usize] - logits.iter().map(|logit| logit.exp()).sum::<f32>().ln();
            assert!((token.log_probability - alone).abs() < tolerance, "{name}: {} for {alone}", token.log_probability);
        }
    }
}

/// Texts end by their length and in loops, at any step of a job, and some are then searched for again with a beam.
pub(super) fn assert_steps_ahead_change_nothing(load: Load) {
    /// If it is distant, it decodes the windows that are already in the caches. A GPU divides the encoder's work by
    /// its measured speed, so a second run may round otherwise.
    struct Device<'a> {
        backend: &'a Arc<dyn Backend>,
        is_distant: bool,
        jobs: Cell<usize>,
    }
    impl Runner for Device<'_> {
        fn run(&self, job: &Job) -> anyhow::Result<Vec<Vec<f32>>> {
            self.jobs.update(|jobs| jobs + 1);
            if self.is_distant && job.results.is_empty() { Ok(Vec::new()) } else { Runner::run(self.backend, job) }
        }

        fn slots(&self) -> usize {
            2
        }

        fn round_trip(&self) -> Duration {
            Duration::from_secs(if self.is_distant { 3600 } else { 0 })
        }
    }
    let (model, speech) = (open(&seeded_folder(), Quantization::Q8), clip("en"));
    let (backend, settings) = (&load(&model.weights), english(&model, ""));
    let [near, distant] = [false, true].map(|is_distant| Device { backend, is_distant, jobs: Cell::new(0) });
    for (pair, ending) in [([(21, usize::MAX), (14, usize::MAX)], Ending::Length), ([(40, 3), (40, 4)], Ending::Loop)] {
        let requests = pair.map(|(tokens, loop_tokens)| {
            let limits = Limits { loop_tokens, ..exactly(tokens, 1) };
            Pass { falls_back: loop_tokens == 4, ..pass(&model, &speech, &settings, limits) }.into_request(&model)
        });
        let [singly, ahead] = [&near, &distant].map(|device| {
            Vec::from_iter(run_directly(&model, device, &requests).unwrap().into_iter().map(|response| {
                let Text { tokens, ending, .. } = hypothesis(response.unwrap()).text;
                let own = tokens.iter().map(|token| (token.id, token.log_probability, token.attention.weights(0)));
                (Vec::from_iter(own), ending)
            }))
        });
        assert_eq!(singly[0].1, ending);
        assert!(singly == ahead, "{ending:?}");
    }
    assert!(distant.jobs.get() + 12 <= near.jobs.get(), "{:?} jobs against {:?}", distant.jobs, near.jobs);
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
fn a_slow_encoder_fills_the_slots_between_answers() {
    /// Writes `e` for a window that is encoded, and `a` for an answer.
    struct Recorder(Vec<Arc<Request>>, String);
    impl Requests for Recorder {
        fn take(&mut self, _: usize) -> Vec<Arc<Request>> {
            self.0.pop().into_iter().collect()
        }

        fn report(&mut self, _: &Arc<Request>, _: f32) {
            self.1.push('e');
        }

        fn answer(&mut self, _: &Arc<Request>, _: Option<Response>) {
            self.1.push('a');
        }
    }
    struct SlowEncoder(Arc<dyn Backend>);
    impl Runner for SlowEncoder {
        fn run(&self, job: &Job) -> anyhow::Result<Vec<Vec<f32>>> {
            std::thread::sleep(Duration::from_millis(if job.results.is_empty() { 170 } else { 0 }));
            Backend::run(&*self.0, job, &|_| {})
        }

        fn slots(&self) -> usize {
            8
        }
    }
    let (model, speech) = (open(&seeded_folder(), Quantization::None), clip("en"));
    let requests = (0..7).map(|index| request(&model, &speech, &english(&model, ""), exactly(9 - index, 1)));
    let mut recorder = Recorder(requests.collect(), String::new());
    model.run(&SlowEncoder(load_on_cpu(&model.weights)), &mut recorder).unwrap();
    assert_eq!(recorder.1, "eeeaeeeaeaaaaa");
}

/// The seeded model is never sure, so each sequence wants a beam while others hold the lanes.
#[test]
fn sequences_that_fall_back_wait_for_lanes_and_get_the_likelier_text() {
    let (model, speech) = (open(&seeded_folder(), Quantization::None), clip("en"));
    let (backend, settings) = (load_on_cpu(&model.weights), english(&model, ""));
    let texts = |falls_back, at_once| {
        let requests = Vec::from_iter((0..backend.capacity().slots + 3).map(|index| {
            Pass { falls_back, ..pass(&model, &speech[2_000 * index..], &settings, exactly(5 + index, 1)) }
                .into_request(&model)
        }));
        let responses = requests.chunks(at_once).flat_map(|requests| run_directly(&model, &backend, requests).unwrap());
        Vec::from_iter(responses.map(|response| hypothesis(response.unwrap()).text.mean_log_probability()))
    };
    let (greedy, alone, together) = (texts(false, 99), texts(true, 1), texts(true, 99));
    assert!(crate::testing::largest_difference(&alone, &together) < 1e-4);
    assert!(greedy != together && greedy.iter().zip(together).all(|(greedy, best)| best > greedy - 1e-4));
}

#[test]
fn text_stops_at_the_last_position_and_holds_no_special_or_suppressed_token() {
    let model = open(&seeded_folder(), Quantization::None);
    let settings = english(&model, &"word ".repeat(300));
    assert!(settings.warnings[0].contains("only its last 223"), "{:?}", settings.warnings);
    let requests = [request(&model, &clip("en"), &settings, exactly(1000, 2))];
    let found =
        hypothesis(run_directly(&model, &load_on_cpu(&model.weights), &requests).unwrap().remove(0).unwrap()).text;
    assert_eq!((found.tokens.len(), found.ending), (448 - 224 - 4, Ending::Length));
    let suppressed = model.tokenizer.encode("#(*@[").unwrap();
    assert!(found.tokens.iter().all(|token| token.id < model.tokenizer.end && !suppressed.contains(&token.id)));
}
