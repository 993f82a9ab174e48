//! Drives one input from its first byte to its last segment.

use std::collections::BTreeMap;
use std::iter::repeat;
use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::{Duration, Instant};

use super::channels::{ChannelSegmenter, ChannelSpeech, end_of};
use super::choice::{Routed, Router};
use super::embedder::Embedder;
use super::feed::{Feed, Piece};
use super::in_flight::{InFlight, Origin};
use super::input::{Input, Source};
use super::pipeline::{Pipeline, ResolvedOptions, Route};
use super::update::Update;
use super::windows::{Packer, Window};
use crate::align::Aligner;
use crate::audio::Notice;
use crate::decode::{SpeechTally, seconds};
use crate::error::{OfKind, guarded};
use crate::error::{mention, message};
use crate::speakers::diarize;
use crate::{Error, ErrorKind, Segment};

/// An input alone goes to the VAD in portions of this many seconds for each thread, within the bounds below. Inputs
/// side by side divide that among them, so that many long files need little more memory than one.
const PORTION_PER_THREAD: usize = 20;
const LONE_PORTION: (usize, usize) = (40, 120);
const MIN_PORTION: usize = 10;
/// How long speech from a pipe that has run dry waits for more to fill its window. A live source is not held up.
const PACKING_PATIENCE: Duration = Duration::from_millis(300);

struct Recording<'a> {
    pipeline: &'a Pipeline,
    options: &'a ResolvedOptions,
    router: Router,
    /// For the model that speech goes to now.
    packer: Option<(Route<'a>, Packer)>,
    /// The samples of speech that each family has been given.
    shares: BTreeMap<&'static str, u64>,
    in_flight: InFlight<'a>,
    /// When speakers are labelled, and when a text is aligned. The segments then all come at the end.
    embedder: Option<Embedder<'a>>,
    aligner: Option<Aligner<'a>>,
    held: Vec<Segment>,
    tally: SpeechTally,
    on_update: &'a mut dyn FnMut(Update) -> ControlFlow<()>,
    /// Where the wanted audio starts and is expected to end, in seconds.
    start: f64,
    expected_seconds: Option<f64>,
    /// Every segment that starts before this sample has been found, and before that one submitted.
    segmented: u64,
    settled: u64,
    /// As last reported.
    worked: u64,
}

/// Returns where the audio ends, in seconds, and the family that read most of it.
pub(super) fn transcribe(
    pipeline: &Pipeline,
    options: &ResolvedOptions,
    input: Input,
    on_update: &mut dyn FnMut(Update) -> ControlFlow<()>,
) -> Result<(f64, &'static str), Error> {
    let embedder =
        options.speakers.as_ref().map(|_| Embedder::new(pipeline, input.decode.split_channels)).transpose()?;
    pipeline.open_inputs.fetch_add(1, Relaxed);
    let (in_flight, tally) = (InFlight::new(&options.given), SpeechTally::default());
    let mut recording = Recording {
        pipeline,
        options,
        router: Router::default(),
        packer: None,
        shares: BTreeMap::new(),
        in_flight,
        embedder,
        aligner: options.given.known_text.as_ref().map(|text| Aligner::new(text, options.speakers.is_some())),
        held: Vec::new(),
        tally,
        on_update,
        start: 0.0,
        expected_seconds: None,
        segmented: 0,
        settled: 0,
        worked: 0,
    };
    pipeline.first.engine.reporter.stage("loading audio");
    let Input { source, decode, max_seconds, stop } = input;
    recording.start = decode.span.start;
    let segmenter = ChannelSegmenter::new(pipeline, options, decode.split_channels);
    if decode.split_channels && options.given.known_text.is_some() {
        let problem = message!["a text is aligned with all channels at once; leave out ", mention("split_channels")];
        return Err(Error::usage("split_channels", problem));
    }
    let pool = (!pipeline.first.engine.serial).then(|| pipeline.first.engine.pool.clone());
    let feed = match source {
        Source::Features(rows) if !recording.holds_segments() => {
            return Ok((recording.read_features(rows, max_seconds)?, recording.family()));
        }
        source => Feed::new(source, decode, &stop, pool).of_kind(ErrorKind::Input)?,
    };
    match recording.read_audio(feed, segmenter, max_seconds, &stop) {
        Ok(duration) => recording.release_held(Some(duration), &stop).map(|()| (duration, recording.family())),
        Err(error) if error.kind() == ErrorKind::Limit => Err(error),
        Err(error) if error.kind() == ErrorKind::Cancelled && !stop.load(Relaxed) => Err(error),
        // The text so far is still worth having, and the first fault is the one to report.
        Err(error) => {
            recording.release_held(None, &stop).ok();
            Err(error)
        }
    }
}

