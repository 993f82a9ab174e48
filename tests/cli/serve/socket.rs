//! A client of the realtime API.

use std::net::TcpStream;

use base64::Engine;
use serde_json::{Value, json};
use tungstenite::{ClientRequestBuilder, Error, HandshakeError, Message, WebSocket};

use super::{Pairs, Server};
use crate::wav;

pub struct Socket(pub WebSocket<TcpStream>);

/// The last part of an event's type, such as `completed`.
pub fn kind(event: &Value) -> &str {
    event["type"].as_str().unwrap().rsplit('.').next().unwrap()
}

impl Socket {
    #[track_caller]
    pub fn open(server: &Server) -> Self {
        Self::open_with(server, &[]).unwrap()
    }

    /// Gives the status if the server refuses.
    pub fn open_with(server: &Server, headers: Pairs) -> Result<Self, u16> {
        let url = format!("ws://{}/v1/realtime?intent=transcription", server.address);
        let request = ClientRequestBuilder::new(url.parse().unwrap());
        let request = headers.iter().fold(request, |request, (name, value)| request.with_header(*name, *value));
        let mut socket = match tungstenite::client(request, server.connect()) {
            Ok((socket, _)) => Self(socket),
            Err(HandshakeError::Failure(Error::Http(response))) => return Err(response.status().as_u16()),
            Err(error) => panic!("{error}"),
        };
        assert_eq!(socket.event()["type"], "session.created");
        Ok(socket)
    }

    pub fn send(&mut self, event: Value) {
        self.0.send(Message::text(event.to_string())).unwrap();
    }

    #[track_caller]
    pub fn update(&mut self, session: Value) {
        self.send(json!({"type": "session.update", "session": session}));
        let answer = self.event();
        assert_eq!(answer["type"], "session.updated", "{answer}");
    }

    /// In messages of an odd length, which end in mid-sample.
    pub fn append(&mut self, samples: &[i16]) {
        for bytes in wav::raw(samples).chunks(6401) {
            let audio = base64::prelude::BASE64_STANDARD.encode(bytes);
            self.send(json!({"type": "input_audio_buffer.append", "audio": audio}));
        }
    }

    /// Gives the transcript that answers it.
    #[track_caller]
    pub fn commit(&mut self) -> String {
        self.send(json!({"type": "input_audio_buffer.commit"}));
        self.transcript()
    }

    #[track_caller]
    pub fn transcript(&mut self) -> String {
        self.until("completed").pop().unwrap()["transcript"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn event(&mut self) -> Value {
        serde_json::from_str(self.0.read().unwrap().to_text().unwrap()).unwrap()
    }

    /// The events up to the next of this kind, and that one.
    #[track_caller]
    pub fn until(&mut self, wanted: &str) -> Vec<Value> {
        let mut events = Vec::new();
        while events.last().is_none_or(|event| kind(event) != wanted) {
            let event = self.event();
            assert!(kind(&event) != "error" || wanted == "error", "{event}");
            events.push(event);
        }
        events
    }

    /// The reason with which the server closes.
    #[track_caller]
    pub fn farewell(mut self) -> String {
        let Message::Close(Some(frame)) = self.0.read().unwrap() else { panic!("the server did not close") };
        frame.reason.to_string()
    }
}
