//! `POST /v1/convert`: writes a saved transcript in another format, as `sensevox convert` does. The page saves with it.

use std::io::{self, Write};
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use sensevox::output::{Format, Saved};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::task::spawn_blocking;

use super::error::ApiError;
use super::form::{Form, OPENAI};
use super::formats::{Outcome, ResponseFormat};
use super::{Limits, Server};

/// Conversions have places of their own, so that saving never waits for a transcription.
pub const MAX_RUNNING: usize = 2;
const MAX_UPLOAD_MB: usize = 16;
const MAX_OUTPUT: usize = 128 << 20;
const MAX_SEGMENTS: usize = 50_000;
/// In bytes, and also the most words in a segment.
const MAX_TEXT: usize = 8 << 10;
const MAX_NAME: usize = 1 << 10;

/// The parts of our JSON whose size multiplies the work of reading and writing it.
#[derive(Deserialize)]
struct Outline {
    #[serde(rename = "schema")]
    _schema: u32,
    #[serde(default)]
    input: String,
    segments: Vec<SegmentOutline>,
    #[serde(default)]
    turns: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct SegmentOutline {
    text: String,
    speaker: Option<String>,
    words: Vec<IgnoredAny>,
}

struct BoundedOutput(Vec<u8>);

pub fn limits(server: &Server) -> Limits {
    Limits { max_upload_mb: server.limits.max_upload_mb.min(MAX_UPLOAD_MB), ..server.limits }
}

pub async fn create(State(server): State<Arc<Server>>, request: Request) -> Result<Response, ApiError> {
    let queued = server.enqueue()?;
    let mut form = Form::read(request, limits(&server), &OPENAI).await?;
    form.reply.style = form.options.merged(&server)?.style;
    let running = server.converting.clone().acquire_owned().await.map_err(ApiError::internal)?;
    let work = move || {
        let _places = (queued, running);
        convert(form)
    };
    spawn_blocking(work).await.map_err(ApiError::internal)?
}

fn convert(Form { upload, reply, .. }: Form) -> Result<Response, ApiError> {
    let format = match reply.format {
        ResponseFormat::File(format) => format,
        ResponseFormat::Json => Format::Json,
        ResponseFormat::Text => Format::Txt,
        _ => return Err(ApiError::invalid("response_format", "only a transcription can be given in this format")),
    };
    let json = upload.into_bytes().map_err(ApiError::internal)?;
    check_outline(&json)?;
    let saved = Saved::read_all(&json[..]).map_err(|cause| ApiError::invalid("file", cause))?.pop();
    let Saved { input, mut transcript, verbatim, .. } = saved.unwrap_or_default();
    if format == Format::Rttm && transcript.turns.is_empty() && !transcript.segments.is_empty() {
        return Err(ApiError::invalid("response_format", "rttm needs a transcript with speakers"));
    }
    transcript.segments.retain(|segment| !segment.text.is_empty());
    let mut style = reply.style;
    style.verbatim = verbatim;
    let outcome = Outcome { name: input.unwrap_or_default(), transcript, ..Outcome::default() };
    let output = outcome.write(BoundedOutput(Vec::new()), format, &style);
    let output = output.map_err(|_| too_large(format!("the result is larger than {} MiB", MAX_OUTPUT >> 20)))?;
    Ok(outcome.file_response(format, output.0))
}

fn check_outline(json: &[u8]) -> Result<(), ApiError> {
    let Outline { input, segments, turns, .. } =
        serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)).map_err(|cause| {
            ApiError::invalid("file", format!("this is not one transcript in sensevox's JSON: {cause}"))
        })?;
    let mut names = segments.iter().filter_map(|segment| segment.speaker.as_ref()).chain([&input]);
    if segments.len().max(turns.len()) > MAX_SEGMENTS {
        Err(too_large(format!("the transcript has more than {MAX_SEGMENTS} segments or turns")))
    } else if segments.iter().any(|segment| segment.text.len().max(segment.words.len()) > MAX_TEXT) {
        Err(too_large(format!("a segment holds more than {} KiB of text", MAX_TEXT >> 10)))
    } else if names.any(|name| name.len() > MAX_NAME) {
        Err(too_large(format!("a name is longer than {MAX_NAME} bytes")))
    } else {
        Ok(())
    }
}

fn too_large(problem: String) -> ApiError {
    let message = format!("{problem}; `sensevox convert` has no such limit");
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "transcript_too_large", message).about("file")
}

impl Write for BoundedOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_OUTPUT {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