impl<'a> Recording<'a> {
    fn read_audio(
        &mut self,
        mut feed: Feed,
        mut segmenter: ChannelSegmenter,
        max_seconds: f64,
        stop: &AtomicBool,
    ) -> Result<f64, Error> {
        let reporter = &self.pipeline.first.engine.reporter;
        let (mut samples, mut segments, mut end_sample) = (0, 0, 0);
        let mut vad_unannounced = self.options.given.detect_speech;
        let (mut starved, mut has_hurried) = (Duration::ZERO, false);
        let ending = loop {
            self.hand_on()?;
            while !self.has_capacity() || feed.pipe().is_some_and(|pipe| pipe.is_empty()) {
                if starved > PACKING_PATIENCE && !has_hurried && self.has_capacity() {
                    break;
                }
                if starved > PACKING_PATIENCE {
                    self.router.flush(self.pipeline, false);
                }
                self.pass_on(starved > PACKING_PATIENCE)?;
                let (pipe, since) = (feed.pipe().filter(|_| self.has_capacity()), Instant::now());
                match self.embedder.as_ref().filter(|embedder| !embedder.has_capacity()) {
                    Some(embedder) => embedder.wait(),
                    None if self.router.is_busy() => self.wait_for_router(stop),
                    None => self.in_flight.wait(pipe),
                }
                starved += pipe.map_or(Duration::ZERO, |_| since.elapsed());
                self.hand_on()?;
            }

            // What has come through a pipe cannot be read again, so it is taken to its end even after a stop.
            let stopping = stop.load(Relaxed) && feed.pipe().is_none();
            let stopped = || Err(Error::new(ErrorKind::Cancelled, "the reading was stopped"));
            let mut ending = stopping.then(stopped);
            let pieces = if stopping { Ok(Vec::new()) } else { feed.take(self.portion_seconds()) };
            let mut chunks = Vec::new();
            for piece in pieces.of_kind(ErrorKind::Input)? {
                match piece {
                    Piece::Expected(seconds) => self.expected_seconds = Some(seconds),
                    Piece::Chunk(chunk) => chunks.push(chunk),
                    Piece::Notice(Notice::Note(text)) => self.tell(Update::Note(text))?,
                    Piece::Notice(Notice::Warning(_)) if feed.was_cut() => {}
                    Piece::Notice(Notice::Warning(warning)) => self.tell(Update::Warning(warning))?,
                    Piece::End(_) if feed.was_cut() => ending = Some(stopped()),
                    Piece::End(outcome) => ending = Some(outcome.of_kind(ErrorKind::Input)),
                }
            }
            samples += chunks.iter().map(|chunk| chunk.channels[0].len() as u64).sum::<u64>();
            end_sample = chunks.last().map_or(end_sample, end_of);
            check_length(seconds(samples).max(self.expected_seconds.unwrap_or(0.0) - self.start), max_seconds)?;
            let complete = matches!(ending, Some(Ok(())));
            if complete {
                reporter.stage_with("audio ready", format_args!("{samples} samples"));
            }

            if (complete || samples > 0) && std::mem::take(&mut vad_unannounced) {
                reporter.stage("running VAD");
            }
            if let Some(embedder) = &mut self.embedder {
                embedder.add_audio(&chunks);
                if ending.is_some() {
                    embedder.end_audio();
                }
                if self.pipeline.first.engine.serial {
                    embedder.drain()?;
                }
            }
            has_hurried = starved > PACKING_PATIENCE || feed.is_serial_pipe();
            let found = guarded(|| {
                let mut found = segmenter.push(&chunks)?;
                if ending.is_some() {
                    found.append(&mut segmenter.finish()?);
                } else if has_hurried {
                    found.append(&mut segmenter.hurry()?);
                }
                Ok(found)
            });
            let found = found.of_kind(ErrorKind::Backend)?;
            drop(chunks);
            segments += found.len();
            if complete && self.options.given.detect_speech {
                reporter.stage_with("VAD ready", format_args!("{segments} segments"));
            }
            if !found.is_empty() {
                starved = Duration::ZERO;
            }
            self.route(found, stop)?;
            self.segmented = segmenter.settled();
            if ending.is_some() || feed.is_serial_pipe() {
                self.router.flush(self.pipeline, ending.is_some());
            }
            if ending.is_some() || self.pipeline.first.engine.serial {
                self.pass_all_on(ending.is_some(), stop)?;
            } else {
                self.pass_on(false)?;
            }
            if let Some(ending) = ending {
                break ending;
            }
        };
        // What came before a fault in the audio is still worth having.
        self.drain()?;
        ending?;
        self.tally.warning().map_or(Ok(()), |warning| self.tell(Update::Warning(warning)))?;
        Ok(seconds(end_sample))
    }

