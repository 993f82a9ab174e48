//! A client's message, parsed before it goes to its session's thread.
//!
//! The allocator keeps each thread's peak. Parsed on the sessions' many threads, large messages would add up.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde_json::Value;
use tokio::sync::OwnedSemaphorePermit;
use tokio_tungstenite::tungstenite::{Bytes, Message};

use super::fragments::Admission;

pub const APPEND: &str = "input_audio_buffer.append";

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub struct ClientMessage {
    pub content: Content,
    pub bytes: usize,
    /// Given back to the budget once the message has been answered.
    _share: Option<OwnedSemaphorePermit>,
}

pub enum Content {
    /// From a binary message, or from a valid [`APPEND`] event.
    Audio(Bytes),
    /// Any other text. It is null if the text is not JSON.
    Event(Value),
    /// A ping or a pong.
    KeepAlive,
}

impl ClientMessage {
    pub fn new(message: Message, admission: &Admission) -> Self {
        let bytes = message.len();
        let content = match message {
            Message::Binary(audio) => Content::Audio(audio),
            Message::Text(text) => {
                let event = serde_json::from_str(&text).unwrap_or(Value::Null);
                drop(text);
                audio_of(&event).map_or(Content::Event(event), |audio| Content::Audio(audio.into()))
            }
            // It may come between the fragments of a message that has a share.
            _ => return Self { content: Content::KeepAlive, bytes, _share: None },
        };
        Self { content, bytes, _share: admission.take_share() }
    }
}

fn audio_of(event: &Value) -> Option<Vec<u8>> {
    let text = event["audio"].as_str().filter(|_| event["type"] == APPEND)?;
    // Some encoders break their lines.
    BASE64.decode(text).or_else(|_| BASE64.decode(text.split_ascii_whitespace().collect::<String>())).ok()
}
