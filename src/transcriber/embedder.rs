//! One caller's speech on its way through the speaker model.

use std::collections::VecDeque;
use std::sync::Arc;

use crossbeam::channel::{Select, TryRecvError};

use super::in_flight::PATIENCE;
use super::pipeline::Pipeline;
use crate::audio::features::MEL_BINS;
use crate::engine::Ticket;
use crate::error::OfKind;
use crate::model::CamPlusPlus;
use crate::model::Network;
use crate::segment::Speech;
use crate::speakers::{Embedding, Stretch};
use crate::{Error, ErrorKind};

pub(super) struct Embedder<'a> {
    pipeline: &'a Pipeline,
    model: &'a CamPlusPlus,
    stretches: Vec<Stretch>,
    /// Each window that has yet to come back, with its rows and the index of its stretch.
    open: VecDeque<(Ticket, usize, usize)>,
    /// A ticket is answered only once.
    failure: Option<Error>,
}

impl<'a> Embedder<'a> {
    pub fn new(pipeline: &'a Pipeline) -> Result<Self, Error> {
        Ok(Self {
            pipeline,
            model: pipeline.speaker_model()?,
            stretches: Vec::new(),
            open: VecDeque::new(),
            failure: None,
        })
    }

    /// Takes the samples out of each stretch of speech, which comes with its channel.
    pub fn submit<'s>(&mut self, speech: impl Iterator<Item = (&'s mut Speech, Option<usize>)>) {
        let engine = &self.pipeline.engine;
        let _slot = engine.pool.claim_slot();
        // Allocated on this thread, for the reason that `InFlight::submit` gives.
        let buffers = speech.map(|(speech, channel)| {
            let stretch = Stretch::new(speech, channel);
            (vec![[0.0; MEL_BINS]; stretch.frames], std::mem::take(&mut speech.samples), stretch)
        });
        let mut buffers: Vec<_> = buffers.collect();
        engine.pool.each(&mut buffers, |(frames, samples, _)| Stretch::fill_frames(samples, frames));
        let (mut requests, mut places) = (Vec::new(), Vec::new());
        for (frames, _, stretch) in buffers {
            let frames = Arc::new(frames);
            for request in stretch.windows().map(|window| self.model.request(&frames, window)) {
                places.push((request.size.rows, self.stretches.len()));
                requests.push(request);
            }
            self.stretches.push(stretch);
        }
        let tickets = engine.scheduler.submit(self.model.id(), requests).into_iter().zip(places);
        self.open.extend(tickets.map(|(ticket, (rows, stretch))| (ticket, rows, stretch)));
    }

    pub fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    pub fn has_capacity(&self) -> bool {
        self.pipeline.engine.scheduler.has_capacity(self.model.id(), self.open.iter().map(|(_, rows, _)| rows).sum())
    }

    /// Waits a short while for the next embedding.
    pub fn wait(&self) {
        if let Some((ticket, ..)) = self.open.front() {
            let mut select = Select::new();
            select.recv(&ticket.response);
            select.ready_timeout(PATIENCE).ok();
        }
    }

    /// Files the embeddings that have come. Never waits.
    pub fn collect(&mut self) -> Result<(), Error> {
        self.failure.clone().map_or(Ok(()), Err)?;
        while let Some((ticket, _, stretch)) = self.open.front() {
            let response = match ticket.response.try_recv() {
                Err(TryRecvError::Empty) => break,
                answer => answer
                    .of_kind(ErrorKind::Backend)
                    .flatten()
                    .inspect_err(|error| self.failure = Some(error.clone()))?,
            };
            self.stretches[*stretch].embeddings.push(Embedding::new(&CamPlusPlus::embedding(response)));
            self.open.pop_front();
        }
        Ok(())
    }

    /// Waits for all the embeddings.
    pub fn drain(&mut self) -> Result<(), Error> {
        while !self.is_idle() {
            self.wait();
            self.collect()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Stretch>, Error> {
        self.drain().map(|()| self.stretches)
    }
}
