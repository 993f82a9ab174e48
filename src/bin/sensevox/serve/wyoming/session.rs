//! Answers one Wyoming client's events, on a thread of its own.

use std::time::Duration;

use axum::http::StatusCode;
use sensevox::settings::Group;
use sensevox::{Transcriber, hub, language_code};
use serde_json::{Value, json};
use tokio::io::BufReader;
use tokio::net::tcp::OwnedReadHalf;
use tokio::runtime::Handle;
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep, sleep_until};

use super::pcm::PcmFormat;
use super::utterance::Utterance;
use super::wire::{self, Event};
use crate::log::printable;
use crate::serve::Server;
use crate::serve::error::ApiError;
use crate::serve::options::{self, RequestOptions};

/// A payload is read this many bytes at a time, so that its size costs no memory.
const PIECE: u64 = 32 << 10;
/// How long a request may go on once the server is stopping. Spoken commands are shorter.
const GRACE: Duration = Duration::from_secs(10);
/// Home Assistant offers a service only for the tags that it lists, and calls these languages so.
const OTHER_TAGS: [&str; 4] = ["zh-CN", "zh-TW", "zh-HK", "nb"];

pub type Reader = BufReader<OwnedReadHalf>;

struct Session<'a> {
    server: &'a Server,
    reader: &'a mut Reader,
    outbox: Sender<String>,
    /// What `transcribe` asked for. It holds for one utterance.
    requested: Option<Transcriber>,
    utterance: Option<Utterance<'a>>,
    /// When the grace ends, once it has begun.
    deadline: Option<Instant>,
}

/// An error ends the session, because Home Assistant waits for a transcript for as long as the connection is open.
pub fn run(server: &Server, reader: &mut Reader, outbox: Sender<String>) {
    let mut session = Session { server, reader, outbox, requested: None, utterance: None, deadline: None };
    if let Err(error) = session.answer_all() {
        session.utterance = None;
        server.log.warn(format_args!("a Wyoming request failed: {}", printable(&error.message)));
        session.outbox.blocking_send(wire::encode_error(&error)).ok();
    }
}

impl<'a> Session<'a> {
    fn answer_all(&mut self) -> Result<(), ApiError> {
        while let Some(event) = self.wait(wire::read)? {
            self.answer(&event)?;
            if !self.read_payload(&event)? {
                break;
            }
        }
        match self.utterance {
            Some(_) if self.server.stopping.is_cancelled() => self.finish()?,
            Some(_) => _ = self.server.metrics.cancelled.inc(),
            None => {}
        }
        Ok(())
    }

    /// `None` when the client has left or is idle between requests, or when the server stops.
    fn wait<T>(
        &mut self,
        read: impl AsyncFnOnce(&mut Reader) -> Result<Option<T>, ApiError>,
    ) -> Result<Option<T>, ApiError> {
        let (server, is_busy) = (self.server, self.utterance.is_some() || self.requested.is_some());
        let stopped = async {
            server.stopping.cancelled().await;
            if is_busy {
                sleep_until(*self.deadline.get_or_insert(Instant::now() + GRACE)).await;
            }
        };
        let stalled = || {
            let message = format!("nothing came for {} s, and no audio-stop", server.limits.idle_seconds);
            ApiError::new(StatusCode::REQUEST_TIMEOUT, "upload_timeout", message)
        };
        Handle::current().block_on(async {
            tokio::select! {
                biased;
                () = stopped => Ok(None),
                () = self.outbox.closed() => Ok(None),
                outcome = read(self.reader) => outcome,
                () = sleep(server.limits.idle()) => if is_busy { Err(stalled()) } else { Ok(None) },
            }
        })
    }

