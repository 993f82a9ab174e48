//! One caller's audio on its way through the speaker models: the segmentation model finds stretches of one voice or two,
//! and CAM++ embeds them. Without the former, the stretches are the VAD's.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use crossbeam::channel::{Select, TryRecvError};

use super::in_flight::PATIENCE;
use super::pipeline::Pipeline;
use crate::audio::Chunk;
use crate::audio::features::MEL_BINS;
use crate::engine::{Caller, Engine, Ticket};
use crate::error::OfKind;
use crate::model::pyannote::Pyannote;
use crate::model::{CamPlusPlus, Network, Request, Response};
use crate::segment::Speech;
use crate::speakers::{Embedding, Stretch, Tracker};
use crate::{Error, ErrorKind};

/// Each holds 640 KB of samples.
const MAX_OPEN_WINDOWS: usize = 48;

pub(super) struct Embedder<'a> {
    engine: &'a Engine,
    /// Each window of a stretch that has yet to come back, with the index of that stretch.
    embedding: Submitted<'a, CamPlusPlus, usize>,
    /// Each window of audio, with its tracker's key.
    segmentation: Option<Submitted<'a, Pyannote, (usize, Range<usize>)>>,
    split_channels: bool,
    /// One for each channel of each unbroken run. Those before `current` only wait for their last windows.
    trackers: BTreeMap<usize, Tracker>,
    current: Range<usize>,
    stretches: Vec<Stretch>,
    /// A ticket is answered only once.
    failure: Option<Error>,
}

/// Requests that have yet to come back, in order, each with its rows and what it is for.
struct Submitted<'a, Model, Purpose> {
    model: &'a Model,
    caller: Caller,
    open: VecDeque<(Ticket, usize, Purpose)>,
}

impl<'a> Embedder<'a> {
    pub fn new(pipeline: &'a Pipeline, split_channels: bool) -> Result<Self, Error> {
        Ok(Self {
            engine: &pipeline.first.engine,
            embedding: Submitted::new(pipeline.speaker_model()?),
            segmentation: pipeline.segmentation_model.as_deref().map(Submitted::new),
            split_channels,
            trackers: BTreeMap::new(),
            current: 0..0,
            stretches: Vec::new(),
            failure: None,
        })
    }

    /// Takes all the audio, in order.
    pub fn add_audio(&mut self, chunks: &[Chunk]) {
        if self.segmentation.is_none() {
            return;
        }
        for chunk in chunks {
            if self.trackers.get(&self.current.start).is_none_or(|tracker| tracker.end() != chunk.start) {
                self.end_audio();
                self.current.end += chunk.channels.len();
                let tracker = |channel| Tracker::new(self.split_channels.then_some(channel), chunk.start);
                self.trackers.extend(self.current.clone().zip((0..).map(tracker)));
            }
            let trackers = self.trackers.range_mut(self.current.clone()).zip(&chunk.channels);
            trackers.for_each(|((_, tracker), samples)| tracker.extend(samples));
        }
        self.submit_windows(false);
    }

    /// More may follow, after a gap.
    pub fn end_audio(&mut self) {
        self.submit_windows(true);
        self.current.start = self.current.end;
    }

