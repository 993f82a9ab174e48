//! Continuous batching: all open sequences take each step together, and one that ends gives its place to the next.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::network::{ROW_FRAMES, Whisper};
use super::pass::Pass;
use super::sequence::{Progress, Sequence};
use super::step::{Step, StepResults};
use crate::graph::{Graph, Job, Runner, Weights};
use crate::model::network::{Network, Requests, Response};
use crate::settings::MAX_BEAM_SIZE;

/// Open sequences stand still while further windows are encoded. Between two answers, that goes on only until it has
/// taken both this many graphs and this long, so a slow device fills its slots bit by bit and its text keeps coming.
const MAX_STALL: Stall = Stall { graphs: 3, time: Duration::from_millis(500) };
/// Roughly, of a window's time. It is a half with the smallest models and nine tenths with turbo.
const ENCODER_SHARE: f32 = 0.65;
/// Greedy searches take this many steps in one job, so that a GPU waits for the host less often.
const STEPS_IN_A_JOB: usize = 4;
/// A text of 40 tokens then saves 30 round trips, and wastes a step and a half after its end. So a step may last this many.
const QUICK_STEP_ROUND_TRIPS: u32 = 20;

#[derive(Default)]
struct Stall {
    graphs: usize,
    time: Duration,
}

impl Network for Whisper {
    fn weights(&self) -> &Arc<Weights> {
        &self.weights
    }

    fn run(&self, runner: &dyn Runner, requests: &mut dyn Requests) -> Result<()> {
        Batch::new(self, runner).run(requests)
    }
}

struct Batch<'a> {
    model: &'a Whisper,
    runner: &'a dyn Runner,
    /// A window takes one slot of the audio caches, and a lane of the text caches for each hypothesis of its beam.
    free_slots: Vec<usize>,
    free_lanes: Vec<usize>,
    /// Encoded, but short of lanes.
    waiting: VecDeque<Sequence<'a>>,
    open: Vec<Sequence<'a>>,
    /// Since the last answer.
    stall: Stall,
    /// Whether the last job's were.
    are_steps_quick: bool,
    /// By steps, rows and candidates.
    graphs: HashMap<[usize; 3], Graph>,
}

impl<'a> Batch<'a> {
    fn new(model: &'a Whisper, runner: &'a dyn Runner) -> Self {
        let (first, slots) = (runner.first_slot(), runner.slots());
        assert!(first == 0 || slots >= MAX_BEAM_SIZE, "two streams would share lanes");
        // The lowest are used first, so that memory that is never needed is never touched.
        let [free_slots, free_lanes] = [1, MAX_BEAM_SIZE].map(|min| (first..first + slots.max(min)).rev().collect());
        let (waiting, open, stall, graphs) = Default::default();
        Self { model, runner, free_slots, free_lanes, waiting, open, stall, are_steps_quick: false, graphs }
    }

    fn run(mut self, requests: &mut dyn Requests) -> Result<()> {
        loop {
            let is_unwanted = |sequence: &mut Sequence| !requests.is_wanted(&sequence.request);
            let abandoned: Vec<_> = self.open.extract_if(.., is_unwanted).collect();
            abandoned.into_iter().for_each(|sequence| self.vacate(sequence));
            while let Some(spare) = self.waiting.front().and_then(|next| self.free_lanes.len().checked_sub(next.beam()))
                && let Some(mut sequence) = self.waiting.pop_front()
            {
                sequence.take_lanes(self.free_lanes.split_off(spare));
                self.open.push(sequence);
            }
            let may_stall = self.stall.graphs < MAX_STALL.graphs || self.stall.time < MAX_STALL.time;
            if self.waiting.is_empty() && (may_stall || self.open.is_empty()) && self.admit(requests)? {
                continue;
            }
            if self.open.is_empty() {
                return Ok(());
            }
            self.step(requests)?;
        }
    }

    /// Encodes as many further windows as one graph holds, and says whether there were any.
    fn admit(&mut self, requests: &mut dyn Requests) -> Result<bool> {
        let taken = if self.free_slots.is_empty() { Vec::new() } else { requests.take(self.free_slots.len()) };
        let slots = std::iter::from_fn(|| self.free_slots.pop());
        self.waiting
            .extend(taken.into_iter().zip(slots).map(|(request, slot)| Sequence::new(self.model, request, slot)));
        let admitted = &self.waiting;
        if admitted.is_empty() {
            return Ok(false);
        }
        let features = admitted.iter().map(|sequence| &sequence.request.content::<Pass>().features[..]).collect();
        let rows: Vec<f32> = admitted.iter().flat_map(Sequence::window_rows).map(|row| row as f32).collect();
        let frames: Vec<_> = admitted.iter().map(|sequence| sequence.window_rows().len() * ROW_FRAMES).collect();
        let started = Instant::now();
        self.runner.run(&Job::whole(&self.model.encoder_graph(&frames), vec![features, vec![&rows]]))?;
        self.stall = Stall { graphs: self.stall.graphs + 1, time: self.stall.time + started.elapsed() };
        admitted.iter().for_each(|sequence| requests.report(&sequence.request, ENCODER_SHARE));
        Ok(true)
    }

    fn step(&mut self, requests: &mut dyn Requests) -> Result<()> {
        let goes_ahead = self.are_steps_quick && self.open.iter().all(|own| own.unattended_steps() >= STEPS_IN_A_JOB);
        let mut steps = vec![Step::new(self.model); if goes_ahead { STEPS_IN_A_JOB } else { 1 }];
        let (mut rows, mut candidates) = (Vec::with_capacity(self.open.len()), 1);
        for sequence in &self.open {
            let first = steps[0].rows();
            steps.iter_mut().enumerate().for_each(|(ahead, step)| sequence.feed(step, ahead));
            rows.push(first..steps[0].rows());
            candidates = candidates.max(sequence.candidates());
        }
        let results = self.run_steps(&steps, candidates)?;
        for (mut sequence, rows) in std::mem::take(&mut self.open).into_iter().zip(rows) {
            let mut progress = results.iter().map(|results| sequence.advance(results, rows.clone()));
            let response = match progress.find(|own| !matches!(own, Progress::Open)).unwrap_or(Progress::Open) {
                Progress::Open => {
                    self.open.push(sequence);
                    continue;
                }
                Progress::Restarted => {
                    self.free_lanes.append(&mut sequence.lanes);
                    self.waiting.push_back(sequence);
                    continue;
                }
                Progress::NotFinite => None,
                Progress::Done(outcome) => Some(Response::new(outcome)),
            };
            requests.answer(&sequence.request, response);
            self.stall = Stall::default();
            self.vacate(sequence);
        }
        Ok(())
    }

    fn run_steps(&mut self, steps: &[Step], candidates: usize) -> Result<Vec<StepResults>> {
        let (count, rows) = (steps.len(), steps[0].rows());
        let graph = self.graphs.entry([count, rows, candidates]);
        let graph = graph.or_insert_with(|| self.model.steps_graph(count, rows, candidates));
        let started = Instant::now();
        let digest = || self.open.iter().for_each(|sequence| sequence.digest_attention(STEPS_IN_A_JOB));
        let outputs = self.runner.run_step(&Step::job(steps, graph), &digest)?;
        self.are_steps_quick = started.elapsed() / (count as u32) < self.runner.round_trip() * QUICK_STEP_ROUND_TRIPS;
        Ok(StepResults::of_each(steps, outputs))
    }

    fn vacate(&mut self, sequence: Sequence) {
        self.free_slots.push(sequence.slot);
        self.free_lanes.extend(sequence.lanes);
    }
}
