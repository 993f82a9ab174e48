//! Sends one input's speech to the models that know its languages.
//!
//! Speech is gathered into pieces, and every few pieces the detector checks one. The pieces between wait for that check.
//! If it calls for another model they are checked too, so that each goes to the right one.

use std::collections::{BTreeMap, VecDeque};
use std::task::{Poll, ready};
use std::time::Duration;

use super::check::Check;
use super::decision::{Standing, choose};
use crate::Error;
use crate::audio::SAMPLE_RATE;
use crate::decode::seconds;
use crate::transcriber::channels::ChannelSpeech;
use crate::transcriber::pipeline::{Pipeline, ResolvedOptions, Route};
use crate::transcriber::update::Update;

/// Samples of speech: in a piece, from one check to the next, and after the last check if the end is to have one too.
const PIECE: usize = 13 * SAMPLE_RATE as usize;
const INTERVAL: usize = 10 * PIECE;
const LONG_TAIL: usize = 3 * PIECE;
const MAX_HELD: usize = 3 * INTERVAL;
const SHELF_POLL: Duration = Duration::from_millis(2);

pub(crate) struct Routed<'a> {
    pub route: Route<'a>,
    pub speech: Vec<ChannelSpeech>,
    /// What to tell the caller first.
    pub news: Vec<Update>,
}

#[derive(Default)]
pub(crate) struct Router {
    standing: Standing,
    /// The piece that is still growing, and those before it.
    open: Vec<ChannelSpeech>,
    pieces: VecDeque<Piece>,
    channels: BTreeMap<Option<usize>, Channel>,
    /// Samples of speech since the last check.
    unchecked: usize,
}

#[derive(Default)]
struct Channel {
    /// The last samples of its speech, up to a piece's worth.
    recent: VecDeque<f32>,
    /// Whether a check has had that much.
    is_known: bool,
}

struct Piece {
    speech: Vec<ChannelSpeech>,
    check: Check,
    /// Whether it does not wait for a later check.
    is_urgent: bool,
}

fn length(speech: &[ChannelSpeech]) -> usize {
    speech.iter().map(|own| (own.speech.end - own.speech.start) as usize).sum()
}

impl Router {
    /// From now on no speech waits for a download, if some model can take it meanwhile.
    pub fn hurry(&mut self) {
        self.standing.is_impatient = true;
    }

    pub fn push(&mut self, pipeline: &Pipeline, options: &ResolvedOptions, found: Vec<ChannelSpeech>) {
        if !options.detects_language() {
            let piece = Piece { speech: found, check: Check::Done(None), is_urgent: true };
            return self.pieces.extend(Some(piece).filter(|piece| !piece.speech.is_empty()));
        }
        for speech in found {
            let recent = &mut self.channels.entry(speech.channel).or_default().recent;
            recent.extend(&speech.speech.samples);
            recent.drain(..recent.len().saturating_sub(PIECE));
            self.open.push(speech);
            if length(&self.open) >= PIECE {
                self.close(pipeline);
            }
        }
    }

    /// Lets all the speech so far go without waiting for more. Before the end that is live speech, which cannot be sorted
    /// afterwards, and so is checked more often.
    pub fn flush(&mut self, pipeline: &Pipeline, is_end: bool) {
        self.close(pipeline);
        if let Some(last) = self.pieces.back_mut().filter(|_| self.unchecked >= if is_end { LONG_TAIL } else { PIECE })
        {
            last.check.start(pipeline);
            self.unchecked = 0;
        }
        self.pieces.iter_mut().for_each(|piece| piece.is_urgent = true);
    }

    fn close(&mut self, pipeline: &Pipeline) {
        if self.open.is_empty() {
            return;
        }
        let speech = std::mem::take(&mut self.open);
        self.unchecked += length(&speech);
        let is_new = speech.iter().any(|own| !self.channels[&own.channel].is_known);
        let mut check = Check::None(self.channels.values().map(|channel| channel.recent.clone().into()).collect());
        if is_new || self.unchecked >= INTERVAL {
            check.start(pipeline);
            self.unchecked = 0;
            self.channels.values_mut().for_each(|channel| channel.is_known = channel.recent.len() == PIECE);
        }
        self.pieces.push_back(Piece { speech, check, is_urgent: false });
    }

