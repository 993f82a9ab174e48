//! Decodes an input in portions, on a thread that runs ahead once the input proves long.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use crossbeam::channel::{Receiver, RecvTimeoutError, bounded};

use super::input::{Source, check_samples};
use super::stoppable::stoppable;
use crate::audio::{AudioStream, Chunk, DecodeOptions, Media, Notice, Resampler, SAMPLE_RATE, Span};
use crate::error::guarded;
use crate::pool::Pool;

/// How long a portion of a pipe gathers. A fast writer fills it; a live one is not held up.
const GATHERING: Duration = Duration::from_millis(10);
const PIPE_CHUNKS_AHEAD: usize = 32;

pub(super) enum Piece {
    /// The length that the header states, in seconds.
    Expected(f64),
    Chunk(Chunk),
    Notice(Notice),
    End(Result<()>),
}

type Pieces = Box<dyn Iterator<Item = Piece> + Send>;

pub(super) struct Feed {
    /// Until a thread takes them over.
    here: Option<Pieces>,
    ahead: Option<Receiver<Piece>>,
    /// Whether the input can keep a reader waiting.
    is_pipe: bool,
    was_cut: Arc<AtomicBool>,
    serial: bool,
}

impl Feed {
    /// Without a pool, all the work is done on the caller's thread.
    pub fn new(source: Source, decode: DecodeOptions, stop: &Arc<AtomicBool>, pool: Option<Arc<Pool>>) -> Result<Self> {
        match source {
            Source::Media(media) => Self::media(media, decode, stop, pool),
            Source::Samples { samples, rate } => Self::samples(samples, rate, decode.span, pool.is_none()),
            Source::Features(_) => bail!("voices can be told apart and text aligned only in audio, not in features"),
        }
    }

    /// A [pipe](Self::pipe) comes to an end soon after `stop` is set.
    fn media(media: Media, options: DecodeOptions, stop: &Arc<AtomicBool>, pool: Option<Arc<Pool>>) -> Result<Self> {
        let serial = pool.is_none();
        let is_pipe = match &media {
            Media::Path(path) => path.metadata().is_ok_and(|metadata| !metadata.is_file()),
            Media::Stream(_) => true,
            Media::Bytes(_) => false,
        };
        let was_cut = Arc::default();
        let media = if is_pipe && !serial { stoppable(media, stop, &was_cut)? } else { media };
        let decoder = Decoder { unopened: Some((media, options)), pool, stream: None, ready: VecDeque::new() };
        let mut feed = Self { here: Some(Box::new(decoder)), ahead: None, is_pipe, was_cut, serial };
        if is_pipe {
            feed.run_ahead(PIPE_CHUNKS_AHEAD)?;
        }
        Ok(feed)
    }

    fn samples(samples: Vec<f32>, rate: u32, span: Span, serial: bool) -> Result<Self> {
        check_samples(&samples)?;
        let mut resampler = Resampler::new(rate)?;
        let (total, step, mut position) = (samples.len(), rate as usize, 0);
        let seconds = total as f64 / f64::from(rate);
        span.check_reached(seconds)?;
        let chunks = (0..total).step_by(step).filter_map(move |first| {
            let mut resampled = Vec::new();
            resampler.push(&samples[first..total.min(first + step)], &mut resampled);
            if first + step >= total {
                resampler.finish(&mut resampled);
            }
            let start = position;
            position += resampled.len() as u64;
            span.cut(Chunk { start, channels: vec![resampled] }).map(Piece::Chunk)
        });
        let pieces = [Piece::Expected(seconds.min(span.end))].into_iter().chain(chunks).chain([Piece::End(Ok(()))]);
        Ok(Self { here: Some(Box::new(pieces)), ahead: None, is_pipe: false, was_cut: Arc::default(), serial })
    }

    /// What to wait on before [`Self::take`], if the input can keep its caller waiting.
    pub fn pipe(&self) -> Option<&Receiver<Piece>> {
        self.ahead.as_ref().filter(|_| self.is_pipe)
    }

    /// Whether [`Self::take`] can keep its caller waiting, with nothing to wait on first.
    pub fn is_serial_pipe(&self) -> bool {
        self.is_pipe && self.serial
    }

    /// Whether a stop has ended the pipe early. The decoder takes that for a fault in the media.
    pub fn was_cut(&self) -> bool {
        self.was_cut.load(SeqCst)
    }

    /// The next `seconds` of a file, counted over all channels, or as much of them as a pipe has now.
    pub fn take(&mut self, seconds: usize) -> Result<Vec<Piece>> {
        let deadline = Instant::now() + GATHERING;
        let mut wanted = if self.is_pipe && self.serial { 1 } else { seconds * SAMPLE_RATE as usize };
        let mut pieces = Vec::new();
        while wanted > 0 {
            let piece = match (&mut self.here, &self.ahead) {
                (Some(pieces), _) => pieces.next(),
                (None, Some(ahead)) if self.is_pipe => match ahead.recv_deadline(deadline) {
                    Err(RecvTimeoutError::Timeout) => return Ok(pieces),
                    received => received.ok(),
                },
                (None, ahead) => ahead.as_ref().and_then(|ahead| ahead.recv().ok()),
            };
            pieces.push(piece.ok_or_else(|| anyhow!("decoding stopped before the end"))?);
            match pieces.last() {
                Some(Piece::Chunk(chunk)) => wanted = wanted.saturating_sub(chunk.channels.iter().map(Vec::len).sum()),
                Some(Piece::End(_)) => return Ok(pieces),
                _ => {}
            }
        }
        self.run_ahead(pieces.len())?;
        Ok(pieces)
    }

    /// The thread is not joined, for it may be stuck in a pipe's read. It ends when it finds nobody listening.
    fn run_ahead(&mut self, depth: usize) -> Result<()> {
        if let Some(mut pieces) = self.here.take_if(|_| !self.serial) {
            let (sender, receiver) = bounded(depth);
            let decode = move || pieces.all(|piece| sender.send(piece).is_ok());
            thread::Builder::new().name("decoder".into()).spawn(decode).context("cannot start a thread")?;
            self.ahead = Some(receiver);
        }
        Ok(())
    }
}

struct Decoder {
    unopened: Option<(Media, DecodeOptions)>,
    pool: Option<Arc<Pool>>,
    stream: Option<AudioStream>,
    ready: VecDeque<Piece>,
}

impl Decoder {
    fn step(&mut self) -> Result<()> {
        if let Some((media, options)) = self.unopened.take() {
            let stream = self.stream.insert(AudioStream::open(media, &options)?.on_threads(self.pool.take()));
            self.ready.extend(stream.expected_seconds().map(Piece::Expected));
        } else if let Some(mut stream) = self.stream.take() {
            let chunk = stream.next_chunk();
            self.ready.extend(stream.take_notices().into_iter().map(Piece::Notice));
            let chunk = chunk?;
            self.stream = chunk.is_some().then_some(stream);
            self.ready.push_back(chunk.map_or(Piece::End(Ok(())), Piece::Chunk));
        }
        Ok(())
    }
}

impl Iterator for Decoder {
    type Item = Piece;

    fn next(&mut self) -> Option<Piece> {
        while self.ready.is_empty() && (self.unopened.is_some() || self.stream.is_some()) {
            if let Err(cause) = guarded(|| self.step()) {
                self.ready.push_back(Piece::End(Err(cause)));
            }
        }
        self.ready.pop_front()
    }
}
