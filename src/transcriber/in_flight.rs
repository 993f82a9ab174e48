//! One caller's speech on its way through the engine, and the results in the same order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crossbeam::channel::{Receiver, Select, TryRecvError};

use super::feed::Piece;
use super::loaded::LoadedModel;
use super::pipeline::Route;
use super::windows::Window;
use crate::decode::{convert_chinese, widen_chinese_marks};
use crate::engine::{Caller, Ticket};
use crate::error::{OfKind, guarded};
use crate::model::{Decoded, Decoding, EarlierSpeech, Request, Step};
use crate::{Error, ErrorKind, Options};

/// The longest that a caller waits without a chance to cancel.
pub(super) const PATIENCE: Duration = Duration::from_millis(100);
/// How often a caller looks whether the engine has found its devices, while that holds windows back.
const DEVICE_POLL: Duration = Duration::from_millis(2);
/// On the CPU, windows in flight slow each other down. So an input starts with this many, and each result allows
/// `RAMP_GROWTH` more (slow start). A GPU's graphs are kept short by their measured time instead.
const RAMP_START: usize = 2;
const RAMP_GROWTH: usize = 4;

/// Where a window lies in its input.
#[derive(Clone, Copy, Default)]
pub(super) struct Origin {
    pub start: u64,
    pub channel: Option<usize>,
    /// The samples that FSMN-VAD took for speech.
    pub voice_samples: u64,
}

pub(super) struct InFlight<'a> {
    options: &'a Options,
    caller: Caller,
    open: VecDeque<Entry<'a>>,
    /// The windows whose results have been taken.
    finished: usize,
    pub earlier: EarlierSpeech,
}

struct Entry<'a> {
    model: &'a LoadedModel,
    origin: Origin,
    rows: usize,
    /// What its earlier passes reported.
    progress: f32,
    decoding: Box<dyn Decoding + 'a>,
    state: State,
}

enum State {
    /// Not yet submitted. These come last.
    Held(Arc<Request>),
    Computing(Ticket),
    Decoded(Result<Decoded, Error>),
}

