//! `POST /v1/audio/transcriptions` and `translations`: queues an upload, transcribes it, and answers at the end or as
//! it goes.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use sensevox::settings::Settings;
use sensevox::{ErrorKind, Options, Segment, Summary, Update};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::spawn_blocking;

use super::error::ApiError;
use super::form::{Dialect, Form, OPENAI};
use super::formats::{Outcome, Reply, ResponseFormat, millis, own_segments, separator};
use super::options::as_field;
use super::speakers::Lettering;
use super::{Server, options};

/// The speech by which a language is told.
const LANGUAGE_SECONDS: f64 = 60.0;

/// What the working thread tells the request. It stops working when nobody listens any more.
enum WorkerMessage {
    Whole(Response),
    Event(Value),
    Failed(ApiError),
}

pub async fn create(State(server): State<Arc<Server>>, request: Request) -> Result<Response, ApiError> {
    answer(server, request, &OPENAI, |_| Ok(())).await
}

pub async fn translate(State(server): State<Arc<Server>>, request: Request) -> Result<Response, ApiError> {
    answer(server, request, &OPENAI, |form| {
        form.options.set("translate", "true");
        Ok(())
    })
    .await
}

/// `adapt` puts the form in our own terms.
pub async fn answer(
    server: Arc<Server>,
    request: Request,
    dialect: &Dialect,
    adapt: impl FnOnce(&mut Form) -> Result<(), ApiError>,
) -> Result<Response, ApiError> {
    let queued = server.enqueue()?;
    let mut form = Form::read(request, server.limits, dialect).await?;
    adapt(&mut form)?;
    let settings = form.options.merged(&server)?;
    form.reply.style = settings.style.clone();
    if settings.options.translate && !server.transcriber.capabilities().translation {
        return Err(ApiError::invalid("model", "this server's model cannot translate; start it with -m whisper-small"));
    }
    // In many formats the audio before the start must be decoded too.
    if settings.reading.span().start > server.limits.max_audio_seconds.into() {
        let message = format!(
            "`start` is beyond this server's limit of {} s; cut the audio first",
            server.limits.max_audio_seconds
        );
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "audio_too_long", message).about("start"));
    }
    let running = server.running.clone().acquire_owned().await.map_err(ApiError::internal)?;

    let (listener, mut messages) = unbounded_channel();
    spawn_blocking(move || {
        let last = match transcribe(&server, &form, settings, &listener) {
            Ok(outcome) if form.reply.stream => WorkerMessage::Event(form.reply.done(&outcome)),
            Ok(outcome) => WorkerMessage::Whole(form.reply.response(&outcome)),
            Err(error) => WorkerMessage::Failed(error),
        };
        // Before the answer, so that the client's next request finds the place free.
        drop((form, running, queued));
        listener.send(last).ok();
    });
    // A stream starts only with its first event, so that unreadable audio still gets a status of its own.
    match messages.recv().await.ok_or_else(|| ApiError::internal("the transcription stopped unexpectedly"))? {
        WorkerMessage::Whole(response) => Ok(response),
        WorkerMessage::Event(first) => Ok(event_stream(first, messages)),
        WorkerMessage::Failed(error) => Err(error),
    }
}

fn options_for(server: &Server, form: &Form, mut options: Options) -> Result<Options, ApiError> {
    let is_wanted = options.diarize || !form.known_speakers.names.is_empty();
    options.diarize = form.reply.needs_speakers() || is_wanted && form.reply.can_show_speakers();
    if options.diarize {
        if !server.abilities.speakers {
            let problem = "this server has no speaker model; start it with --speaker-model campplus";
            let field = ["speakers", "diarize"].into_iter().find(|field| !form.options.given(field).is_empty());
            return Err(ApiError::invalid(field.unwrap_or("response_format"), problem));
        }
        options.voices.extend(form.known_speakers.voices(&server.transcriber)?);
    }
    Ok(options)
}

fn transcribe(
    server: &Server,
    form: &Form,
    settings: Settings,
    listener: &UnboundedSender<WorkerMessage>,
) -> Result<Outcome, ApiError> {
    let (options, reply) = (options_for(server, form, settings.options)?, &form.reply);
    let transcriber = options::transcriber(server, &options)?;
    let mut lettering = (reply.format == ResponseFormat::DiarizedJson).then(|| Lettering::new(&options.voices));
    let input = form.upload.input().map_err(ApiError::internal)?.reading(&settings.reading);
    let mut outcome = Outcome { name: form.name.clone(), is_translation: options.translate, ..Outcome::default() };
    outcome.transcript.warnings = options::client_warnings(server, transcriber.warnings());
    let (send, mut reported) = (|event| _ = listener.send(WorkerMessage::Event(event)), (0.0, 0.0));
    let has_enough = |Outcome { transcript, .. }: &Outcome| {
        let seconds = || transcript.segments.iter().map(|segment| segment.end - segment.start).sum::<f64>();
        reply.format == ResponseFormat::Language && seconds() >= LANGUAGE_SECONDS
    };
    let summary = transcriber.stream(input.max_seconds(server.limits.max_audio_seconds.into()), |update| {
        match update {
            Update::Segment(segment) => {
                let diarized = lettering.as_mut().map(|lettering| lettering.segment(&segment));
                if reply.stream {
                    let mut delta = delta(reply, &outcome.transcript.segments, &segment);
                    diarized.iter().for_each(|diarized| delta["segment_id"] = diarized["id"].clone());
                    [delta].into_iter().chain(diarized.clone()).for_each(send);
                }
                outcome.diarized_segments.extend(diarized);
                outcome.transcript.segments.push(segment);
            }
            Update::Draft(draft) if reply.stream && reply.include.drafts => {
                send(json!({"type": "transcript.draft", "segments": own_segments(&[draft], 0)}));
            }
            Update::Turn(turn) => outcome.transcript.turns.push(turn),
            Update::Progress { done, worked, total, .. }
                if reply.stream && reply.include.progress && (done, worked) > reported =>
            {
                reported = (done, worked);
                send(json!({
                    "type": "transcript.progress",
                    "done_ms": millis(done),
                    "worked_ms": millis(worked),
                    "total_ms": total.map(millis),
                }));
            }
            Update::Warning(warning) => outcome.transcript.warnings.push(warning.worded(as_field)),
            _ => {}
        }
        if listener.is_closed() || has_enough(&outcome) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    let summary = summary.or_else(|error| if has_enough(&outcome) { Ok(Summary::default()) } else { Err(error) });
    if reply.format == ResponseFormat::Language
        && let [only] = &server.abilities.languages[..]
    {
        outcome.transcript.segments.iter_mut().for_each(|segment| segment.language = Some(only.clone()));
    }
    if summary.as_ref().is_err_and(|error| error.kind() == ErrorKind::Cancelled) {
        server.metrics.cancelled.inc();
    }
    outcome.transcript.summary = summary?;
    outcome.seconds = (outcome.transcript.summary.duration - settings.reading.span().start).max(0.0);
    server.metrics.audio_seconds.inc_by(outcome.seconds);
    Ok(outcome)
}

fn delta(reply: &Reply, earlier: &[Segment], segment: &Segment) -> Value {
    let mut event = json!({
        "type": "transcript.text.delta",
        "delta": format!("{}{}", separator(earlier, &segment.text), segment.text),
        "start_ms": millis(segment.start),
        "end_ms": millis(segment.end),
    });
    if reply.include.segments {
        event["segments"] = own_segments(std::slice::from_ref(segment), earlier.len()).into();
    }
    event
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
