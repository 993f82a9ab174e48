//! Answers a live client's events, and feeds its audio to the library.

use std::time::Instant;

use sensevox::{Live, Options};
use serde_json::{Value, json};

use super::Client;
use super::events::Events;
use super::format::AudioFormat;
use super::message::APPEND;
use super::settings::Settings;
use crate::serve::error::ApiError;
use crate::serve::{Server, options, warnings};

/// Partial hypotheses aim to take no more than one part in this many of a session's time.
const PARTIAL_SHARE: f64 = 3.0;
/// OpenAI's limit.
const MAX_EVENT_ID: usize = 512;

pub struct Session<'a> {
    server: &'a Server,
    live: Live,
    /// That of the audio in `live`. It follows the settings when more audio comes, if not before.
    format: AudioFormat,
    /// The first half of a sample that a message ended in.
    odd_byte: Option<u8>,
    /// The samples that `live` has had.
    samples: u64,
    events: Events<'a>,
}

impl<'a> Session<'a> {
    pub fn open(server: &'a Server, client: &mut Client) -> Result<Self, ApiError> {
        let settings = Settings::new(server);
        let live = listen(server, &settings)?;
        client.send(json!({"type": "session.created", "session": settings.describe(server)}));
        Ok(Self {
            server,
            live,
            format: settings.format(),
            odd_byte: None,
            samples: 0,
            events: Events::new(server, settings),
        })
    }

    /// Fails only when the server is at fault. A client's mistake gets an `error` event, and the session goes on.
    pub fn answer(&mut self, event: &Value, client: &mut Client) -> Result<(), ApiError> {
        match self.handle_event(event, client) {
            Err(mistake) if mistake.status.is_client_error() => {
                let mut refusal = mistake.event();
                refusal["error"]["event_id"] = event["event_id"].as_str().filter(|id| id.len() <= MAX_EVENT_ID).into();
                client.send(refusal);
                Ok(())
            }
            outcome => outcome,
        }
    }

    pub fn append(&mut self, bytes: &[u8], client: &mut Client) -> Result<(), ApiError> {
        if self.format != self.events.settings.format() {
            self.configure(self.events.settings.clone(), client)?;
        }
        let AudioFormat { encoding, rate } = self.format;
        let width = self.format.bytes_per_sample();
        // Half a second at a time, so that a long message gives timely events and can be called off.
        let mut steps = bytes.chunks(rate as usize / 2 * width);
        while let Some(step) = steps.next().filter(|_| !client.has_left()) {
            let step = [self.odd_byte.take().as_slice(), step].concat();
            self.odd_byte = step.last().copied().filter(|_| step.len() % width == 1);
            let step = encoding.decode(&step).ok_or_else(|| ApiError::internal("the audio cannot be decoded live"))?;
            self.samples += step.len() as u64;
            self.server.metrics.audio_seconds.inc_by(step.len() as f64 / f64::from(rate));
            self.live.push(&step, |update| self.events.emit(update, client))?;
            self.read_partial(steps.len() > 0 || client.has_sent_more(), client)?;
        }
        Ok(())
    }

    /// Ends the turn, if it has anything to tell.
    pub fn finish(&mut self, client: &mut Client) -> Result<(), ApiError> {
        self.flush(client)?;
        if self.events.turn.has_news() {
            self.events.commit_and_complete(self.now(), client);
        }
        Ok(())
    }

