//! Reads the form of a request within the limits.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use axum::body::{Body, HttpBody};
use axum::extract::multipart::{Field, MultipartError};
use axum::extract::{FromRequest, Multipart, Request};
use axum::http::StatusCode;
use futures_util::StreamExt;
use sensevox::output::Format;
use tokio::fs::File;
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, timeout_at};

use super::Limits;
use super::error::ApiError;
use super::formats::{Reply, ResponseFormat};
use super::options::{FOR_CLIENTS, MAX_TEXT_BYTES, RequestOptions, setting_named};
use super::speakers::{KnownSpeakers, MAX_REFERENCE_BYTES, NAMES, REFERENCES};
use super::upload::Upload;

/// A larger upload goes to a temporary file, so that a full queue fits in memory.
const MAX_IN_MEMORY: usize = 2 << 20;
/// The parser holds all it gets until a boundary or a field's head is complete, which in a damaged form is never.
const MAX_UNPARSED: usize = 2 << 20;
/// An upload that trickles in would otherwise keep its place in the queue for ever.
const IDLE_TIMES_PER_UPLOAD: u32 = 20;
/// In characters. Some formats repeat the name on every line.
const MAX_FILE_NAME: usize = 255;

pub struct Form {
    pub upload: Upload,
    /// The file's name. It is only ever text in the answer, and never a path.
    pub name: String,
    pub options: RequestOptions,
    pub known_speakers: KnownSpeakers,
    pub reply: Reply,
    /// Those of the dialect's own fields that were given.
    pub foreign: BTreeMap<&'static str, String>,
}

/// What sets another server's form apart from OpenAI's.
pub struct Dialect {
    pub file_field: &'static str,
    /// The fields that its adapter reads itself.
    pub fields: &'static [&'static str],
}

pub const OPENAI: Dialect = Dialect { file_field: "file", fields: &[] };

struct Reader {
    limits: Limits,
    deadline: Instant,
    text_bytes: usize,
    /// The bytes that have come since the parser last gave something.
    unparsed: Arc<AtomicUsize>,
}

impl Form {
    pub async fn read(
        request: Request,
        limits: Limits,
        &Dialect { file_field, fields: own_fields }: &Dialect,
    ) -> Result<Self, ApiError> {
        if request.body().size_hint().lower() > limits.upload_bytes() as u64 {
            return Err(too_large(&limits));
        }
        let deadline = Instant::now() + limits.idle() * IDLE_TIMES_PER_UPLOAD;
        let mut reader = Reader { limits, deadline, text_bytes: 0, unparsed: Arc::default() };
        let not_a_form = |_| {
            ApiError::invalid(file_field, format!("send the audio as the field `{file_field}` of multipart/form-data"))
        };
        let mut fields =
            Multipart::from_request(request.map(|body| reader.watch(body)), &()).await.map_err(not_a_form)?;
        let (mut upload, mut options, mut reply) = (None, RequestOptions::default(), Reply::default());
        let (mut known_speakers, mut foreign) = (KnownSpeakers::default(), BTreeMap::new());
        while let Some(mut field) = reader.wait(fields.next_field()).await? {
            let name = field.name().and_then(|name| name.split('[').next()).unwrap_or_default().to_owned();
            if let Some(&own) = own_fields.iter().find(|own| **own == name) {
                foreign.insert(own, reader.text(&mut field, own).await?);
                continue;
            }
            match name.as_str() {
                name if name == file_field && upload.is_some() => {
                    return Err(ApiError::invalid(file_field, "send one file in each request"));
                }
                name if name == file_field => upload = Some((file_name(&field), reader.upload(&mut field).await?)),
                NAMES => known_speakers.names.push(reader.text(&mut field, NAMES).await?),
                REFERENCES => {
                    let problem = format!("a speaker's reference is larger than {} MiB", MAX_REFERENCE_BYTES >> 20);
                    let url = reader.bytes(&mut field, MAX_REFERENCE_BYTES).await?;
                    known_speakers.add_reference(&url.ok_or_else(|| field_too_large(REFERENCES, problem))?)?;
                }
                "response_format" => reply.format = format(&reader.text(&mut field, "response_format").await?)?,
                "stream" => reply.stream = switch("stream", &reader.text(&mut field, "stream").await?)?,
                "include" => reply.include.add(&reader.text(&mut field, "include").await?),
                "timestamp_granularities" => {
                    add_granularities(&mut reply, &reader.text(&mut field, "timestamp_granularities").await?)?;
                }
                "model" => {
                    reply.lists_languages = reader.text(&mut field, "model").await?.starts_with("gpt-transcribe")
                }
                other => match setting_named(other, &FOR_CLIENTS) {
                    Some(setting) => options.add(setting, &reader.text(&mut field, setting.name).await?),
                    // `temperature` and its like mean nothing to these models.
                    None => while reader.wait(field.chunk()).await?.is_some() {},
                },
            }
        }
        let (name, upload) =
            upload.ok_or_else(|| ApiError::invalid(file_field, format!("the form has no field `{file_field}`")))?;
        known_speakers.check()?;
        if reply.stream && reply.format == ResponseFormat::File(Format::Docx) {
            return Err(ApiError::invalid("stream", "docx is not text, so it cannot end a stream; leave out `stream`"));
        }
        Ok(Self { upload, name, options, known_speakers, reply, foreign })
    }
}

