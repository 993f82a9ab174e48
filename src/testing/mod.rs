//! What the unit tests share: their files, measures of error, and a model on a backend.

mod allocation;
pub(crate) mod fuzz;
mod hotwords;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use proptest::test_runner::{Config as ProptestConfig, RngSeed};

pub(crate) use hotwords::{assert_common_words_do_no_harm, assert_hotwords_help};

use crate::Quantization;
use crate::audio::{AudioStream, DecodeOptions, Media};
use crate::backend::cpu;
pub(crate) use crate::backend::verify::noise;
use crate::backend::{Backend, reference};
use crate::decode::Scores;
use crate::graph::{Activation, Graph, Job, Op, Runner, Weights};
use crate::model::{Decoded, Decoder, EarlierSpeech, Model, Probe, Request, Response, Step, run_directly};
use crate::pool::Pool;
use crate::segment::Speech;
pub(crate) use crate::text::score::words as plain_words;

pub(crate) static POOL: LazyLock<Arc<Pool>> = LazyLock::new(|| Arc::new(Pool::new(2)));

/// A file of the checkout's test data.
pub(crate) fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name)
}

/// A file in the folder that an environment variable names.
pub(crate) fn asset(variable: &str, name: &str) -> PathBuf {
    let folder = std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set"));
    Path::new(&folder).join(name)
}

pub(crate) fn samples(path: &Path) -> Vec<f32> {
    let mut stream = AudioStream::open(Media::Path(path.into()), &DecodeOptions::default()).unwrap();
    std::iter::from_fn(|| stream.next_chunk().unwrap()).flat_map(|mut chunk| chunk.channels.remove(0)).collect()
}

pub(crate) fn clip(name: &str) -> Vec<f32> {
    samples(&data(&format!("clips/{name}.flac")))
}

pub(crate) fn floats(path: &Path) -> Vec<f32> {
    std::fs::read(path).unwrap().as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect()
}