    fn handle_event(&mut self, event: &Value, client: &mut Client) -> Result<(), ApiError> {
        let Some(kind) = event["type"].as_str() else {
            return Err(ApiError::invalid("type", "a message must be a JSON object with a `type`"));
        };
        match kind {
            APPEND => {
                return Err(ApiError::invalid("audio", "`audio` must be audio of the session's format, in base64"));
            }
            "input_audio_buffer.commit" => {
                let completions = self.events.completions;
                self.flush(client)?;
                if self.events.completions == completions {
                    self.events.commit_and_complete(self.now(), client);
                }
            }
            "input_audio_buffer.clear" => {
                self.live.clear();
                (self.odd_byte, self.events.speech) = (None, None);
                self.events.turn = self.events.turn.next(self.now());
                client.send(json!({"type": "input_audio_buffer.cleared"}));
            }
            "session.update" | "transcription_session.update" => {
                let outcome = self
                    .events
                    .settings
                    .updated(event, self.server)
                    .and_then(|settings| self.configure(settings, client));
                // Clients do not wait for the answer, so their audio comes in the new format even after a refusal.
                self.events.settings.take_format(event);
                outcome?;
                let session = self.events.settings.describe(self.server);
                let mut answer = json!({"type": format!("{kind}d"), "session": session});
                warnings::add_to_object(&mut answer, &options::client_warnings(self.server, self.live.warnings()));
                client.send(answer);
            }
            // Voice clients send these out of habit, and SenseVoice's server lets them.
            _ if kind.starts_with("response.") || kind.starts_with("conversation.") => {}
            _ => return Err(ApiError::invalid("type", format!("there is no event {kind:?}"))),
        }
        Ok(())
    }

    /// Only a change in how the audio is cut ends the speech that is open.
    fn configure(&mut self, settings: Settings, client: &mut Client) -> Result<(), ApiError> {
        let cutting = |settings: &Settings| (settings.server_vad, settings.silence_ms);
        if settings.format() != self.format || cutting(&settings) != cutting(&self.events.settings) {
            let live = listen(self.server, &settings)?;
            if settings.server_vad {
                self.finish(client)?
            } else {
                self.flush(client)?
            }
            self.events.origin = self.now();
            (self.live, self.format, self.samples) = (live, settings.format(), 0);
        } else if settings.options != self.events.settings.options {
            let options = session_options(self.server, &settings)?;
            self.live.set_options(&options)?;
        }
        self.events.settings = settings;
        Ok(())
    }

    fn flush(&mut self, client: &mut Client) -> Result<(), ApiError> {
        self.odd_byte = None;
        Ok(self.live.commit(|update| self.events.emit(update, client))?)
    }

    /// Each hypothesis starts over from the start of the speech. When they are slow, or audio waits, the speech doubles
    /// between them, and they cost no more in all than two final hypotheses.
    fn read_partial(&mut self, is_behind: bool, client: &mut Client) -> Result<(), ApiError> {
        let (now, shortest) = (self.now(), self.server.partial_seconds);
        let Some(speech) = self.events.speech.as_mut().filter(|_| shortest > 0.0) else { return Ok(()) };
        let doubling = speech.last_read - speech.start;
        let interval = if is_behind { doubling } else { doubling.min(PARTIAL_SHARE * speech.cost) };
        if now - speech.last_read < interval.max(shortest) {
            return Ok(());
        }
        let started = Instant::now();
        let hypothesis = self.live.partial()?;
        (speech.last_read, speech.cost) = (now, started.elapsed().as_secs_f64());
        let hypothesis = hypothesis.map(|hypothesis| self.events.on_session_clock(hypothesis));
        if let Some(event) = hypothesis.and_then(|hypothesis| self.events.turn.revise(&hypothesis)) {
            client.send(event);
        }
        Ok(())
    }

    fn now(&self) -> f64 {
        self.events.origin + self.samples as f64 / f64::from(self.format.rate)
    }
}

fn session_options(server: &Server, settings: &Settings) -> Result<Options, ApiError> {
    let mut options = settings.options.merged(server)?.options;
    (options.detect_speech, options.silence_ms) = (settings.server_vad, settings.silence_ms);
    Ok(options)
}

fn listen(server: &Server, settings: &Settings) -> Result<Live, ApiError> {
    options::transcriber(server, &session_options(server, settings)?)?
        .live(settings.format().rate)
        .map_err(|cause| ApiError::invalid("rate", cause))
}
