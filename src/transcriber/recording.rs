//! Drives one input from its first byte to its last segment.

use std::iter::repeat;
use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::channels::{ChannelSegmenter, end_of};
use super::embedder::Embedder;
use super::feed::{Feed, Piece};
use super::in_flight::{InFlight, Origin};
use super::input::{Input, Source};
use super::pipeline::{Pipeline, ResolvedOptions};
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
    in_flight: InFlight<'a>,
    /// When speakers are labelled, and when a text is aligned. The segments then all come at the end.
    embedder: Option<Embedder<'a>>,
    aligner: Option<Aligner>,
    held: Vec<Segment>,
    tally: SpeechTally,
    on_update: &'a mut dyn FnMut(Update) -> ControlFlow<()>,
    /// Where the wanted audio starts and is expected to end, in seconds.
    start: f64,
    expected_seconds: Option<f64>,
    /// Every segment that starts before this sample has been submitted.
    settled: u64,
}

/// Returns where the audio ends, in seconds.
pub(super) fn transcribe(
    pipeline: &Pipeline,
    options: &ResolvedOptions,
    input: Input,
    on_update: &mut dyn FnMut(Update) -> ControlFlow<()>,
) -> Result<f64, Error> {
    let embedder = options.speakers.as_ref().map(|_| Embedder::new(pipeline)).transpose()?;
    pipeline.open_inputs.fetch_add(1, Relaxed);
    let (in_flight, tally) = (InFlight::new(pipeline, options), SpeechTally::default());
    let mut recording = Recording {
        pipeline,
        options,
        in_flight,
        embedder,
        aligner: options.known_text.as_ref().map(|_| Aligner::default()),
        held: Vec::new(),
        tally,
        on_update,
        start: 0.0,
        expected_seconds: None,
        settled: 0,
    };
    pipeline.engine.reporter.stage("loading audio");
    let Input { source, decode, max_seconds, stop } = input;
    recording.start = decode.span.start;
    let segmenter = ChannelSegmenter::new(pipeline, options, decode.split_channels);
    if decode.split_channels && options.known_text.is_some() {
        let problem = message!["a text is aligned with all channels at once; leave out ", mention("split_channels")];
        return Err(Error::usage("split_channels", problem));
    }
    let pool = (!pipeline.engine.serial).then(|| pipeline.engine.pool.clone());
    let feed = match source {
        Source::Features(rows) if !recording.holds_segments() => return recording.read_features(rows, max_seconds),
        source => Feed::new(source, decode, &stop, pool).of_kind(ErrorKind::Input)?,
    };
    match recording.read_audio(feed, segmenter, max_seconds, &stop) {
        Ok(duration) => recording.release_held(Some(duration), &stop).map(|()| duration),
        Err(error) if error.kind() == ErrorKind::Limit => Err(error),
        Err(error) if error.kind() == ErrorKind::Cancelled && !stop.load(Relaxed) => Err(error),
        // The text so far is still worth having, and the first fault is the one to report.
        Err(error) => {
            recording.release_held(None, &stop).ok();
            Err(error)
        }
    }
}

impl Recording<'_> {
    fn read_audio(
        &mut self,
        mut feed: Feed,
        mut segmenter: ChannelSegmenter,
        max_seconds: f64,
        stop: &AtomicBool,
    ) -> Result<f64, Error> {
        let reporter = &self.pipeline.engine.reporter;
        let (mut samples, mut segments, mut end_sample) = (0, 0, 0);
        let mut vad_unannounced = self.options.detect_speech;
        let (mut packer, mut starved) = (Packer::new(self.pipeline.model.capabilities.window_samples), Duration::ZERO);
        let ending = loop {
            self.hand_on()?;
            while !self.has_capacity() || feed.pipe().is_some_and(|pipe| pipe.is_empty()) {
                if starved > PACKING_PATIENCE {
                    self.submit(Vec::from_iter(packer.flush()))?;
                }
                let (pipe, since) = (feed.pipe().filter(|_| self.has_capacity()), Instant::now());
                match self.embedder.as_ref().filter(|embedder| !embedder.has_capacity()) {
                    Some(embedder) => embedder.wait(),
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
            let found = guarded(|| {
                let mut found = segmenter.push(&chunks)?;
                if ending.is_some() {
                    found.append(&mut segmenter.finish()?);
                }
                Ok(found)
            });
            let found = found.of_kind(ErrorKind::Backend)?;
            drop(chunks);
            segments += found.len();
            if complete && self.options.detect_speech {
                reporter.stage_with("VAD ready", format_args!("{segments} segments"));
            }
            if !found.is_empty() {
                starved = Duration::ZERO;
            }
            let mut windows = packer.push(found, segmenter.settled());
            windows.extend(ending.as_ref().and_then(|_| packer.flush()));
            self.submit(windows)?;
            self.settled = packer.first_start().unwrap_or(segmenter.settled());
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
        let (samples, request, decoding) = self.options.decoder.start_from_features(rows).of_kind(ErrorKind::Input)?;
        check_length(seconds(samples), max_seconds)?;
        self.in_flight.submit_started(vec![(Origin::default(), request, decoding)]);
        self.drain()?;
        Ok(seconds(samples))
    }

    fn portion_seconds(&self) -> usize {
        let alone = (PORTION_PER_THREAD * self.pipeline.engine.pool.threads()).clamp(LONE_PORTION.0, LONE_PORTION.1);
        (alone / self.pipeline.open_inputs.load(Relaxed)).max(MIN_PORTION)
    }

    fn has_capacity(&self) -> bool {
        self.in_flight.has_capacity() && self.embedder.as_ref().is_none_or(Embedder::has_capacity)
    }

    fn submit(&mut self, mut windows: Vec<Window>) -> Result<(), Error> {
        if let Some(embedder) = &mut self.embedder {
            embedder.submit(
                windows.iter_mut().flat_map(|Window { speech, channel }| speech.iter_mut().zip(repeat(*channel))),
            );
            if self.pipeline.engine.serial {
                embedder.drain()?;
            }
        }
        if !self.pipeline.engine.serial {
            self.in_flight.submit(windows);
            return Ok(());
        }
        windows.into_iter().try_for_each(|window| {
            self.settled = window.speech[0].start;
            self.in_flight.submit(vec![window]);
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
        let (engine, mut segments, mut updates) = (&self.pipeline.engine, std::mem::take(&mut self.held), Vec::new());
        let stretches = self.embedder.take().map_or(Ok(Vec::new()), Embedder::finish);
        if let Some((aligner, text)) = self.aligner.take().zip(self.options.known_text.as_ref()) {
            engine.reporter.stage("aligning the text");
            let _slot = engine.pool.claim_slot();
            let aligned = aligner.finish(text, self.start, end, &engine.pool);
            segments = aligned.segments;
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
        let done = seconds(self.in_flight.first_start().unwrap_or(self.settled));
        self.tell(Update::Progress { done, total: self.expected_seconds })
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
