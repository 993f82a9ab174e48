//! `/v1/realtime`: live transcription over a WebSocket.
//!
//! This module moves the messages. A `session` answers them on a thread of its own, by its `settings`, and
//! `events` reports each `turn`. The channels are short, so a client that runs ahead or does not read is held back.

mod events;
mod session;
mod settings;
mod turn;

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Extension;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{CloseFrame, Message, WebSocket, close_code};
use axum::extract::{Query, State, WebSocketUpgrade};
use axum::response::Response;
use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use session::Session;

use super::Server;
use super::connections::ConnectionSlot;
use super::error::ApiError;

/// OpenAI takes 15 MiB of audio in one message.
const LARGEST_MESSAGE: usize = 16 << 20;
const EVENTS_AHEAD: usize = 64;
/// How long a client has to answer our close.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
const LAST_WAIT: Duration = Duration::from_millis(500);

type Inbox = Receiver<Result<Message, axum::Error>>;

/// A session's end of the socket.
struct Client {
    inbox: Inbox,
    outbox: Sender<Message>,
    events_sent: u64,
}

pub async fn open(
    State(server): State<Arc<Server>>,
    Extension(slot): Extension<Arc<ConnectionSlot>>,
    Query(query): Query<HashMap<String, String>>,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, ApiError> {
    if query.get("intent").is_some_and(|intent| intent != "transcription") {
        return Err(ApiError::invalid("intent", "the only intent is `transcription`"));
    }
    let upgrade = upgrade.map_err(|rejection| {
        ApiError::new(rejection.status(), "not_a_websocket", format!("this route takes a WebSocket: {rejection}"))
    })?;
    let upgrade = upgrade.protocols(["realtime"]).max_message_size(LARGEST_MESSAGE).max_frame_size(LARGEST_MESSAGE);
    Ok(upgrade.on_upgrade(async move |socket| {
        let (incoming, inbox) = channel(1);
        let (outbox, outgoing) = channel(EVENTS_AHEAD);
        server.metrics.sessions.inc();
        let shared = server.clone();
        let session = spawn_blocking(move || run_session(&shared, &mut Client { inbox, outbox, events_sent: 0 }));
        relay(socket, incoming, outgoing).await;
        session.await.ok();
        server.metrics.sessions.dec();
        drop(slot);
    }))
}

/// Returns when either side has closed.
async fn relay(socket: WebSocket, incoming: Sender<Result<Message, axum::Error>>, mut outgoing: Receiver<Message>) {
    let (mut sink, mut stream) = socket.split();
    let mut reading = pin!(async {
        while let Some(message) = stream.next().await {
            match message {
                // The next read answers it, and then ends.
                Ok(Message::Close(_)) => {}
                Ok(message) => _ = incoming.send(Ok(message)).await,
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
        Ok::<(), axum::Error>(())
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
        (close_code::ERROR, "the transcription failed")
    });
    client.outbox.blocking_send(Message::Close(Some(CloseFrame { code, reason: reason.into() }))).ok();
}

/// Gives the code and reason to close with. A client's mistakes are answered, and are no error here.
fn answer_messages(server: &Server, client: &mut Client) -> Result<(u16, &'static str), ApiError> {
    let mut session = Session::open(server, client)?;
    let mut grace = Grace { waiting: LAST_WAIT, bytes: LARGEST_MESSAGE };
    let reason = loop {
        let next = timeout(server.limits.idle(), async {
            match server.stopping.run_until_cancelled(client.inbox.recv()).await {
                Some(message) => message,
                None => grace.next(&mut client.inbox).await,
            }
        });
        match Handle::current().block_on(next) {
            _ if client.has_left() => return Ok((close_code::NORMAL, "")),
            Ok(Some(Ok(Message::Text(text)))) => session.answer(&text, client)?,
            Ok(Some(Ok(Message::Binary(audio)))) => session.append(&audio, client)?,
            Ok(Some(Ok(_))) => {}
            Ok(Some(Err(cause))) => {
                client.send(ApiError::invalid("message", format!("cannot read the message: {cause}")).event());
                return Ok((close_code::POLICY, "a message was damaged or too large"));
            }
            Ok(None) => break "the server is stopping",
            Err(_) => break "idle timeout",
        }
    };
    session.finish(client)?;
    Ok((close_code::AWAY, reason))
}

/// What a session still takes once the server is stopping: enough for all that its client has already sent.
struct Grace {
    waiting: Duration,
    bytes: usize,
}

impl Grace {
    async fn next(&mut self, inbox: &mut Inbox) -> Option<Result<Message, axum::Error>> {
        let started = Instant::now();
        let message = timeout(self.waiting, inbox.recv()).await.ok()??;
        self.waiting = self.waiting.checked_sub(started.elapsed())?;
        self.bytes =
            self.bytes.checked_sub(message.as_ref().map_or(0, |message| message.clone().into_data().len() + 1))?;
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
