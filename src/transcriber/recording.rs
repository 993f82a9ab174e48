//! Drives one input from its first byte to its last segment.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::cutter::{Cut, Cutter, end_of};
use super::feed::{Feed, Piece};
use super::input::{Input, Source};
use super::options::Recipe;
use super::readings::Readings;
use super::update::{Update, seconds};
use crate::audio::Notice;
use crate::decode::SpeechTally;
use crate::engine::{Engine, OfKind, Prepared, guarded};
use crate::features::{FRAME_SHIFT, MEL_BINS};
use crate::segment::Speech;
use crate::{Error, ErrorKind};

/// An input alone goes to the VAD in portions of this many seconds for each thread, within the bounds below. Inputs
/// side by side divide that among them, so that many long files need little more memory than one.
const PORTION_PER_THREAD: usize = 20;
const LONE_PORTION: (usize, usize) = (40, 120);
const SHORTEST_PORTION: usize = 10;
/// SenseVoice's rows of features.
const STACKED_COLUMNS: usize = 560;
const FRAMES_PER_ROW: usize = 6;

struct Recording<'a> {
    engine: &'a Engine,
    recipe: &'a Recipe,
    readings: Readings<'a>,
    tally: SpeechTally,
    on_update: &'a mut dyn FnMut(Update) -> ControlFlow<()>,
    expected_seconds: Option<f64>,
    /// Every segment that starts before this sample has been submitted.
    settled: u64,
}

/// Returns where the audio ends, in seconds.
pub(super) fn transcribe(
    engine: &Engine,
    recipe: &Recipe,
    input: Input,
    on_update: &mut dyn FnMut(Update) -> ControlFlow<()>,
) -> Result<f64, Error> {
    engine.open_inputs.fetch_add(1, Relaxed);
    let (readings, tally) = (Readings::new(engine, recipe), SpeechTally::default());
    let mut recording = Recording { engine, recipe, readings, tally, on_update, expected_seconds: None, settled: 0 };
    engine.reporter.stage("loading audio");
    let Input { source, decode, max_seconds, stop } = input;
    let cutter = Cutter::new(engine, recipe, decode.split_channels);
    let feed = match source {
        Source::Media(media) => Feed::media(media, decode, engine.serial),
        Source::Samples { samples, rate } => Feed::samples(samples, rate, engine.serial),
        Source::Features(rows) => return recording.read_features(rows, max_seconds),
    };
    recording.read_audio(feed.of_kind(ErrorKind::Input)?, cutter, max_seconds, &stop)
}