    /// Takes the samples out of the VAD's speech, which comes with its channel, if that is what is embedded.
    pub fn add_speech<'s>(&mut self, speech: impl Iterator<Item = (&'s mut Speech, Option<usize>)>) {
        let stretch = |(speech, channel): (&mut Speech, _)| {
            (Stretch::new(channel, speech.start..speech.end), std::mem::take(&mut speech.samples))
        };
        if self.segmentation.is_none() {
            self.embed(speech.map(stretch).collect());
        }
    }

    pub fn is_idle(&self) -> bool {
        self.embedding.open.is_empty()
            && self.trackers.range(..self.current.start).next().is_none()
            && self.segmentation.as_ref().is_none_or(|own| own.open.is_empty())
    }

    pub fn has_capacity(&self) -> bool {
        let takes_more = |own: &Submitted<_, _>| own.open.len() < MAX_OPEN_WINDOWS && own.has_capacity(self.engine);
        self.embedding.has_capacity(self.engine) && self.segmentation.as_ref().is_none_or(takes_more)
    }

    /// Waits a short while for the next result.
    pub fn wait(&self) {
        let mut select = Select::new();
        let tickets = self.segmentation.iter().filter_map(Submitted::first).chain(self.embedding.first());
        if tickets.map(|ticket| select.recv(&ticket.response)).last().is_some() {
            select.ready_timeout(PATIENCE).ok();
        }
    }

    /// Files the results that have come. Never waits.
    pub fn collect(&mut self) -> Result<(), Error> {
        self.failure.clone().map_or(Ok(()), Err)?;
        self.file_results().inspect_err(|error| self.failure = Some(error.clone()))
    }

    /// Waits for all that was submitted.
    pub fn drain(&mut self) -> Result<(), Error> {
        while !self.is_idle() {
            self.wait();
            self.collect()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Stretch>, Error> {
        self.end_audio();
        self.drain().map(|()| self.stretches)
    }

    fn submit_windows(&mut self, has_ended: bool) {
        let Some(segmentation) = &mut self.segmentation else { return };
        let mut windows = Vec::new();
        for (&key, tracker) in self.trackers.range_mut(self.current.clone()) {
            windows.extend(std::iter::from_fn(|| tracker.next_window(has_ended)).map(|frames| (key, frames)));
        }
        let _slot = self.engine.pool.claim_slot();
        // Allocated on this thread, for the reason that `InFlight::submit` gives.
        let samples = windows.iter().map(|(key, frames)| self.trackers[key].samples(frames));
        let requests = self.engine.pool.map(Vec::from_iter(samples), |samples| segmentation.model.request(samples));
        segmentation.submit(self.engine, requests, windows);
    }

    fn file_results(&mut self) -> Result<(), Error> {
        let mut found = Vec::new();
        while let Some(segmentation) = &mut self.segmentation {
            let awaited = segmentation.open.iter().map(|(.., (key, _))| *key).fold(self.current.start, usize::min);
            while let Some(ended) = self.trackers.first_entry().filter(|own| *own.key() < awaited) {
                found.extend(ended.remove().finish());
            }
            let Some(((key, frames), response)) = segmentation.pop()? else { break };
            let tracker = self.trackers.get_mut(&key).expect("it stays until its last window is back");
            found.extend(tracker.add(frames.start, Pyannote::activity(response, frames.len())));
        }
        self.embed(found);
        while let Some((stretch, response)) = self.embedding.pop()? {
            self.stretches[stretch].embeddings.push(Embedding::new(&CamPlusPlus::embedding(response)));
        }
        Ok(())
    }

    fn embed(&mut self, found: Vec<(Stretch, Vec<f32>)>) {
        if found.is_empty() {
            return;
        }
        let _slot = self.engine.pool.claim_slot();
        let with_frames = |(stretch, samples): (Stretch, _)| (vec![[0.0; MEL_BINS]; stretch.frames], samples, stretch);
        let mut buffers = Vec::from_iter(found.into_iter().map(with_frames));
        self.engine.pool.each(&mut buffers, |(frames, samples, stretch)| stretch.fill_frames(samples, frames));
        let (mut requests, mut places) = (Vec::new(), Vec::new());
        for (frames, _, stretch) in buffers {
            let frames = Arc::new(frames);
            requests.extend(stretch.windows().map(|window| self.embedding.model.request(&frames, window)));
            places.resize(requests.len(), self.stretches.len());
            self.stretches.push(stretch);
        }
        self.embedding.submit(self.engine, requests, places);
    }
}

impl<'a, Model: Network, Purpose> Submitted<'a, Model, Purpose> {
    fn new(model: &'a Model) -> Self {
        Self { model, caller: Caller::new(), open: VecDeque::new() }
    }

    fn submit(&mut self, engine: &Engine, requests: Vec<Arc<Request>>, purposes: Vec<Purpose>) {
        let rows = Vec::from_iter(requests.iter().map(|request| request.size.rows));
        let tickets = engine.scheduler.submit(self.model.id(), self.caller, requests).into_iter();
        self.open.extend(tickets.zip(rows).zip(purposes).map(|((ticket, rows), purpose)| (ticket, rows, purpose)));
    }

    fn has_capacity(&self, engine: &Engine) -> bool {
        engine.scheduler.has_capacity(self.model.id(), self.open.iter().map(|(_, rows, _)| rows).sum(), 0)
    }

    fn first(&self) -> Option<&Ticket> {
        self.open.front().map(|(ticket, ..)| ticket)
    }

    /// The next response, if it has come.
    fn pop(&mut self) -> Result<Option<(Purpose, Response)>, Error> {
        let response = match self.first().map(|ticket| ticket.response.try_recv()) {
            None | Some(Err(TryRecvError::Empty)) => return Ok(None),
            Some(answer) => answer.of_kind(ErrorKind::Backend).flatten()?,
        };
        Ok(self.open.pop_front().map(|(.., purpose)| (purpose, response)))
    }
}
