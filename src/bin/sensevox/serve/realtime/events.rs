//! Tells a live client what is heard: the library's updates become the events of its turns.

use sensevox::{Segment, Update};
use serde_json::json;

use super::Client;
use super::settings::Settings;
use super::turn::Turn;
use crate::serve::Server;
use crate::serve::formats::millis;
use crate::serve::options::as_field;

pub struct Events<'a> {
    server: &'a Server,
    pub settings: Settings,
    /// Where the present `Live` began, in seconds of the session.
    pub origin: f64,
    pub turn: Turn,
    previous_item: Option<String>,
    pub completions: u64,
    pub speech: Option<OpenSpeech>,
}

/// A segment that has not ended. The times are seconds of the session.
pub struct OpenSpeech {
    pub start: f64,
    pub last_read: f64,
    /// How long that took.
    pub cost: f64,
}

impl<'a> Events<'a> {
    pub fn new(server: &'a Server, settings: Settings) -> Self {
        Self { server, settings, origin: 0.0, turn: Turn::first(), previous_item: None, completions: 0, speech: None }
    }

    pub fn emit(&mut self, update: Update, client: &mut Client) {
        let (server_vad, item) = (self.settings.server_vad, self.turn.id());
        match update {
            Update::SpeechStarted(start) => {
                let start = self.origin + start;
                self.speech = Some(OpenSpeech { start, last_read: start, cost: 0.0 });
                if server_vad {
                    self.turn.start = start;
                    let kind = "input_audio_buffer.speech_started";
                    client.send(json!({"type": kind, "item_id": item, "audio_start_ms": millis(start)}));
                }
            }
            Update::SpeechStopped(end) if server_vad => {
                let kind = "input_audio_buffer.speech_stopped";
                client.send(json!({"type": kind, "item_id": item, "audio_end_ms": millis(self.origin + end)}));
                self.commit(client);
            }
            Update::Segment(segment) => {
                let segment = self.on_session_clock(segment);
                let end = segment.end;
                self.speech = None;
                self.turn.add(segment).into_iter().for_each(|event| client.send(event));
                if server_vad {
                    self.complete(end, client);
                } else if end - self.turn.start >= self.server.limits.max_audio_seconds.into() {
                    // Or a client that never commits would gather text for ever.
                    self.commit_and_complete(end, client);
                }
            }
            Update::Warning(warning) => {
                let mut warning = warning.worded(as_field);
                warning.start.iter_mut().chain(&mut warning.end).for_each(|time| *time += self.origin);
                self.turn.warn(warning);
            }
            _ => {}
        }
    }

    pub fn commit_and_complete(&mut self, end: f64, client: &mut Client) {
        self.commit(client);
        self.complete(end, client);
    }

    fn commit(&mut self, client: &mut Client) {
        let id = self.turn.id();
        let previous = self.previous_item.replace(id.clone());
        client.send(json!({"type": "input_audio_buffer.committed", "item_id": id, "previous_item_id": previous}));
        let content = json!([{"type": "input_audio"}]);
        let item = json!({"id": id, "object": "realtime.item", "type": "message", "role": "user", "content": content});
        client.send(json!({"type": "conversation.item.created", "previous_item_id": previous, "item": item}));
    }

    fn complete(&mut self, end: f64, client: &mut Client) {
        client.send(self.turn.completed(end, &self.settings));
        self.turn = self.turn.next(end);
        self.completions += 1;
    }

    pub fn on_session_clock(&self, mut segment: Segment) -> Segment {
        let words = segment.words.iter_mut().flat_map(|word| [&mut word.start, &mut word.end]);
        words.chain([&mut segment.start, &mut segment.end]).for_each(|time| *time += self.origin);
        segment
    }
}