    fn read_features(&mut self, rows: Vec<f32>, max_seconds: f64) -> Result<f64, Error> {
        let Poll::Ready(route) = self.options.route(self.pipeline, self.pipeline.first_row())? else {
            unreachable!("the first model is loaded")
        };
        let (samples, request, decoding) = route.decoder.start_from_features(rows).of_kind(ErrorKind::Input)?;
        check_length(seconds(samples), max_seconds)?;
        self.in_flight.submit_started(route.model, vec![(Origin::default(), request, decoding)]);
        self.drain()?;
        Ok(seconds(samples))
    }

    /// An alignment may need the words of only the first speech.
    fn route(&mut self, found: Vec<ChannelSpeech>, stop: &AtomicBool) -> Result<(), Error> {
        let mut wanted = Vec::new();
        for speech in found {
            if self.aligner.as_ref().is_some_and(Aligner::has_its_sample) {
                self.router.push(self.pipeline, self.options, std::mem::take(&mut wanted));
                self.router.flush(self.pipeline, false);
                self.pass_all_on(true, stop)?;
                self.drain()?;
            }
            if self.aligner.as_mut().is_none_or(|aligner| aligner.listen(&speech.speech)) {
                wanted.push(speech);
            }
        }
        self.router.push(self.pipeline, self.options, wanted);
        Ok(())
    }

    fn wait_for_router(&mut self, stop: &AtomicBool) {
        if stop.load(Relaxed) {
            self.router.hurry();
        }
        self.router.wait();
    }

    fn portion_seconds(&self) -> usize {
        let alone =
            (PORTION_PER_THREAD * self.pipeline.first.engine.pool.threads()).clamp(LONE_PORTION.0, LONE_PORTION.1);
        (alone / self.pipeline.open_inputs.load(Relaxed)).max(MIN_PORTION)
    }

    fn has_capacity(&self) -> bool {
        self.router.has_capacity()
            && self.in_flight.has_capacity()
            && self.embedder.as_ref().is_none_or(Embedder::has_capacity)
    }