impl<'a> InFlight<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, caller: Caller::new(), open: VecDeque::new(), finished: 0, earlier: EarlierSpeech::default() }
    }

    pub fn submit(&mut self, Route { model, decoder, .. }: Route<'a>, windows: Vec<Window>) {
        if windows.is_empty() {
            return;
        }
        let pool = &model.engine.pool;
        let _slot = pool.claim_slot();
        // Allocated here, since an allocator keeps the peak of each thread, and in time every thread would have one.
        let buffers = windows.into_iter().map(|window| (Vec::with_capacity(decoder.input_len(&window.speech)), window));
        self.submit_started(
            model,
            pool.map(buffers, |(buffer, Window { speech, channel })| {
                let voice = speech.iter().filter(|speech| speech.is_voice).map(|speech| speech.end - speech.start);
                let origin = Origin { start: speech[0].start, channel, voice_samples: voice.sum() };
                let (request, decoding) = decoder.start(speech, buffer);
                (origin, request, decoding)
            }),
        );
    }

    pub fn submit_started(
        &mut self,
        model: &'a LoadedModel,
        started: Vec<(Origin, Arc<Request>, Box<dyn Decoding + 'a>)>,
    ) {
        self.open.extend(started.into_iter().map(|(origin, request, decoding)| Entry {
            model,
            origin,
            rows: request.size.rows,
            progress: 0.0,
            decoding,
            state: State::Held(request),
        }));
        self.release();
    }

    fn first_held(&self) -> usize {
        self.open.partition_point(|entry| !matches!(entry.state, State::Held(_)))
    }

    /// Submits the held windows that the ramp allows, those of one model together.
    fn release(&mut self) {
        let (first, ramp) = (self.first_held(), RAMP_START + RAMP_GROWTH * self.finished);
        let mut allowed = ramp.saturating_sub(first);
        for entries in self.open.make_contiguous()[first..].chunk_by_mut(|a, b| std::ptr::eq(a.model, b.model)) {
            let LoadedModel { engine, model } = entries[0].model;
            let count =
                if engine.scheduler.uses_gpu() == Some(true) { entries.len() } else { allowed.min(entries.len()) };
            let requests = entries[..count].iter().filter_map(|entry| match &entry.state {
                State::Held(request) => Some(request.clone()),
                _ => None,
            });
            let tickets = engine.scheduler.submit(model.recognizer.id(), self.caller, requests);
            entries.iter_mut().zip(tickets).for_each(|(entry, ticket)| entry.state = State::Computing(ticket));
            if count < entries.len() {
                return;
            }
            allowed = allowed.saturating_sub(count);
        }
    }

    /// Where the first speech without a result starts.
    pub fn first_start(&self) -> Option<u64> {
        self.open.front().map(|entry| entry.origin.start)
    }

    /// The samples' worth of work that is done on the open windows, of which the last reaches to `end`.
    pub fn worked_samples(&self, end: u64) -> u64 {
        let ends = self.open.iter().skip(1).map(|next| next.origin.start).chain([end]);
        let worked = self.open.iter().zip(ends).map(|(entry, end)| {
            let share = match &entry.state {
                State::Held(_) => 0.0,
                State::Computing(ticket) => entry.progress.max(ticket.progress()),
                State::Decoded(_) => 1.0,
            };
            (end.saturating_sub(entry.origin.start) as f64 * f64::from(share)) as u64
        });
        worked.sum()
    }

    pub fn has_capacity(&self) -> bool {
        let rows = |first| self.open.range(first..).map(|entry| entry.rows).sum();
        self.open.back().is_none_or(|Entry { model: LoadedModel { engine, model }, .. }| {
            engine.scheduler.has_capacity(model.recognizer.id(), rows(0), rows(self.first_held()))
        })
    }

    /// Waits a short while for a result, or for more of a pipe.
    pub fn wait(&self, pipe: Option<&Receiver<Piece>>) {
        let mut select = Select::new();
        match self.open.front().map(|entry| &entry.state) {
            Some(State::Computing(ticket)) => _ = select.recv(&ticket.response),
            Some(State::Decoded(_)) => return,
            Some(State::Held(_)) | None => {}
        }
        if let Some(pipe) = pipe {
            select.recv(pipe);
        }
        let held = self.open.get(self.first_held());
        let awaits_devices = held.is_some_and(|entry| entry.model.engine.scheduler.uses_gpu().is_none());
        select.ready_timeout(if awaits_devices { DEVICE_POLL } else { PATIENCE }).ok();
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
                    self.open.push_front(Entry { state: again(entry.model, request), ..entry });
                }
                Err(error) => finished.push(Err(error)),
            }
        }
        self.finished += finished.len();
        self.release();
        finished
    }

    fn decode_responses(&mut self) {
        let answered = self.open.iter_mut().filter_map(|entry| {
            let State::Computing(ticket) = &entry.state else { return None };
            match ticket.response.try_recv() {
                Err(TryRecvError::Empty) => None,
                answer => {
                    entry.progress = entry.progress.max(ticket.progress());
                    Some((answer.of_kind(ErrorKind::Backend).flatten(), entry))
                }
            }
        });
        let answered: Vec<_> = answered.collect();
        let Some(engine) = answered.first().map(|(_, entry)| &entry.model.engine) else { return };
        let _slot = engine.pool.claim_slot();
        engine.pool.each(answered, |(response, entry)| {
            let step = response.and_then(|response| {
                entry.model.engine.reporter.stage("decoding");
                guarded(|| entry.decoding.resume(response)).of_kind(ErrorKind::Backend)
            });
            entry.state = match step {
                Ok(Step::Done(decoded)) => State::Decoded(Ok(decoded)),
                Ok(Step::Again(request)) => again(entry.model, request),
                Err(error) => State::Decoded(Err(error)),
            };
        });
    }
}

fn again(LoadedModel { engine, model }: &LoadedModel, request: Arc<Request>) -> State {
    State::Computing(engine.scheduler.resubmit(model.recognizer.id(), request))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::data;
    use crate::{Backend, Config, Transcriber};

    #[test]
    fn on_the_cpu_two_windows_start_and_their_results_let_the_rest_go() {
        let (config, options) = (Config { backend: Backend::Cpu, ..Config::default() }, Options::default());
        let transcriber = Transcriber::load(data("standin-tiny-q8.gguf"), &config, &options).unwrap();
        let std::task::Poll::Ready(Ok(route)) = transcriber.options.route(&transcriber.pipeline, 0) else { panic!() };
        let started = (0..20).map(|index| {
            let (_, request, decoding) = route.decoder.start_from_features(vec![0.5; 10 * 560]).unwrap();
            (Origin { start: 100 * index, ..Origin::default() }, request, decoding)
        });
        let mut in_flight = InFlight::new(&options);
        in_flight.submit_started(route.model, started.collect());
        assert_eq!((in_flight.first_held(), in_flight.worked_samples(2_000)), (2, 0));

        let mut starts = Vec::new();
        while starts.len() < 20 {
            in_flight.wait(None);
            starts.extend(in_flight.take_finished().into_iter().map(|finished| finished.unwrap().0.start));
            assert_eq!(in_flight.first_held(), (2 + 4 * starts.len()).min(20 - starts.len()));
        }
        assert_eq!(starts, Vec::from_iter((0..2_000).step_by(100)));
    }
}