impl Recording<'_> {
    fn read_audio(
        &mut self,
        mut feed: Feed,
        mut cutter: Cutter,
        max_seconds: f64,
        stop: &AtomicBool,
    ) -> Result<f64, Error> {
        let reporter = &self.engine.reporter;
        let (mut samples, mut segments, mut end_sample) = (0, 0, 0);
        let mut vad_unannounced = self.recipe.detect_speech;
        let ending = loop {
            self.hand_on()?;
            while !self.readings.has_room() || feed.pipe().is_some_and(|pipe| pipe.is_empty() && !stop.load(Relaxed)) {
                self.readings.wait(feed.pipe().filter(|_| self.readings.has_room()));
                self.hand_on()?;
            }

            let stopping = stop.load(Relaxed);
            let mut ending = stopping.then(|| Err(Error::new(ErrorKind::Cancelled, "the reading was stopped")));
            // What has come through a pipe cannot be read again, so it is taken even now.
            let pieces =
                if stopping && feed.pipe().is_none() { Ok(Vec::new()) } else { feed.take(self.portion_seconds()) };
            let mut chunks = Vec::new();
            for piece in pieces.of_kind(ErrorKind::Input)? {
                match piece {
                    Piece::Expected(seconds) => self.expected_seconds = Some(seconds),
                    Piece::Chunk(chunk) => chunks.push(chunk),
                    Piece::Notice(Notice::Note(text)) => self.tell(Update::Note(text))?,
                    Piece::Notice(Notice::Warning(text)) => self.tell(Update::Warning(text))?,
                    Piece::End(outcome) => ending = Some(outcome.of_kind(ErrorKind::Input)),
                }
            }
            samples += chunks.iter().map(|chunk| chunk.channels[0].len() as u64).sum::<u64>();
            end_sample = chunks.last().map_or(end_sample, end_of);
            check_length(seconds(samples).max(self.expected_seconds.unwrap_or(0.0)), max_seconds)?;
            let complete = matches!(ending, Some(Ok(())));
            if complete {
                reporter.stage_with("audio ready", format_args!("{samples} samples"));
            }

            if (complete || samples > 0) && std::mem::take(&mut vad_unannounced) {
                reporter.stage("running VAD");
            }
            let cuts = guarded(|| {
                let mut cuts = cutter.push(&chunks)?;
                if ending.is_some() {
                    cuts.append(&mut cutter.finish()?);
                }
                Ok(cuts)
            });
            let cuts = cuts.of_kind(ErrorKind::Backend)?;
            drop(chunks);
            segments += cuts.len();
            if complete && self.recipe.detect_speech {
                reporter.stage_with("VAD ready", format_args!("{segments} segments"));
            }
            self.submit(cuts)?;
            self.settled = cutter.settled();
            if let Some(ending) = ending {
                break ending;
            }
        };
        // What came before a fault in the audio is still worth having.
        self.drain()?;
        ending?;
        self.tally.warning().map_or(Ok(()), |text| self.tell(Update::Warning(text)))?;
        Ok(seconds(end_sample))
    }

    fn read_features(&mut self, rows: Vec<f32>, max_seconds: f64) -> Result<f64, Error> {
        let model = &self.engine.model;
        let frames = rows.len() / STACKED_COLUMNS * FRAMES_PER_ROW;
        let samples = (frames * FRAME_SHIFT) as u64;
        check_length(seconds(samples), max_seconds)?;
        let input = Arc::new(model.input_from_stacked(rows, self.recipe.cmvn).of_kind(ErrorKind::Input)?);
        let cut = Cut { speech: Speech::unheard(samples), channel: None };
        self.readings.submit_prepared(vec![(cut, Prepared { input, size: model.size(frames * MEL_BINS) })]);
        self.drain()?;
        Ok(seconds(samples))
    }

    fn portion_seconds(&self) -> usize {
        let alone = (PORTION_PER_THREAD * self.engine.pool.threads()).clamp(LONE_PORTION.0, LONE_PORTION.1);
        (alone / self.engine.open_inputs.load(Relaxed)).max(SHORTEST_PORTION)
    }

    fn submit(&mut self, cuts: Vec<Cut>) -> Result<(), Error> {
        if !self.engine.serial {
            self.readings.submit(cuts);
            return Ok(());
        }
        cuts.into_iter().try_for_each(|cut| {
            self.settled = cut.speech.start;
            self.readings.submit(vec![cut]);
            self.drain()
        })
    }

    fn drain(&mut self) -> Result<(), Error> {
        while self.readings.first_start().is_some() {
            self.readings.wait(None);
            self.hand_on()?;
        }
        Ok(())
    }

    fn hand_on(&mut self) -> Result<(), Error> {
        for heard in self.readings.take_finished() {
            let heard = heard?;
            self.tally.add(&heard.speech, heard.segment.is_some());
            let mut updates = heard.warning.map(Update::Warning).into_iter().chain(heard.segment.map(Update::Segment));
            updates.try_for_each(|update| self.tell(update))?;
        }
        let done = seconds(self.readings.first_start().unwrap_or(self.settled));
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
        self.engine.open_inputs.fetch_sub(1, Relaxed);
    }
}

fn check_length(seconds: f64, max_seconds: f64) -> Result<(), Error> {
    match seconds > max_seconds {
        true => {
            Err(Error::new(ErrorKind::Limit, format!("the audio is longer than {max_seconds} s; send it in parts")))
        }
        false => Ok(()),
    }
}
