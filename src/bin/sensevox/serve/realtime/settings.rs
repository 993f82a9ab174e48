//! A live session's settings, as `session.update` changes them.
//!
//! OpenAI has had two layouts: fields in `session` itself, which SenseVoice's clients use, and in `session.audio.input`.

use sensevox::language_code;
use sensevox::output::Style;
use sensevox::settings::Group;
use serde_json::{Value, json};

use super::format::AudioFormat;
use crate::serve::Server;
use crate::serve::error::ApiError;
use crate::serve::formats::Include;
use crate::serve::options::RequestOptions;

#[derive(Clone)]
pub struct Settings {
    /// `None` until the client states or implies one.
    format: Option<AudioFormat>,
    /// Whether silence ends a turn. A commit always does.
    pub server_vad: bool,
    pub silence_ms: u32,
    pub options: RequestOptions,
    pub include: Include,
    pub style: Style,
}

impl Settings {
    pub fn new(server: &Server) -> Self {
        let silence_ms = server.settings.options.silence_ms;
        Self {
            format: None,
            server_vad: true,
            silence_ms,
            options: RequestOptions::default(),
            include: Include::default(),
            style: Style::default(),
        }
    }

    /// What the event leaves out stays as it is.
    pub fn updated(&self, event: &Value, server: &Server) -> Result<Self, ApiError> {
        let session = session_of(event);
        if !session.is_object() {
            return Err(ApiError::invalid("session", "`session` must be an object"));
        }
        let field = |flat, nested| field(session, flat, nested);
        let mut settings = self.clone();
        if let Some(format) = stated_format(session) {
            AudioFormat::parse(format)?;
        }
        settings.take_format(event);
        if let Some(detection) = field("turn_detection", "turn_detection") {
            settings.set_turn_detection(detection)?;
        }
        if let Some(transcription) = field("input_audio_transcription", "transcription") {
            settings.options.update(transcription, &[Group::Recognition, Group::Tokens])?;
        }
        if let Some(names) = session.get("include") {
            settings.include = Include::default();
            for name in names
                .as_array()
                .map_or(std::slice::from_ref(names), Vec::as_slice)
                .iter()
                .filter(|name| !name.is_null())
            {
                settings
                    .include
                    .add(name.as_str().ok_or_else(|| ApiError::invalid("include", "`include` must be strings"))?);
            }
        }
        settings.options.update(session, &[Group::Subtitles])?;
        settings.style = settings.options.merged(server)?.style;
        Ok(settings)
    }

    pub fn format(&self) -> AudioFormat {
        self.format.unwrap_or(AudioFormat::SENSEVOICE)
    }

    /// Follows the format that the event states, if it is valid. Without one, a client of OpenAI's current layout
    /// or of its beta event takes OpenAI's default for granted.
    pub fn take_format(&mut self, event: &Value) {
        let session = session_of(event);
        let is_current_layout =
            session["audio"].is_object() || matches!(session["type"].as_str(), Some("transcription" | "realtime"));
        let is_openai = is_current_layout || event["type"] == "transcription_session.update";
        let stated = stated_format(session).and_then(|format| AudioFormat::parse(format).ok());
        self.format = stated.or(self.format).or(is_openai.then_some(AudioFormat::OPENAI));
    }

    pub fn describe(&self, server: &Server) -> Value {
        let detection = self.server_vad.then(|| json!({"type": "server_vad", "silence_duration_ms": self.silence_ms}));
        let languages = Vec::from_iter(self.options.given("languages").iter().map(|text| language_code(text)));
        let hotwords = self.options.given("hotwords");
        json!({
            "object": "realtime.transcription_session",
            "type": "transcription",
            "model": server.transcriber.family(),
            "turn_detection": detection,
            "sample_rate": self.format().rate,
            "audio": {"input": {
                "format": self.format().describe(),
                "turn_detection": detection,
                "transcription": {"model": server.transcriber.family(), "languages": languages, "keywords": hotwords},
            }},
        })
    }

    fn set_turn_detection(&mut self, detection: &Value) -> Result<(), ApiError> {
        self.server_vad = match (detection, detection["type"].as_str()) {
            (Value::Null, _) | (_, Some("none" | "disabled" | "manual")) => false,
            (Value::Object(_), None | Some("server_vad" | "semantic_vad")) => true,
            _ => return Err(ApiError::invalid("turn_detection", "`turn_detection.type` must be server_vad or none")),
        };
        self.silence_ms = number(detection, "silence_duration_ms")?.unwrap_or(self.silence_ms);
        Ok(())
    }
}

/// SenseVoice's server also takes the fields in the event itself.
fn session_of(event: &Value) -> &Value {
    event.get("session").unwrap_or(event)
}

fn field<'a>(session: &'a Value, flat: &str, nested: &str) -> Option<&'a Value> {
    session["audio"]["input"].get(nested).or(session.get(flat))
}

fn stated_format(session: &Value) -> Option<&Value> {
    field(session, "input_audio_format", "format").filter(|format| !format.is_null())
}

fn number(object: &Value, name: &'static str) -> Result<Option<u32>, ApiError> {
    serde_json::from_value(object[name].clone())
        .map_err(|_| ApiError::invalid(name, format!("`{name}` must be a whole number")))
}
