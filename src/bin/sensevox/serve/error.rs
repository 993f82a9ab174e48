//! Refusals and failures, in the shape of OpenAI's errors.

use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use sensevox::ErrorKind;
use sensevox::settings::Setting;
use serde_json::{Value, json};

use super::options::as_field;

/// In characters. A message may quote what the client sent, and may wait long in a session's queue.
const MAX_MESSAGE: usize = 4096;

#[derive(Clone, Debug)]
pub struct ApiError {
    pub status: StatusCode,
    pub message: String,
    pub code: &'static str,
    param: Option<&'static str>,
}

impl ApiError {
    pub fn new(status: StatusCode, code: &'static str, message: impl Display) -> Self {
        let mut message = message.to_string();
        if let Some((end, _)) = message.char_indices().nth(MAX_MESSAGE) {
            message = format!("{}…", &message[..end]);
        }
        Self { status, message, code, param: None }
    }

    pub fn invalid(param: &'static str, message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_value", message).about(param)
    }

    pub fn not_among(param: &'static str, value: &str, choices: &str) -> Self {
        Self::invalid(param, format!("`{param}` must be {choices}, not {value:?}"))
    }

    pub fn busy(code: &'static str, message: impl Display) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, code, message)
    }

    pub fn internal(cause: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal_error", cause)
    }

    pub fn about(self, param: &'static str) -> Self {
        Self { param: Some(param), ..self }
    }

    /// For a stream or a WebSocket, where it is too late for a status.
    pub fn event(&self) -> Value {
        json!({"type": "error", "error": self.details()})
    }

    fn details(&self) -> Value {
        let kind = match self.status {
            StatusCode::TOO_MANY_REQUESTS => "rate_limit_error",
            status if status.is_server_error() => "server_error",
            _ => "invalid_request_error",
        };
        json!({"message": self.message, "type": kind, "param": self.param, "code": self.code})
    }
}

impl From<sensevox::Error> for ApiError {
    fn from(error: sensevox::Error) -> Self {
        let message = error.message().worded(as_field);
        let param = error.setting().and_then(Setting::of_field).map(|setting| setting.name);
        match error.kind() {
            ErrorKind::Usage => Self { param, ..Self::new(StatusCode::BAD_REQUEST, "invalid_value", message) },
            ErrorKind::Input => Self::new(StatusCode::BAD_REQUEST, "invalid_audio", message).about("file"),
            ErrorKind::Limit => Self::new(StatusCode::PAYLOAD_TOO_LARGE, "audio_too_long", message).about("file"),
            _ => Self::internal(message),
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(json!({"error": self.details()}))).into_response();
        let headers = response.headers_mut();
        match self.status {
            StatusCode::UNAUTHORIZED => headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
            StatusCode::TOO_MANY_REQUESTS => headers.insert(header::RETRY_AFTER, HeaderValue::from(1)),
            _ => None,
        };
        // For the log.
        response.extensions_mut().insert(self);
        response
    }
}
