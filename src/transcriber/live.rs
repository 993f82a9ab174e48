//! Audio that the caller pushes as it is recorded.

use std::fmt;
use std::sync::Arc;

use super::channels::ChannelSpeech;
use super::choice::{Routed, Router};
use super::in_flight::InFlight;
use super::input::check_samples;
use super::pipeline::{Pipeline, ResolvedOptions, Route};
use super::update::Update;
use super::windows::Window;
use crate::Message;
use crate::audio::Resampler;
use crate::decode::seconds;
use crate::error::OfKind;
use crate::model::{Decoded, EarlierSpeech};
use crate::segment::{Segmenter, Speech};
use crate::{Error, ErrorKind, Options, Segment};

/// A session of live audio, from [`Transcriber::live`](crate::Transcriber::live). Its memory does not grow with time.
///
/// Each stretch of speech gives [`Update::SpeechStarted`], [`Update::SpeechStopped`] and [`Update::Segment`], in that
/// order. Times count from the session's first sample.
pub struct Live {
    pipeline: Arc<Pipeline>,
    options: Arc<ResolvedOptions>,
    resampler: Resampler,
    segmenter: Segmenter,
    router: Router,
    /// The 16 kHz samples so far.
    position: u64,
    /// The start of speech that the caller has been told of, until it is told of the end.
    announced: Option<u64>,
    earlier: EarlierSpeech,
}

impl Live {
    pub(super) fn new(pipeline: Arc<Pipeline>, options: Arc<ResolvedOptions>, sample_rate: u32) -> Result<Self, Error> {
        let resampler = Resampler::new(sample_rate).of_kind(ErrorKind::Usage)?;
        Ok(Self {
            segmenter: segmenter(&pipeline, &options),
            router: Router::default(),
            pipeline,
            options,
            resampler,
            position: 0,
            announced: None,
            earlier: EarlierSpeech::default(),
        })
    }

    /// Adds mono samples within ±1. If they end a segment, this waits for its text.
    ///
    /// # Errors
    ///
    /// When a sample is out of range, in which case none is taken, or when the backend fails.
    pub fn push(&mut self, samples: &[f32], mut on_update: impl FnMut(Update)) -> Result<(), Error> {
        check_samples(samples).of_kind(ErrorKind::Input)?;
        let mut resampled = Vec::new();
        self.resampler.push(samples, &mut resampled);
        let closed = self.advance(&resampled)?;
        self.report(closed, &mut on_update)
    }

    /// Reads the speech that is still going on, as far as it has come. Later audio may change the result.
    ///
    /// # Errors
    ///
    /// When the backend fails.
    pub fn partial(&self) -> Result<Option<Segment>, Error> {
        let at_hand = self.segmenter.peek().zip(self.router.route_at_hand(&self.pipeline, &self.options));
        let Some((mut speech, route)) = at_hand else { return Ok(None) };
        route.adapt(&self.pipeline, &mut speech);
        Ok(joined(self.recognize(route, speech)?.0.segments))
    }

    /// Ends the open segment now and waits for its text. Call it after the last samples; more may still follow.
    ///
    /// # Errors
    ///
    /// When the backend fails.
    pub fn commit(&mut self, mut on_update: impl FnMut(Update)) -> Result<(), Error> {
        let mut rest = Vec::new();
        self.resampler.finish(&mut rest);
        let mut closed = self.advance(&rest)?;
        closed.extend(self.segmenter.finish().of_kind(ErrorKind::Backend)?);
        self.report(closed, &mut on_update)
    }

    /// Reads the open segment and all later ones with other languages, hotwords or forms of text. The options of
    /// segments take effect only after [`Self::clear`].
    ///
    /// # Errors
    ///
    /// When the options do not suit the model, in which case nothing changes.
    pub fn set_options(&mut self, options: &Options) -> Result<(), Error> {
        self.options = Arc::new(ResolvedOptions::new(&self.pipeline, options, &self.options.warnings)?);
        self.router = Router::default();
        Ok(())
    }