pub(crate) fn json<T: serde::de::DeserializeOwned>(path: &Path) -> T {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// In the L2 norm.
pub(crate) fn relative_error(found: &[f32], expected: &[f32]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let error: f64 = found.iter().zip(expected).map(|(found, expected)| f64::from(found - expected).powi(2)).sum();
    (error / expected.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>()).sqrt()
}

/// NaN if either side holds one.
pub(crate) fn largest_difference(found: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(found.len(), expected.len());
    found.iter().zip(expected).map(|(found, expected)| (found - expected).abs()).max_by(f32::total_cmp).unwrap_or(0.0)
}

pub(crate) fn word_errors(truth: &str, heard: &str) -> usize {
    crate::Score::of(truth, heard).word_errors
}

/// Makes the backend under test.
pub(crate) type Load<'a> = &'a dyn Fn(&Arc<Weights>) -> Arc<dyn Backend>;

pub(crate) fn load_on_cpu(weights: &Arc<Weights>) -> Arc<dyn Backend> {
    cpu::load(weights, cpu::kernel_sets()[0], &POOL).unwrap()
}

/// A model with a backend that holds its weights.
pub(crate) struct Loaded {
    pub model: Model,
    pub backend: Arc<dyn Backend>,
}

impl Loaded {
    pub(crate) fn on(load: Load, path: &Path, quantization: Quantization) -> Self {
        let model = Model::open(path, quantization).unwrap();
        Self { backend: load(model.recognizer.weights()), model }
    }

    pub(crate) fn on_cpu(path: &Path, quantization: Quantization) -> Self {
        Self::on(&load_on_cpu, path, quantization)
    }

    pub(crate) fn tiny() -> Self {
        Self::on_cpu(&data("standin-tiny-f16.gguf"), Quantization::None)
    }

    pub(crate) fn decoder(&self, options: &crate::Options) -> anyhow::Result<Box<dyn Decoder>> {
        self.model.recognizer.clone().decoder(options)
    }

    /// All of these samples as one stretch of speech.
    pub(crate) fn speech(&self, samples: &[f32]) -> Speech {
        let signal = self.model.recognizer.signal_kind().of(samples, &POOL);
        Speech { signal, ..Speech::without_audio(samples.len() as u64) }
    }

    /// What the default options ask of the network.
    pub(crate) fn request(&self, samples: &[f32]) -> Arc<Request> {
        self.model.recognizer.probe(&self.speech(samples).signal, Probe::Benchmark { tokens: 1 })
    }

    pub(crate) fn respond(&self, requests: &[Arc<Request>]) -> Vec<Response> {
        let responses = run_directly(&*self.model.recognizer, &self.backend, requests).unwrap();
        responses.into_iter().map(|response| response.expect("the result is finite")).collect()
    }

    /// Of a CTC model.
    pub(crate) fn scores(&self, requests: &[Arc<Request>]) -> Vec<Scores> {
        self.respond(requests).into_iter().map(scores).collect()
    }

    /// Takes a window through all its passes.
    pub(crate) fn recognize(
        &self,
        decoder: &dyn Decoder,
        speech: Vec<Speech>,
        languages: &mut EarlierSpeech,
    ) -> anyhow::Result<Decoded> {
        let (mut request, mut decoding) = decoder.start(speech, Vec::new());
        loop {
            let response = run_directly(&*self.model.recognizer, &self.backend, &[request])?.remove(0);
            let step = match decoding.resume(response.ok_or_else(|| anyhow::anyhow!("the result is not finite"))?)? {
                Step::Done(decoded) => decoding.review(decoded, languages),
                again => again,
            };
            match step {
                Step::Done(decoded) => return Ok(decoded),
                Step::Again(next) => request = next,
            }
        }
    }

    /// Each graph with a head that the requests lead to, and the rows that this head reads.
    pub(crate) fn head_inputs(&self, runner: &dyn Runner, requests: &[Arc<Request>]) -> Vec<(Graph, Vec<f32>)> {
        struct Spy<'a>(&'a dyn Runner, RefCell<Vec<(Graph, Vec<f32>)>>);
        impl Runner for Spy<'_> {
            fn run(&self, job: &Job) -> anyhow::Result<Vec<Vec<f32>>> {
                let mut graph = job.graph.clone();
                let Some(head) = job.graph.nodes.iter().find(|node| matches!(node.op, Op::Head { .. })) else {
                    return self.0.run(job);
                };
                graph.outputs.push(head.input);
                let mut results =
                    self.0.run(&Job::whole(&graph, job.feeds.iter().map(|(_, pieces)| pieces.clone()).collect()))?;
                self.1.borrow_mut().push((job.graph.clone(), results.pop().unwrap()));
                Ok(results)
            }

            fn slots(&self) -> usize {
                self.0.slots()
            }
        }
        let spy = Spy(runner, RefCell::default());
        run_directly(&*self.model.recognizer, &spy, requests).unwrap();
        spy.1.into_inner()
    }

    pub(crate) fn encoder_output(&self, requests: &[Arc<Request>]) -> Vec<f32> {
        self.head_inputs(&self.backend, requests).remove(0).1
    }
}

pub(crate) fn scores(response: Response) -> Scores {
    let best = response.into_outputs().remove(0);
    Scores::new(&best.values, best.columns)
}

/// The logits that a graph's head would make of these rows.
pub(crate) fn logits(graph: &Graph, rows: &[f32]) -> Vec<f32> {
    let head = graph.nodes.iter().find(|node| matches!(node.op, Op::Head { .. })).unwrap();
    let dense = graph.weights().dense(head.op.dense().unwrap());
    reference::linear(&rows.chunks(dense.inputs).collect::<Vec<_>>(), dense, Activation::None)
}

/// A word of a clip, with its true times.
#[derive(serde::Deserialize)]
pub(crate) struct Spoken {
    pub word: String,
    pub start: f64,
    pub end: f64,
}

/// The words of each passage in a clip's JSON file.
pub(crate) fn passages(path: &Path) -> Vec<Vec<Spoken>> {
    #[derive(serde::Deserialize)]
    struct Passage {
        words: Vec<Spoken>,
    }
    json::<Vec<Passage>>(path).into_iter().map(|passage| passage.words).collect()
}

/// Property tests try the same cases on every run.
pub(crate) fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}
