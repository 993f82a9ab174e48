//! The audio from an `audio-start` to its `audio-stop`. It is transcribed as it comes, within an upload's limits.

use axum::http::StatusCode;
use sensevox::{Live, Transcriber, Transcript, Update};
use tokio::sync::OwnedSemaphorePermit;

use super::pcm::PcmFormat;
use crate::serve::Server;
use crate::serve::error::ApiError;
use crate::serve::form::too_large;
use crate::serve::options::as_field;
use crate::serve::options::client_warnings;

pub struct Utterance<'a> {
    server: &'a Server,
    transcriber: Transcriber,
    live: Live,
    format: PcmFormat,
    /// The start of a frame that a chunk ended in.
    unread: Vec<u8>,
    bytes: u64,
    seconds: f64,
    pub transcript: Transcript,
    _queued: OwnedSemaphorePermit,
}

impl<'a> Utterance<'a> {
    pub fn new(server: &'a Server, transcriber: Transcriber, format: PcmFormat) -> Result<Self, ApiError> {
        let mut transcript = Transcript::default();
        transcript.warnings = client_warnings(server, transcriber.warnings());
        Ok(Self {
            _queued: server.enqueue()?,
            server,
            live: transcriber.live(format.rate)?,
            transcriber,
            format,
            unread: Vec::new(),
            bytes: 0,
            seconds: 0.0,
            transcript,
        })
    }

    /// Gets ready for a chunk, or refuses it before it is read. Each chunk states its own format.
    pub fn admit(&mut self, format: PcmFormat, bytes: u64) -> Result<(), ApiError> {
        let limits = &self.server.limits;
        (self.bytes, self.seconds) = (self.bytes.saturating_add(bytes), self.seconds + format.seconds(bytes));
        if self.bytes > limits.upload_bytes() as u64 {
            return Err(too_large(limits));
        }
        // The sum of many chunks' lengths is not exact.
        if self.seconds > f64::from(limits.max_audio_seconds) + 1e-6 {
            let message = format!("the audio is longer than {} s; send it in parts", limits.max_audio_seconds);
            return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "audio_too_long", message));
        }
        if format != self.format {
            self.flush()?;
            (self.live, self.format) = (self.transcriber.live(format.rate)?, format);
        }
        Ok(())
    }

    /// Says whether the text grew.
    pub fn push(&mut self, bytes: &[u8]) -> Result<bool, ApiError> {
        self.server.metrics.audio_seconds.inc_by(self.format.seconds(bytes.len() as u64));
        self.unread.extend_from_slice(bytes);
        let before = self.transcript.segments.len();
        self.live.push(&self.format.take_mono(&mut self.unread), |update| keep(&mut self.transcript, update))?;
        Ok(self.transcript.segments.len() > before)
    }

    pub fn finish(mut self) -> Result<Transcript, ApiError> {
        self.flush()?;
        Ok(self.transcript)
    }

    fn flush(&mut self) -> Result<(), ApiError> {
        self.unread.clear();
        Ok(self.live.commit(|update| keep(&mut self.transcript, update))?)
    }
}

fn keep(transcript: &mut Transcript, update: Update) {
    match update {
        Update::Segment(segment) if !segment.text.is_empty() => transcript.segments.push(segment),
        Update::Warning(warning) => transcript.warnings.push(warning.worded(as_field)),
        _ => {}
    }
}