    /// What is wrong with its present options, as in [`Transcriber::warnings`](crate::Transcriber::warnings).
    pub fn warnings(&self) -> &[Message] {
        &self.options.warnings
    }

    /// Forgets the audio that has not yet become a segment. Speech that has started gets no further update.
    pub fn clear(&mut self) {
        let mut rest = Vec::new();
        self.resampler.finish(&mut rest);
        self.position += rest.len() as u64;
        self.segmenter = segmenter(&self.pipeline, &self.options);
        self.announced = None;
    }

    fn advance(&mut self, samples: &[f32]) -> Result<Vec<Speech>, Error> {
        let start = self.position;
        self.position += samples.len() as u64;
        let mut closed = self.segmenter.push(start, samples).of_kind(ErrorKind::Backend)?;
        closed.extend(self.segmenter.hurry().of_kind(ErrorKind::Backend)?);
        Ok(closed)
    }

    fn report(&mut self, closed: Vec<Speech>, on_update: &mut dyn FnMut(Update)) -> Result<(), Error> {
        let wordless = |start, end| Segment { start: seconds(start), end: seconds(end), ..Segment::default() };
        for speech in closed {
            let (start, end) = (speech.start, speech.end);
            if self.announced.take().is_none() {
                on_update(Update::SpeechStarted(seconds(start)));
            }
            on_update(Update::SpeechStopped(seconds(end)));
            self.router.hurry();
            self.router.push(&self.pipeline, &self.options, vec![ChannelSpeech { speech, channel: None }]);
            self.router.flush(&self.pipeline, false);
            let Routed { route, mut speech, news } = loop {
                match self.router.pop(&self.pipeline, &self.options) {
                    Ok(Some(routed)) => break routed,
                    Ok(None) => self.router.wait(),
                    Err(error) => {
                        self.router = Router::default();
                        return Err(error);
                    }
                }
            };
            news.into_iter().for_each(&mut *on_update);
            let decoded;
            (decoded, self.earlier) = self.recognize(route, speech.remove(0).speech)?;
            decoded.warnings.into_iter().for_each(|warning| on_update(Update::Warning(warning)));
            on_update(Update::Segment(joined(decoded.segments).unwrap_or_else(|| wordless(start, end))));
        }
        match (self.announced, self.segmenter.open_since()) {
            (None, Some(start)) => {
                self.announced = Some(start);
                on_update(Update::SpeechStarted(seconds(start)));
            }
            // The segmenter found nothing in it after all.
            (Some(start), None) => {
                self.announced = None;
                on_update(Update::SpeechStopped(seconds(self.position)));
                on_update(Update::Segment(wordless(start, self.position)));
            }
            _ => {}
        }
        Ok(())
    }

    /// Also gives the session's earlier speech with this counted.
    fn recognize(&self, route: Route, speech: Speech) -> Result<(Decoded, EarlierSpeech), Error> {
        let mut in_flight = InFlight::new(&self.options.given);
        in_flight.earlier = self.earlier.clone();
        in_flight.submit(route, vec![Window { speech: vec![speech], channel: None }]);
        loop {
            in_flight.wait(None);
            if let Some(finished) = in_flight.take_finished().pop() {
                return Ok((finished?.1, in_flight.earlier));
            }
        }
    }
}

/// Later options may call for another model, which needs the samples.
fn segmenter(pipeline: &Pipeline, options: &ResolvedOptions) -> Segmenter {
    options.segmenter(pipeline).keeping_samples(pipeline.shelf.is_some())
}

/// A stretch of speech is one turn, even where its language changes. It keeps the labels of its first part.
fn joined(segments: Vec<Segment>) -> Option<Segment> {
    segments.into_iter().reduce(|mut turn, next| {
        (turn.text, turn.end) = (crate::text::script::join([&turn.text[..], &next.text]), next.end);
        turn.ids.extend(next.ids);
        turn.words.extend(next.words);
        turn
    })
}

impl fmt::Debug for Live {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Live").field("seconds", &seconds(self.position)).finish_non_exhaustive()
    }
}