    fn answer(&mut self, Event { kind, data, payload_length, .. }: &Event) -> Result<(), ApiError> {
        match kind.as_str() {
            "describe" => self.send("info", info(self.server)),
            "ping" => self.send("pong", json!({"text": data["text"]})),
            "transcribe" => self.requested = Some(transcriber(self.server, data)?),
            "audio-start" => {
                self.utterance = None;
                self.open(PcmFormat::parse(data)?)?;
            }
            "audio-chunk" => {
                let format = PcmFormat::parse(data)?;
                self.open(format)?.admit(format, payload_length.unwrap_or(0))?;
            }
            "audio-stop" => self.finish()?,
            // The protocol asks servers to drop what they do not know.
            _ => {}
        }
        Ok(())
    }

    /// Says whether all of it came.
    fn read_payload(&mut self, event: &Event) -> Result<bool, ApiError> {
        let mut left = event.payload_length.unwrap_or(0);
        while left > 0 {
            let length = left.min(PIECE);
            let piece = self.wait(async |reader| Ok(wire::read_bytes(reader, length as usize).await.ok()))?;
            let Some(piece) = piece else { return Ok(false) };
            left -= length;
            if let Some(utterance) = self.utterance.as_mut().filter(|_| event.kind == "audio-chunk")
                && utterance.push(&piece)?
            {
                // Each replaces the last, so a client that reads only after sending can do without some.
                let chunk = wire::encode("transcript-chunk", &json!({"text": utterance.transcript.text()}));
                self.outbox.try_send(chunk).ok();
            }
        }
        Ok(true)
    }

    /// Some clients leave out `audio-start`, so a chunk can open an utterance too.
    fn open(&mut self, format: PcmFormat) -> Result<&mut Utterance<'a>, ApiError> {
        let utterance = match self.utterance.take() {
            Some(open) => open,
            None => {
                let transcriber = self.requested.take().unwrap_or_else(|| self.server.transcriber.clone());
                let utterance = Utterance::new(self.server, transcriber, format)?;
                self.send("transcript-start", json!({}));
                utterance
            }
        };
        Ok(self.utterance.insert(utterance))
    }

    fn finish(&mut self) -> Result<(), ApiError> {
        if self.utterance.is_none() {
            self.send("transcript-start", json!({}));
        }
        self.requested = None;
        let transcript = self.utterance.take().map(Utterance::finish).transpose()?.unwrap_or_default();
        // The protocol has no place for them.
        for warning in &transcript.warnings {
            self.server.log.warn(format_args!("a Wyoming request: {}", printable(&warning.message)));
        }
        self.send("transcript-chunk", json!({"text": transcript.text()}));
        self.send("transcript", json!({"text": transcript.text(), "language": transcript.languages().first()}));
        self.send("transcript-stop", json!({}));
        self.server.log.detail("a Wyoming request was answered");
        Ok(())
    }

    fn send(&self, kind: &str, data: Value) {
        self.outbox.blocking_send(wire::encode(kind, &data)).ok();
    }
}

/// For the data of `transcribe`. As over HTTP, the loaded model runs whichever is named.
fn transcriber(server: &Server, data: &Value) -> Result<Transcriber, ApiError> {
    let asked = json!({"language": data["language"], "hotwords": data["transcript_names"], "keywords": data["transcript_terms"]});
    let mut options = RequestOptions::default();
    options.update(&asked, &[Group::Recognition])?;
    options::transcriber(server, &options.merged(server)?.options)
}

fn info(server: &Server) -> Value {
    let family = server.transcriber.family();
    let published = hub::catalogue().iter().find(|entry| entry.family() == Some(family));
    let artifact = |name: &str| {
        json!({
            "name": name,
            "description": name,
            "version": env!("CARGO_PKG_VERSION"),
            "attribution": {"name": family, "url": published.map(hub::Entry::homepage)},
            "installed": true,
        })
    };
    let (mut program, mut model) = (artifact("sensevox"), artifact(family));
    let codes = &server.abilities.languages;
    let tags = OTHER_TAGS.into_iter().filter(|tag| codes.contains(&language_code(tag)));
    model["languages"] = codes.iter().map(String::as_str).chain(tags).collect();
    program["models"] = json!([model]);
    program["supports_transcript_streaming"] = true.into();
    json!({"asr": [program]})
}
