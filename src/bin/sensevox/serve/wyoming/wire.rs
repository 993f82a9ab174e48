//! Wyoming's framing: a line of JSON, then as many bytes of further JSON and of payload as that line says.

use std::io;

use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use crate::serve::error::ApiError;
use crate::serve::options::MAX_TEXT_BYTES;

/// An event without its payload, which is read piece by piece.
#[derive(Deserialize)]
pub struct Event {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub data: Value,
    data_length: Option<u64>,
    pub payload_length: Option<u64>,
}

/// `None` when the client has left.
pub async fn read(reader: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<Event>, ApiError> {
    let (mut line, max) = (Vec::new(), MAX_TEXT_BYTES as u64);
    match (&mut *reader).take(max + 1).read_until(b'\n', &mut line).await {
        Ok(length) if length > MAX_TEXT_BYTES => return Err(too_large()),
        Ok(_) if line.ends_with(b"\n") => {}
        _ => return Ok(None),
    }
    let mut event: Event = serde_json::from_slice(&line).map_err(not_an_event)?;
    match event.data_length.unwrap_or(0) {
        0 => {}
        length if length > max => return Err(too_large()),
        length => {
            let Ok(bytes) = read_bytes(reader, length as usize).await else { return Ok(None) };
            let mut data = event.data.as_object().cloned().unwrap_or_default();
            data.extend(serde_json::from_slice::<Map<_, _>>(&bytes).map_err(not_an_event)?);
            event.data = data.into();
        }
    }
    Ok(Some(event))
}

pub async fn read_bytes(reader: &mut (impl AsyncBufRead + Unpin), length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    reader.read_exact(&mut bytes).await?;
    Ok(bytes)
}

/// The data follow the line, because clients limit a line's length.
pub fn encode(kind: &str, data: &Value) -> String {
    let data = data.to_string();
    format!("{}\n{data}", json!({"type": kind, "data_length": data.len()}))
}

pub fn encode_error(error: &ApiError) -> String {
    encode("error", &json!({"text": error.message, "code": error.code}))
}

fn not_an_event(cause: serde_json::Error) -> ApiError {
    ApiError::new(StatusCode::BAD_REQUEST, "invalid_event", format!("this port takes Wyoming's events: {cause}"))
}

fn too_large() -> ApiError {
    let message = format!("an event holds more than {} KiB of JSON", MAX_TEXT_BYTES >> 10);
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "event_too_large", message)
}
