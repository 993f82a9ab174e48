//! `POST /v1/audio/transcriptions` and `translations`: queues an upload, transcribes it, and answers at the end or as
//! it goes.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;

use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use sensevox::{ErrorKind, Update};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::spawn_blocking;

use super::error::ApiError;
use super::form::{Form, too_large};
use super::formats::{Outcome, ResponseFormat, millis, separator};
use super::speakers::Lettering;
use super::{Server, options};
use crate::message::with_flags;

/// What the working thread tells the request. It stops working when nobody listens any more.
enum WorkerMessage {
    Whole(Response),
    Event(Value),
    Failed(ApiError),
}

pub async fn create(State(server): State<Arc<Server>>, request: Request) -> Result<Response, ApiError> {
    answer(server, request, false).await
}

pub async fn translate(State(server): State<Arc<Server>>, request: Request) -> Result<Response, ApiError> {
    answer(server, request, true).await
}

async fn answer(server: Arc<Server>, request: Request, translate: bool) -> Result<Response, ApiError> {
    let limits = server.limits;
    if request.body().size_hint().lower() > limits.upload_bytes() as u64 {
        return Err(too_large(&limits));
    }
    let queued = server.queue.clone().try_acquire_owned().map_err(|_| {
        ApiError::busy("queue_full", format!("the queue of {} uploads is full; try again shortly", limits.max_queue))
    })?;
    let mut form = Form::read(request, limits).await?;
    form.options.translate = translate;
    let running = server.running.clone().acquire_owned().await.map_err(ApiError::internal)?;

    let (listener, mut messages) = unbounded_channel();
    spawn_blocking(move || {
        let last = match transcribe(&server, &form, &listener) {
            Ok(outcome) if form.reply.stream => WorkerMessage::Event(form.reply.done(&outcome)),
            Ok(outcome) => WorkerMessage::Whole(form.reply.response(&outcome)),
            Err(error) => WorkerMessage::Failed(error),
        };
        // Before the answer, so that the client's next request finds the place free.
        drop((form, running, queued));
        listener.send(last).ok();
    });
    // A stream starts only with its first text, so that unreadable audio still gets a status of its own.
    match messages.recv().await.ok_or_else(|| ApiError::internal("the transcription stopped unexpectedly"))? {
        WorkerMessage::Whole(response) => Ok(response),
        WorkerMessage::Event(first) => Ok(event_stream(first, messages)),
        WorkerMessage::Failed(error) => Err(error),
    }
}

fn transcribe(server: &Server, form: &Form, listener: &UnboundedSender<WorkerMessage>) -> Result<Outcome, ApiError> {
    let (mut options, is_diarized) = (form.options.merged(server), form.reply.format == ResponseFormat::DiarizedJson);
    let brings_voices = !form.known_speakers.names.is_empty();
    options.diarize = is_diarized || (options.diarize || brings_voices) && form.reply.can_show_speakers();
    let mut transcriber = options::transcriber(server, &options)?;
    if options.diarize && brings_voices {
        options.voices.extend(form.known_speakers.voices(&transcriber)?);
        transcriber = transcriber.with_options(&options)?;
    }
    let mut lettering = is_diarized.then(|| Lettering::new(&options.voices));
    let input = form.upload.input().map_err(ApiError::internal)?;
    let warnings = options::client_warnings(server, transcriber.warnings());
    let mut outcome = Outcome { warnings, is_translation: options.translate, ..Outcome::default() };
    let segments = &mut outcome.transcript.segments;
    let summary = transcriber.stream(input.max_seconds(server.limits.max_audio_seconds.into()), |update| {
        match update {
            Update::Segment(segment) => {
                let diarized = lettering.as_mut().map(|lettering| lettering.segment(&segment));
                if form.reply.stream {
                    let mut delta = json!({
                        "type": "transcript.text.delta",
                        "delta": format!("{}{}", separator(segments, &segment.text), segment.text),
                        "start_ms": millis(segment.start),
                        "end_ms": millis(segment.end),
                    });
                    diarized.iter().for_each(|diarized| delta["segment_id"] = diarized["id"].clone());
                    for event in [delta].into_iter().chain(diarized.clone()) {
                        listener.send(WorkerMessage::Event(event)).ok();
                    }
                }
                outcome.diarized_segments.extend(diarized);
                segments.push(segment);
            }
            Update::Warning(text) => outcome.warnings.push(with_flags(text)),
            _ => {}
        }
        if listener.is_closed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    if summary.as_ref().is_err_and(|error| error.kind() == ErrorKind::Cancelled) {
        server.metrics.cancelled.inc();
    }
    outcome.transcript.summary = summary?;
    server.metrics.audio_seconds.inc_by(outcome.transcript.summary.duration);
    Ok(outcome)
}

fn event_stream(first: Value, mut messages: UnboundedReceiver<WorkerMessage>) -> Response {
    let rest = stream::poll_fn(move |context| messages.poll_recv(context)).map(|message| match message {
        WorkerMessage::Event(event) => event,
        WorkerMessage::Failed(error) => error.event(),
        WorkerMessage::Whole(_) => unreachable!("a streamed reply ends with an event"),
    });
    let framed =
        |event: Value| Event::default().event(event["type"].as_str().unwrap_or_default()).data(event.to_string());
    let events = stream::iter([first]).chain(rest).map(framed).map(Ok::<_, Infallible>);
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}
