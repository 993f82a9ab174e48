//! One caller's speech on its way through the engine, and the results in the same order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crossbeam::channel::{Receiver, Select, TryRecvError};

use super::feed::Piece;
use super::pipeline::{Pipeline, ResolvedOptions};
use super::windows::Window;
use crate::decode::{convert_chinese, widen_chinese_marks};
use crate::engine::Ticket;
use crate::error::{OfKind, guarded};
use crate::model::{Decoded, Decoding, EarlierSpeech, Request, Step};
use crate::{Error, ErrorKind};

/// The longest that a caller waits without a chance to cancel.
pub(super) const PATIENCE: Duration = Duration::from_millis(100);

/// Where a window lies in its input.
#[derive(Clone, Copy, Default)]
pub(super) struct Origin {
    pub start: u64,
    pub channel: Option<usize>,
    /// The samples that FSMN-VAD took for speech.
    pub voice_samples: u64,
}

pub(super) struct InFlight<'a> {
    pipeline: &'a Pipeline,
    options: &'a ResolvedOptions,
    open: VecDeque<Entry<'a>>,
    pub earlier: EarlierSpeech,
}

struct Entry<'a> {
    origin: Origin,
    rows: usize,
    decoding: Box<dyn Decoding + 'a>,
    state: State,
}

enum State {
    Computing(Ticket),
    Decoded(Result<Decoded, Error>),
}

impl<'a> InFlight<'a> {
    pub fn new(pipeline: &'a Pipeline, options: &'a ResolvedOptions) -> Self {
        Self { pipeline, options, open: VecDeque::new(), earlier: EarlierSpeech::default() }
    }

    pub fn submit(&mut self, windows: Vec<Window>) {
        if windows.is_empty() {
            return;
        }
        let (decoder, pool) = (&*self.options.decoder, &self.pipeline.engine.pool);
        let _slot = pool.claim_slot();
        // Allocated here, since an allocator keeps the peak of each thread, and in time every thread would have one.
        let buffers = windows.into_iter().map(|window| (Vec::with_capacity(decoder.input_len(&window.speech)), window));
        self.submit_started(pool.map(buffers, |(buffer, Window { speech, channel })| {
            let voice = speech.iter().filter(|speech| speech.is_voice).map(|speech| speech.end - speech.start);
            let origin = Origin { start: speech[0].start, channel, voice_samples: voice.sum() };
            let (request, decoding) = decoder.start(speech, buffer);
            (origin, request, decoding)
        }));
    }

    pub fn submit_started(&mut self, started: Vec<(Origin, Arc<Request>, Box<dyn Decoding + 'a>)>) {
        let tickets = self
            .pipeline
            .engine
            .scheduler
            .submit(self.pipeline.model.recognizer.id(), started.iter().map(|(_, request, _)| request.clone()));
        for ((origin, request, decoding), ticket) in started.into_iter().zip(tickets) {
            self.open.push_back(Entry { origin, rows: request.size.rows, decoding, state: State::Computing(ticket) });
        }
    }

    /// Where the first speech without a result starts.
    pub fn first_start(&self) -> Option<u64> {
        self.open.front().map(|entry| entry.origin.start)
    }

    pub fn has_capacity(&self) -> bool {
        self.pipeline
            .engine
            .scheduler
            .has_capacity(self.pipeline.model.recognizer.id(), self.open.iter().map(|entry| entry.rows).sum())
    }

    /// Waits a short while for a result, or for more of a pipe.
    pub fn wait(&self, pipe: Option<&Receiver<Piece>>) {
        let mut select = Select::new();
        match self.open.front().map(|entry| &entry.state) {
            Some(State::Computing(ticket)) => _ = select.recv(&ticket.response),
            Some(State::Decoded(_)) => return,
            None => {}
        }
        if let Some(pipe) = pipe {
            select.recv(pipe);
        }
        select.ready_timeout(PATIENCE).ok();
    }

    /// The results that are next in order, if any have come. Never waits.
    pub fn take_finished(&mut self) -> Vec<Result<(Origin, Decoded), Error>> {
        self.decode_responses();
        let mut finished = Vec::new();
        while let Some(mut entry) = self.open.pop_front() {
            let State::Decoded(decoded) = entry.state else {
                self.open.push_front(entry);
                break;
            };
            match decoded.map(|decoded| entry.decoding.review(decoded, &mut self.earlier)) {
                Ok(Step::Done(mut decoded)) => {
                    decoded.segments.retain_mut(|segment| {
                        segment.channel = entry.origin.channel;
                        widen_chinese_marks(segment);
                        self.options.chinese.into_iter().for_each(|script| convert_chinese(segment, script));
                        let was_empty = segment.text.is_empty();
                        self.options.replacements.apply(segment);
                        was_empty || !segment.text.is_empty()
                    });
                    finished.push(Ok((entry.origin, decoded)));
                }
                Ok(Step::Again(request)) => {
                    let ticket = self.pipeline.engine.scheduler.resubmit(self.pipeline.model.recognizer.id(), request);
                    self.open.push_front(Entry { state: State::Computing(ticket), ..entry });
                }
                Err(error) => finished.push(Err(error)),
            }
        }
        finished
    }

    fn decode_responses(&mut self) {
        let engine = &self.pipeline.engine;
        let answered = self.open.iter_mut().filter_map(|entry| {
            let State::Computing(ticket) = &entry.state else { return None };
            match ticket.response.try_recv() {
                Err(TryRecvError::Empty) => None,
                answer => Some((answer.of_kind(ErrorKind::Backend).flatten(), entry)),
            }
        });
        let answered: Vec<_> = answered.collect();
        if answered.is_empty() {
            return;
        }
        let _slot = engine.pool.claim_slot();
        engine.pool.each(answered, |(response, entry)| {
            let step = response.and_then(|response| {
                engine.reporter.stage("decoding");
                guarded(|| entry.decoding.resume(response)).of_kind(ErrorKind::Backend)
            });
            entry.state = match step {
                Ok(Step::Done(decoded)) => State::Decoded(Ok(decoded)),
                Ok(Step::Again(request)) => {
                    State::Computing(engine.scheduler.resubmit(self.pipeline.model.recognizer.id(), request))
                }
                Err(error) => State::Decoded(Err(error)),
            };
        });
    }
}
