//! `sensevox serve`: OpenAI's transcription API over a resident model. It uses only the library's public API.
//!
//! `connections` accepts clients, `access` admits their requests, and `routes` hands those to `transcriptions` for
//! files and to `realtime` for live audio. Clients of the second port go to `wyoming`.

mod abilities;
mod access;
mod adapters;
mod connections;
mod conversions;
mod error;
mod form;
mod formats;
mod limits;
mod metrics;
mod options;
mod page;
mod realtime;
mod routes;
mod signals;
mod speakers;
mod transcriptions;
mod upload;
mod warnings;
mod wyoming;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use anyhow::{Result, bail};
use sensevox::Transcriber;
use sensevox::settings::Settings;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use abilities::Abilities;
pub use access::Access;
use error::ApiError;
pub use limits::Limits;
use metrics::Metrics;
use signals::Signals;

use crate::log::Log;

/// Even on a small CPU this many uploads run side by side, so that a few long ones do not hold up the short ones.
const MIN_RUNNING: usize = 16;
/// These only move and parse messages; recognition runs on blocking threads.
const NETWORK_THREADS: usize = 4;

/// What requests share. Nothing that a request brings is kept here.
struct Server {
    transcriber: Transcriber,
    /// The defaults of every request.
    settings: Settings,
    abilities: Abilities,
    limits: Limits,
    partial_seconds: f64,
    access: Access,
    connections: Arc<Semaphore>,
    /// A permit for each upload from its first byte to its result.
    queue: Arc<Semaphore>,
    /// A permit for each upload that is being transcribed.
    running: Arc<Semaphore>,
    /// A permit for each saved transcript that is being converted.
    converting: Arc<Semaphore>,
    /// A permit for each byte of the large WebSocket messages that are being read or answered.
    message_budget: Arc<Semaphore>,
    stopping: CancellationToken,
    metrics: Metrics,
    log: Log,
}

impl Server {
    fn enqueue(&self) -> Result<OwnedSemaphorePermit, ApiError> {
        let message = || format!("the queue of {} uploads is full; try again shortly", self.limits.max_queue);
        self.queue.clone().try_acquire_owned().map_err(|_| ApiError::busy("queue_full", message()))
    }
}

pub struct Service {
    pub wyoming: Option<TcpListener>,
    pub settings: Settings,
    pub limits: Limits,
    pub partial_ms: u32,
    pub access: Access,
}

/// Serves until a signal comes.
pub fn run(listener: TcpListener, transcriber: Transcriber, service: Service, log: &Log) -> Result<()> {
    let Service { wyoming, settings, limits, partial_ms, access } = service;
    let address = listener.local_addr()?;
    let running = if settings.config.serial { 1 } else { transcriber.concurrency().max(MIN_RUNNING) };
    let server = Arc::new(Server {
        abilities: Abilities::of(&transcriber, &settings.options),
        transcriber,
        settings,
        limits,
        partial_seconds: f64::from(partial_ms) / 1000.0,
        access,
        connections: Arc::new(Semaphore::new(limits.max_connections)),
        queue: Arc::new(Semaphore::new(limits.max_queue)),
        running: Arc::new(Semaphore::new(running)),
        converting: Arc::new(Semaphore::new(conversions::MAX_RUNNING)),
        message_budget: Arc::new(Semaphore::new(realtime::MESSAGE_BUDGET)),
        stopping: CancellationToken::new(),
        metrics: Metrics::new(),
        log: log.clone(),
    });
    // Each live session keeps a blocking thread, and must never leave an upload without one.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(NETWORK_THREADS)
        .max_blocking_threads(limits.max_connections + running)
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let mut signals = Signals::new()?;
        let hangup = signals::hangup()?;
        let (router, mut serving) = (routes::router(server.clone()), JoinSet::new());
        if let Some(listener) = wyoming {
            log.info(format_args!("Wyoming protocol on tcp://{}", listener.local_addr()?));
            serving.spawn(connections::accept(nonblocking(listener)?, server.clone(), wyoming::serve_connection));
        }
        let serve_http = move |stream, slot, server| connections::serve_http(stream, slot, server, router.clone());
        serving.spawn(connections::accept(nonblocking(listener)?, server.clone(), serve_http));
        log.info(format_args!("listening on http://{address}"));
        tokio::select! {
            () = signals.next() => {}
            () = hangup => {}
        }
        server.stopping.cancel();
        log.info("stopping once the accepted work is done; a second signal drops it");
        tokio::select! {
            _ = serving.join_all() => Ok(()),
            () = signals.next() => bail!("stopped before the accepted work was done"),
        }
    })
}

fn nonblocking(listener: TcpListener) -> io::Result<tokio::net::TcpListener> {
    listener.set_nonblocking(true)?;
    listener.try_into()
}