    /// The next speech whose model is known and loaded. Never waits.
    pub fn pop<'a>(
        &mut self,
        pipeline: &'a Pipeline,
        options: &'a ResolvedOptions,
    ) -> Result<Option<Routed<'a>>, Error> {
        let Poll::Ready((route, mut news)) = self.next_route(pipeline, options)? else { return Ok(None) };
        let Piece { mut speech, check, .. } = self.pieces.pop_front().expect("a piece has this route");
        match check {
            Check::Done(Some(evidence)) => {
                self.standing.is_settled |= evidence.samples == PIECE;
                speech.iter_mut().for_each(|own| own.speech.detected_language = evidence.sure_code());
            }
            // An opening that is no speech shows nothing, so the next piece is checked too.
            Check::Done(None) if !self.standing.is_settled => match self.pieces.front_mut() {
                Some(next) => next.check.start(pipeline),
                None => self.unchecked = INTERVAL,
            },
            _ => {}
        }
        if self.standing.current.replace(route.row) != Some(route.row) {
            news.extend(pipeline.shelf.as_ref().map(|_| Update::Model(route.model.model.family)));
            news.extend(options.late_warnings(route.row).map(Update::Warning));
        }
        for ChannelSpeech { speech, .. } in &mut speech {
            route.adapt(pipeline, speech);
            if options.speakers.is_none() {
                speech.samples = Vec::new();
            }
        }
        Ok(Some(Routed { route, speech, news }))
    }

    fn next_route<'a>(
        &mut self,
        pipeline: &'a Pipeline,
        options: &'a ResolvedOptions,
    ) -> Poll<Result<(Route<'a>, Vec<Update>), Error>> {
        let standing = self.standing;
        let Some(next) = self.pieces.iter().position(|piece| piece.check.is_begun()) else {
            let is_urgent = self.pieces.front().is_some_and(|piece| piece.is_urgent);
            return if is_urgent { choose(pipeline, options, standing, None, 0.0) } else { Poll::Pending };
        };
        let Piece { check, speech, .. } = &mut self.pieces[next];
        let evidence = ready!(check.poll(pipeline))?;
        if next == 0 {
            return choose(pipeline, options, standing, evidence, seconds(speech[0].speech.start));
        }
        if evidence.zip(standing.current).is_none_or(|(evidence, row)| evidence.keeps(row)) {
            return choose(pipeline, options, standing, None, 0.0);
        }
        self.pieces.range_mut(..next).for_each(|piece| piece.check.start(pipeline));
        Poll::Pending
    }

    /// The model that speech goes to now, if one is known without a wait.
    pub fn route_at_hand<'a>(&self, pipeline: &'a Pipeline, options: &'a ResolvedOptions) -> Option<Route<'a>> {
        let Poll::Ready(chosen) = choose(pipeline, options, self.standing, None, 0.0) else { return None };
        Some(chosen.ok()?.0)
    }

    /// Where the speech that is held back starts.
    pub fn first_start(&self) -> Option<u64> {
        let held = self.pieces.front().map_or(&self.open, |piece| &piece.speech);
        held.first().map(|own| own.speech.start)
    }

    pub fn has_capacity(&self) -> bool {
        self.pieces.iter().map(|piece| length(&piece.speech)).sum::<usize>() < MAX_HELD
    }

    /// Whether some speech waits for the detector or for its model, rather than for more speech.
    pub fn is_busy(&self) -> bool {
        self.pieces.iter().any(|piece| piece.is_urgent || piece.check.is_begun())
    }

    /// Waits a short while for those.
    pub fn wait(&self) {
        if !self.pieces.iter().any(|piece| piece.check.wait()) {
            std::thread::sleep(SHELF_POLL);
        }
    }
}
