//! `/v1/realtime`: live transcription over a WebSocket.
//!
//! This module moves the messages, which `fragments` admits. A `session` answers them on a thread of its own, by its
//! `settings`, and `events` reports each `turn`. The channels are short, so a client that runs ahead
//! or does not read is held back.

mod events;
mod format;
mod fragments;
mod message;
mod session;
mod settings;
mod turn;

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Extension;
use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::http::header::SEC_WEBSOCKET_PROTOCOL;
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error as SocketError, Message};

pub use fragments::MESSAGE_BUDGET;
use fragments::{Admission, FRAGMENT, MAX_MESSAGE};
use message::{ClientMessage, Content};
use session::Session;

use super::Server;
use super::connections::ConnectionSlot;
use super::error::ApiError;

const PROTOCOL: &str = "realtime";
const EVENTS_AHEAD: usize = 64;
/// How long a client has to answer our close.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
const LAST_WAIT: Duration = Duration::from_millis(500);

type Incoming = Result<ClientMessage, SocketError>;
type Inbox = Receiver<Incoming>;

/// A session's end of the socket.
struct Client {
    inbox: Inbox,
    outbox: Sender<Message>,
    admission: Arc<Admission>,
    events_sent: u64,
}

pub async fn open(
    State(server): State<Arc<Server>>,
    Extension(slot): Extension<Arc<ConnectionSlot>>,
    Query(query): Query<HashMap<String, String>>,
    mut request: Request,
) -> Result<Response, ApiError> {
    if query.get("intent").is_some_and(|intent| intent != "transcription") {
        return Err(ApiError::invalid("intent", "the only intent is `transcription`"));
    }
    let mut response = create_response_with_body(&request, Body::empty).map_err(|cause| {
        ApiError::new(StatusCode::BAD_REQUEST, "not_a_websocket", format!("this route takes a WebSocket: {cause}"))
    })?;
    let offered = request.headers().get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|list| list.to_str().ok());
    if offered.flat_map(|list| list.split(',')).any(|protocol| protocol.trim() == PROTOCOL) {
        response.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(PROTOCOL));
    }
    let upgrade = hyper::upgrade::on(&mut request);
    tokio::spawn(async move {
        let Ok(socket) = upgrade.await else { return };
        let ((incoming, inbox), (outbox, outgoing)) = (channel(1), channel(EVENTS_AHEAD));
        let admission = Arc::new(Admission::default());
        let mut client = Client { inbox, outbox, admission: admission.clone(), events_sent: 0 };
        server.metrics.sessions.inc();
        let shared = server.clone();
        let session = spawn_blocking(move || run_session(&shared, &mut client));
        relay(socket, &server, admission, incoming, outgoing).await;
        session.await.ok();
        server.metrics.sessions.dec();
        drop(slot);
    });
    Ok(response)
}

/// Returns when either side has closed.
async fn relay(
    socket: Upgraded,
    server: &Server,
    admission: Arc<Admission>,
    incoming: Sender<Incoming>,
    mut outgoing: Receiver<Message>,
) {
    let (from_client, to_client) = tokio::io::split(TokioIo::new(socket));
    let from_client = fragments::reader(from_client, server.message_budget.clone(), admission.clone());
    let config = WebSocketConfig::default().read_buffer_size(2 * FRAGMENT);
    let socket = WebSocketStream::from_raw_socket(tokio::io::join(from_client, to_client), Role::Server, Some(config));
    let (mut sink, mut stream) = socket.await.split();
    let mut reading = pin!(async {
        while let Some(message) = stream.next().await {
            match message {
                // The next read answers it, and then ends.
                Ok(Message::Close(_)) => {}
                Ok(message) => _ = incoming.send(Ok(ClientMessage::new(message, &admission))).await,
                // Nothing more can be read, but the session may still be able to say why.
                Err(error) => {
                    tokio::join!(timeout(CLOSE_TIMEOUT, incoming.send(Err(error))), sleep(CLOSE_TIMEOUT)).0.ok();
                    break;
                }
            }
        }
    });
    let writing = async {
        while let Some(message) = outgoing.recv().await {
            sink.send(message).await?;
        }
        Ok::<(), SocketError>(())
    };
    tokio::select! {
        () = &mut reading => {}
        written = writing => if written.is_ok() {
            timeout(CLOSE_TIMEOUT, reading).await.ok();
        },
    }
}

/// Runs a session to its end, and closes the socket.
fn run_session(server: &Server, client: &mut Client) {
    let (code, reason) = answer_messages(server, client).unwrap_or_else(|failure| {
        server.log.warn(format_args!("a live session failed: {}", failure.message));
        client.send(failure.event());
        (CloseCode::Error, "the transcription failed")
    });
    client.outbox.blocking_send(Message::Close(Some(CloseFrame { code, reason: reason.into() }))).ok();
}

/// Gives the code and reason to close with. A client's mistakes are answered, and are no error here.
fn answer_messages(server: &Server, client: &mut Client) -> Result<(CloseCode, &'static str), ApiError> {
    let mut session = Session::open(server, client)?;
    let mut grace = Grace { waiting: LAST_WAIT, bytes: MAX_MESSAGE };
    let reason = loop {
        let next = timeout(server.limits.idle(), async {
            match server.stopping.run_until_cancelled(client.inbox.recv()).await {
                Some(message) => message,
                None => grace.next(&mut client.inbox).await,
            }
        });
        match Handle::current().block_on(next) {
            _ if client.has_left() => return Ok((CloseCode::Normal, "")),
            Ok(Some(Ok(message))) => match &message.content {
                Content::Audio(audio) => session.append(audio, client)?,
                Content::Event(event) => session.answer(event, client)?,
                Content::KeepAlive => {}
            },
            Ok(Some(Err(cause))) => {
                client.send(ApiError::invalid("message", format!("cannot read the message: {cause}")).event());
                return Ok((CloseCode::Policy, "a message was damaged or too large"));
            }
            Ok(None) => break "the server is stopping",
            Err(_) if client.admission.was_held_back() => {}
            Err(_) => break "idle timeout",
        }
    };
    session.finish(client)?;
    Ok((CloseCode::Away, reason))
}

/// What a session still takes once the server is stopping: enough for all that its client has already sent.
struct Grace {
    waiting: Duration,
    bytes: usize,
}

impl Grace {
    async fn next(&mut self, inbox: &mut Inbox) -> Option<Incoming> {
        let started = Instant::now();
        let message = timeout(self.waiting, inbox.recv()).await.ok()??;
        self.waiting = self.waiting.checked_sub(started.elapsed())?;
        self.bytes = self.bytes.checked_sub(message.as_ref().map_or(0, |message| message.bytes + 1))?;
        Some(message)
    }
}

impl Client {
    fn send(&mut self, mut event: Value) {
        self.events_sent += 1;
        event["event_id"] = format!("event_{}", self.events_sent).into();
        self.outbox.blocking_send(Message::text(event.to_string())).ok();
    }

    fn has_left(&self) -> bool {
        self.outbox.is_closed()
    }

    fn has_sent_more(&self) -> bool {
        !self.inbox.is_empty()
    }
}