impl Reader {
    /// Ends the body early once too much of it is unparsed. The parser then finds the form incomplete.
    fn watch(&self, body: Body) -> Body {
        let unparsed = self.unparsed.clone();
        Body::from_stream(body.into_data_stream().take_while(move |chunk| {
            let length = chunk.as_ref().map_or(0, |chunk| chunk.len());
            std::future::ready(unparsed.fetch_add(length, Relaxed) < MAX_UNPARSED)
        }))
    }

    async fn wait<T>(&self, reading: impl Future<Output = Result<T, MultipartError>>) -> Result<T, ApiError> {
        self.unparsed.store(0, Relaxed);
        match timeout_at(self.deadline.min(Instant::now() + self.limits.idle()), reading).await {
            Ok(Ok(read)) => Ok(read),
            Ok(Err(error)) if error.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(too_large(&self.limits)),
            Ok(Err(error)) => {
                let message = format!("the form is damaged: {}", error.body_text());
                Err(ApiError::new(StatusCode::BAD_REQUEST, "invalid_form", message))
            }
            Err(_) => Err(ApiError::new(StatusCode::REQUEST_TIMEOUT, "upload_timeout", "the upload came too slowly")),
        }
    }

    async fn upload(&self, field: &mut Field<'_>) -> Result<Upload, ApiError> {
        let mut head = Vec::new();
        while head.len() <= MAX_IN_MEMORY {
            match self.wait(field.chunk()).await? {
                Some(chunk) => head.extend_from_slice(&chunk),
                None => return Ok(Upload::Memory(head)),
            }
        }
        // Only the kind, since the whole error would name a folder of the server's.
        let unstored = |error: io::Error| ApiError::internal(format!("cannot store the upload: {}", error.kind()));
        let mut file = File::from_std(tempfile::tempfile().map_err(unstored)?);
        file.write_all(&std::mem::take(&mut head)).await.map_err(unstored)?;
        while let Some(chunk) = self.wait(field.chunk()).await? {
            file.write_all(&chunk).await.map_err(unstored)?;
        }
        file.flush().await.map_err(unstored)?;
        Ok(Upload::Disk(file.into_std().await))
    }

    /// `None` as soon as the field holds more than `max` bytes.
    async fn bytes(&self, field: &mut Field<'_>, max: usize) -> Result<Option<Vec<u8>>, ApiError> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.wait(field.chunk()).await? {
            if bytes.len() + chunk.len() > max {
                return Ok(None);
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(Some(bytes))
    }

    async fn text(&mut self, field: &mut Field<'_>, name: &'static str) -> Result<String, ApiError> {
        let bytes = self.bytes(field, MAX_TEXT_BYTES - self.text_bytes).await?.ok_or_else(|| {
            field_too_large(name, format!("the form's text fields hold more than {} KiB", MAX_TEXT_BYTES >> 10))
        })?;
        self.text_bytes += bytes.len();
        let text = str::from_utf8(&bytes).map_err(|_| ApiError::invalid(name, format!("`{name}` is not UTF-8")))?;
        Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
    }
}

pub fn too_large(limits: &Limits) -> ApiError {
    let message = format!("the upload is larger than {} MiB; compress it, or send it in parts", limits.max_upload_mb);
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "upload_too_large", message).about("file")
}

fn field_too_large(name: &'static str, message: String) -> ApiError {
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "field_too_large", message).about(name)
}

/// Without its folders, which some clients send.
fn file_name(field: &Field<'_>) -> String {
    let name = field.file_name().and_then(|path| path.rsplit(['/', '\\']).next()).unwrap_or_default();
    name.chars().take(MAX_FILE_NAME).collect()
}

fn format(name: &str) -> Result<ResponseFormat, ApiError> {
    let choices = "json, text, srt, vtt, verbose_json, diarized_json, sensevox_json, txt, md, html, docx, ass, lrc, \
                   csv, tsv, jsonl, segments or rttm";
    Ok(match name.to_ascii_lowercase().as_str() {
        "json" | "" => ResponseFormat::Json,
        "text" => ResponseFormat::Text,
        "verbose_json" => ResponseFormat::VerboseJson,
        "diarized_json" => ResponseFormat::DiarizedJson,
        "sensevox_json" => ResponseFormat::File(Format::Json),
        _ => ResponseFormat::File(name.parse().map_err(|_| ApiError::not_among("response_format", name, choices))?),
    })
}

pub(super) fn switch(name: &'static str, value: &str) -> Result<bool, ApiError> {
    match value.to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "y" | "on" => Ok(true),
        "false" | "0" | "no" | "n" | "off" | "" => Ok(false),
        _ => Err(ApiError::not_among(name, value, "true or false")),
    }
}

fn add_granularities(reply: &mut Reply, list: &str) -> Result<(), ApiError> {
    for name in list.split_terminator(',').map(str::trim) {
        match name {
            "word" => reply.word_times = true,
            "segment" => reply.segment_times = true,
            _ => return Err(ApiError::not_among("timestamp_granularities", name, "word or segment")),
        }
    }
    Ok(())
}