    fn family(&self) -> &'static str {
        self.shares.iter().max_by_key(|(_, samples)| **samples).map_or(self.pipeline.first.model.family, |own| own.0)
    }

    /// Packs the speech whose model is known, and submits the windows that are complete, or with `flushes` all.
    fn pass_on(&mut self, flushes: bool) -> Result<(), Error> {
        let mut windows = Vec::new();
        let outcome = loop {
            let Routed { route, speech, news } = match self.router.pop(self.pipeline, self.options) {
                Ok(Some(routed)) => routed,
                other => break other.map(drop),
            };
            if let Some((last, mut packer)) = self.packer.take_if(|(last, _)| last.row != route.row) {
                self.submit(last, windows.drain(..).chain(packer.flush()).collect())?;
            }
            news.into_iter().try_for_each(|update| self.tell(update))?;
            let samples = speech.iter().map(|own| own.speech.end - own.speech.start);
            *self.shares.entry(route.model.model.family).or_default() += samples.sum::<u64>();
            let (_, packer) = self.packer.get_or_insert_with(|| (route, Packer::new(&route.model.model.capabilities)));
            windows.extend(packer.push(speech, 0));
        };
        let mut settled = self.router.first_start().unwrap_or(self.segmented);
        if let Some((route, packer)) = &mut self.packer {
            windows.extend(packer.push(Vec::new(), settled));
            if flushes && !self.router.is_busy() || outcome.is_err() {
                windows.extend(packer.flush());
            }
            settled = packer.first_start().unwrap_or(settled);
            let route = *route;
            self.submit(route, windows)?;
        }
        self.settled = settled;
        // What came before speech that has no model is still worth having.
        outcome.or_else(|error| self.drain().and(Err(error)))
    }

    /// As [`Self::pass_on`], and waits for the speech whose model is being found.
    fn pass_all_on(&mut self, flushes: bool, stop: &AtomicBool) -> Result<(), Error> {
        self.pass_on(flushes)?;
        while self.router.is_busy() {
            self.wait_for_router(stop);
            self.pass_on(flushes)?;
            self.hand_on()?;
        }
        Ok(())
    }

    fn submit(&mut self, route: Route<'a>, mut windows: Vec<Window>) -> Result<(), Error> {
        if let Some(embedder) = self.embedder.as_mut().filter(|_| !windows.is_empty()) {
            embedder.add_speech(
                windows.iter_mut().flat_map(|Window { speech, channel }| speech.iter_mut().zip(repeat(*channel))),
            );
            if self.pipeline.first.engine.serial {
                embedder.drain()?;
            }
        }
        if !self.pipeline.first.engine.serial {
            self.in_flight.submit(route, windows);
            return Ok(());
        }
        windows.into_iter().try_for_each(|window| {
            self.settled = window.speech[0].start;
            self.in_flight.submit(route, vec![window]);
            self.drain()
        })
    }

    fn drain(&mut self) -> Result<(), Error> {
        while self.in_flight.first_start().is_some() {
            self.in_flight.wait(None);
            self.hand_on()?;
        }
        while let Some(embedder) = self.embedder.as_ref().filter(|embedder| !embedder.is_idle()) {
            embedder.wait();
            self.hand_on()?;
        }
        Ok(())
    }

    fn holds_segments(&self) -> bool {
        self.embedder.is_some() || self.aligner.is_some()
    }

    /// Gives all that was held. Neither a failure here nor a stop loses any of the text. `end` is where the audio
    /// ended, if it was read that far.
    fn release_held(&mut self, end: Option<f64>, stop: &AtomicBool) -> Result<(), Error> {
        let (engine, mut segments, mut updates) =
            (&self.pipeline.first.engine, std::mem::take(&mut self.held), Vec::new());
        let stretches = self.embedder.take().map_or(Ok(Vec::new()), Embedder::finish);
        if let Some(aligner) = self.aligner.take() {
            engine.reporter.stage("aligning the text");
            let _slot = engine.pool.claim_slot();
            let aligned = aligner.finish(self.start, end, &engine.pool).of_kind(ErrorKind::Input)?;
            segments = aligned.segments;
            updates.extend(aligned.note.map(|note| Update::Note(note.into())));
            updates.extend(aligned.warnings.into_iter().map(Update::Warning));
        }
        if let Some(expected) = &self.options.speakers {
            engine.reporter.stage("finding speakers");
            let _slot = engine.pool.claim_slot();
            let diarized = diarize(stretches.as_deref().unwrap_or_default(), segments, expected, &engine.pool);
            engine.reporter.stage_with("speakers ready", format_args!("{} turns", diarized.turns.len()));
            segments = diarized.segments;
            updates.extend(diarized.warnings.into_iter().map(Update::Warning));
            updates.extend(diarized.turns.into_iter().map(Update::Turn));
        }
        for update in updates.into_iter().chain(segments.into_iter().map(Update::Segment)) {
            self.tell(update).or_else(|cancelled| if stop.load(Relaxed) { Ok(()) } else { Err(cancelled) })?;
        }
        stretches.map(drop)
    }

    fn hand_on(&mut self) -> Result<(), Error> {
        for finished in self.in_flight.take_finished() {
            let (origin, decoded) = finished?;
            self.tally.add(origin.voice_samples, !decoded.segments.is_empty());
            if let Some(aligner) = &mut self.aligner {
                aligner.add(&decoded.segments, &decoded.lattice);
            } else if self.embedder.is_some() {
                self.held.extend(decoded.segments.iter().cloned());
            }
            let segments =
                decoded.segments.into_iter().map(if self.holds_segments() { Update::Draft } else { Update::Segment });
            decoded
                .warnings
                .into_iter()
                .map(Update::Warning)
                .chain(segments)
                .try_for_each(|update| self.tell(update))?;
        }
        self.embedder.as_mut().map_or(Ok(()), Embedder::collect)?;
        let done = self.in_flight.first_start().unwrap_or(self.settled);
        self.worked = self.worked.max(done + self.in_flight.worked_samples(self.settled));
        self.tell(Update::Progress { done: seconds(done), worked: seconds(self.worked), total: self.expected_seconds })
    }

    fn tell(&mut self, update: Update) -> Result<(), Error> {
        match (self.on_update)(update) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::new(ErrorKind::Cancelled, "the transcription was cancelled")),
        }
    }
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        self.pipeline.open_inputs.fetch_sub(1, Relaxed);
    }
}

pub(super) fn check_length(seconds: f64, max_seconds: f64) -> Result<(), Error> {
    match seconds > max_seconds {
        true => {
            Err(Error::new(ErrorKind::Limit, format!("the audio is longer than {max_seconds} s; send it in parts")))
        }
        false => Ok(()),
    }
}
