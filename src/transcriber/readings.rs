//! One caller's segments on their way through the engine, and their results in the same order.
//!
//! Inputs are prepared and scores are decoded here, on the caller's side, which leaves the lanes to the device.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crossbeam::channel::{Receiver, Select, TryRecvError};

use super::cutter::Cut;
use super::feed::Piece;
use super::options::Recipe;
use crate::decode::{FirstReading, Step};
use crate::engine::{Engine, OfKind, Prepared, Ticket};
use crate::model::Scores;
use crate::segment::Speech;
use crate::{Error, ErrorKind, Segment};

/// The longest that a caller waits without a chance to cancel.
const PATIENCE: Duration = Duration::from_millis(100);

pub(super) struct Heard {
    pub speech: Speech,
    /// `None` if it gave no text.
    pub segment: Option<Segment>,
    pub warning: Option<String>,
}

pub(super) struct Readings<'a> {
    engine: &'a Engine,
    recipe: &'a Recipe,
    open: VecDeque<Reading>,
}

struct Reading {
    cut: Cut,
    prepared: Prepared,
    state: State,
}

enum State {
    Computing(Ticket, Option<FirstReading>),
    Read(Result<(Option<Segment>, Option<String>), Error>),
}

impl<'a> Readings<'a> {
    pub fn new(engine: &'a Engine, recipe: &'a Recipe) -> Self {
        Self { engine, recipe, open: VecDeque::new() }
    }

    pub fn submit(&mut self, cuts: Vec<Cut>) {
        if cuts.is_empty() {
            return;
        }
        let (model, cmvn) = (&self.engine.model, self.recipe.cmvn);
        let _seat = self.engine.pool.seat();
        // Allocated here, since an allocator keeps the peak of each thread, and in time every thread would have one.
        let rooms = cuts.into_iter().map(|cut| (model.room_for_input(cut.speech.signal.len()), cut));
        self.submit_prepared(self.engine.pool.map(rooms, |(room, mut cut)| {
            let signal = std::mem::take(&mut cut.speech.signal);
            (cut, Prepared { input: Arc::new(model.input_in(room, &signal, cmvn)), size: model.size(signal.len()) })
        }));
    }

    pub fn submit_prepared(&mut self, segments: Vec<(Cut, Prepared)>) {
        let tickets =
            self.engine.scheduler.submit(segments.iter().map(|(_, prepared)| prepared), self.recipe.reader.query());
        let reading = |((cut, prepared), ticket)| Reading { cut, prepared, state: State::Computing(ticket, None) };
        self.open.extend(segments.into_iter().zip(tickets).map(reading));
    }

    /// Where the first segment without a result starts.
    pub fn first_start(&self) -> Option<u64> {
        self.open.front().map(|reading| reading.cut.speech.start)
    }

    pub fn has_room(&self) -> bool {
        self.engine.scheduler.has_room(self.open.iter().map(|reading| reading.prepared.size.rows).sum())
    }

    /// Waits a short while for the next result, or for more of a pipe.
    pub fn wait(&self, pipe: Option<&Receiver<Piece>>) {
        let mut select = Select::new();
        match self.open.front().map(|reading| &reading.state) {
            Some(State::Computing(ticket, _)) => _ = select.recv(ticket),
            Some(State::Read(_)) => return,
            None => {}
        }
        if let Some(pipe) = pipe {
            select.recv(pipe);
        }
        select.ready_timeout(PATIENCE).ok();
    }

    /// The results that are next in order, if any have come. Never waits.
    pub fn take_finished(&mut self) -> Vec<Result<Heard, Error>> {
        self.read_answers();
        let finished = self.open.iter().take_while(|reading| matches!(reading.state, State::Read(_))).count();
        let heard = |Reading { cut, state, .. }| match state {
            State::Read(read) => read.map(|(segment, warning)| Heard {
                speech: cut.speech,
                segment: segment.map(|segment| Segment { channel: cut.channel, ..segment }),
                warning,
            }),
            State::Computing(..) => unreachable!("only finished readings are drained"),
        };
        self.open.drain(..finished).map(heard).collect()
    }

    fn read_answers(&mut self) {
        let (engine, recipe) = (self.engine, self.recipe);
        let answered = self.open.iter_mut().filter_map(|reading| {
            let State::Computing(ticket, first) = &mut reading.state else { return None };
            let scores = match ticket.try_recv() {
                Err(TryRecvError::Empty) => return None,
                answer => answer.of_kind(ErrorKind::Backend).flatten(),
            };
            Some((first.take(), scores, reading))
        });
        let answered: Vec<(_, Result<Scores, Error>, _)> = answered.collect();
        if answered.is_empty() {
            return;
        }
        let _seat = engine.pool.seat();
        engine.pool.each(answered, |(first, scores, reading)| {
            let step = scores.and_then(|scores| {
                engine.reporter.stage("decoding");
                recipe.reader.read(&reading.cut.speech, &scores, first).of_kind(ErrorKind::Backend)
            });
            reading.state = match step {
                Ok(Step::Done { segment, warning }) => State::Read(Ok((segment, warning))),
                Ok(Step::Again(query, first)) => {
                    State::Computing(engine.scheduler.resubmit(&reading.prepared, query), Some(first))
                }
                Err(error) => State::Read(Err(error)),
            };
        });
    }
}
