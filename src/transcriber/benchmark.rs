//! Times the model on generated segments, as a whole and op by op.

use std::cell::RefCell;
use std::f32::consts::TAU;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;

use super::pipeline::Pipeline;
use crate::audio::SAMPLE_RATE;
use crate::backend;
use crate::engine::Caller;
use crate::error::OfKind;
use crate::graph::{Graph, Job, Node, Runner};
use crate::model::{Probe, Request, run_directly};
use crate::segment::MAX_SEGMENT_MS;
use crate::{Error, ErrorKind};

/// Brisk speech gives about this many.
const TOKENS_PER_SECOND: f64 = 10.0 / 3.0;
const MIN_SECONDS: f64 = 0.1;
/// All the segments are held at once; these are 1.3 GB of features.
const MAX_SECONDS: f64 = 36_000.0;

/// Generated segments to time the model on, from [`Transcriber::benchmark`](crate::Transcriber::benchmark).
pub struct Benchmark {
    pipeline: Arc<Pipeline>,
    seconds: f64,
    segments: Vec<Arc<Request>>,
}

/// What all the ops of one kind and shape took.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct OpTime {
    /// Such as `linear` or `attention`.
    pub op: &'static str,
    /// For a matmul, its inputs and outputs a row.
    pub shape: Option<(usize, usize)>,
    /// How many ran.
    pub count: usize,
    /// Their time on the device.
    pub time: Duration,
    /// Their floating-point operations, counting a multiply and an add as two.
    pub flops: f64,
}

impl Benchmark {
    pub(super) fn new(pipeline: Arc<Pipeline>, seconds: f64, batch: usize) -> Result<Self, Error> {
        let window =
            pipeline.first.model.capabilities.window_samples.map(|samples| crate::decode::seconds(samples as u64));
        let longest = window.unwrap_or(f64::from(MAX_SEGMENT_MS) / 1000.0);
        let window = window.filter(|_| !pipeline.first.model.capabilities.packs_for_context);
        if !(MIN_SECONDS..=longest).contains(&seconds)
            || batch == 0
            || window.unwrap_or(seconds) * batch as f64 > MAX_SECONDS
        {
            let rule = format!("a benchmark takes one or more segments of {MIN_SECONDS} to {longest} s");
            return Err(Error::new(ErrorKind::Usage, format!("{rule}, and at most {MAX_SECONDS} s in all")));
        }
        pipeline.first.engine.scheduler.ready()?;
        let tokens = (seconds * TOKENS_PER_SECOND).round() as usize;
        Ok(Self { segments: generate(&pipeline, seconds, batch, tokens), pipeline, seconds })
    }

    /// Has a model that generates its text, as Whisper and Parakeet do, decode this many tokens for each segment,
    /// within the model's limit. The default is 100 for 30 s.
    #[must_use]
    pub fn tokens(self, tokens: usize) -> Self {
        Self { segments: generate(&self.pipeline, self.seconds, self.segments.len(), tokens), ..self }
    }

    /// Takes every segment from features to token ids as real work goes, transfers included, and gives the time.
    ///
    /// # Errors
    ///
    /// When the backend fails.
    pub fn run(&self) -> Result<Duration, Error> {
        let started = Instant::now();
        for ticket in self.pipeline.first.engine.scheduler.submit(
            self.pipeline.first.model.recognizer.id(),
            Caller::new(),
            self.segments.iter().cloned(),
        ) {
            ticket.response.recv().of_kind(ErrorKind::Backend)??;
        }
        Ok(started.elapsed())
    }

    /// Runs the segments on one device, a graph at a time, and gives the time by op, longest first.
    ///
    /// # Errors
    ///
    /// When the backend fails.
    pub fn profile(&self) -> Result<Vec<OpTime>, Error> {
        let profile = self.pipeline.first.engine.scheduler.with_backend(
            self.pipeline.first.model.recognizer.id(),
            |backend, capacity| {
                let (network, size) = (&*self.pipeline.first.model.recognizer, self.segments[0].size);
                let fitting = match network.weights().caches() {
                    [] => (capacity.rows / size.rows).min(capacity.value_bytes / size.value_bytes).max(1),
                    _ => capacity.slots,
                };
                let (profiler, graphs) =
                    (Profiler { backend, table: RefCell::default() }, self.segments.len().div_ceil(fitting));
                for segments in self.segments.chunks(self.segments.len().div_ceil(graphs)) {
                    run_directly(network, &profiler, segments)?;
                }
                anyhow::Ok(profiler.table.into_inner())
            },
        );
        let mut table = profile.context("the device has failed").flatten().of_kind(ErrorKind::Backend)?;
        table.sort_by_key(|row| std::cmp::Reverse(row.time));
        Ok(table)
    }
}

impl fmt::Debug for Benchmark {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Benchmark").field("segments", &self.segments.len()).finish_non_exhaustive()
    }
}

fn generate(pipeline: &Pipeline, seconds: f64, batch: usize, tokens: usize) -> Vec<Arc<Request>> {
    let (recognizer, pool) = (&pipeline.first.model.recognizer, &pipeline.first.engine.pool);
    pool.map(0..batch, |index| {
        recognizer.probe(&recognizer.signal_kind().of(&babble(seconds, index), pool), Probe::Benchmark { tokens })
    })
}

struct Profiler<'a> {
    backend: &'a dyn backend::Backend,
    table: RefCell<Vec<OpTime>>,
}

impl Runner for Profiler<'_> {
    fn run(&self, job: &Job) -> anyhow::Result<Vec<Vec<f32>>> {
        let (results, times) = self.backend.profile(job)?;
        let (graph, table) = (job.graph, &mut *self.table.borrow_mut());
        for (step, (node, time)) in graph.nodes.iter().zip(times).enumerate() {
            let repeats = graph.repeat.is_some_and(|repeat| step >= repeat.first_step);
            let rounds = if repeats { results[0].len() / graph.len(job.results[0]) } else { 1 };
            (0..rounds).for_each(|_| add(table, graph, node, time));
        }
        Ok(results)
    }

    fn slots(&self) -> usize {
        self.backend.capacity().slots
    }
}

fn add(table: &mut Vec<OpTime>, graph: &Graph, node: &Node, time: Duration) {
    let shape = node.op.dense().map(|id| graph.weights().dense(id)).map(|dense| (dense.inputs, dense.outputs));
    let (op, flops) = (node.op.name(), graph.flops(node));
    match table.iter_mut().find(|row| (row.op, row.shape) == (op, shape)) {
        Some(row) => *row = OpTime { op, shape, count: row.count + 1, time: row.time + time, flops: row.flops + flops },
        None => table.push(OpTime { op, shape, count: 1, time, flops }),
    }
}

/// A buzz whose pitch wanders and whose level beats like syllables, different for each `index`.
fn babble(seconds: f64, index: usize) -> Vec<f32> {
    let rate = SAMPLE_RATE as f32;
    let (pitch, offset) = (110.0 + (index * 37 % 130) as f32, index as f32);
    let mut phase = 0.0;
    let sample = |position: usize| {
        let time = position as f32 / rate;
        phase = (phase + pitch * (1.0 + 0.2 * (TAU * 0.7 * time + offset).sin()) / rate).fract();
        (phase - 0.5) * (0.22 + 0.2 * (TAU * 4.0 * time + offset).sin())
    };
    (0..(seconds * f64::from(SAMPLE_RATE)) as usize).map(sample).collect()
}
