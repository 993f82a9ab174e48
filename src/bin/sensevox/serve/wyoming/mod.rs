//! The Wyoming protocol, by which Home Assistant reaches speech services.
//!
//! This module moves a connection's bytes, which `wire` frames. A `session` answers the events, and an `utterance`
//! transcribes their `pcm`.

mod pcm;
mod session;
mod utterance;
mod wire;

use std::sync::Arc;

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::mpsc::channel;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::Server;
use super::connections::{ConnectionSlot, drain};

const EVENTS_AHEAD: usize = 4;

pub async fn serve_connection(stream: TcpStream, slot: Arc<ConnectionSlot>, server: Arc<Server>) {
    let (reader, mut writer) = stream.into_split();
    let (mut reader, idle) = (BufReader::new(reader), server.limits.idle());
    let (outbox, mut outgoing) = channel::<String>(EVENTS_AHEAD);
    let writing = async move {
        while let Some(event) = outgoing.recv().await
            && let Ok(Ok(())) = timeout(idle, writer.write_all(event.as_bytes())).await
        {}
    };
    let answering = async {
        if let Err(refusal) = slot.check(&server) {
            outbox.send(wire::encode_error(&refusal)).await.ok();
            drop(outbox);
            return Some(reader);
        }
        let answer = move || {
            session::run(&server, &mut reader, outbox);
            reader
        };
        spawn_blocking(answer).await.ok()
    };
    if let ((), Some(reader)) = tokio::join!(writing, answering) {
        drain(reader).await;
    }
}
