//! `sensevox serve`: OpenAI's transcription API over a resident model. It uses only the library's public API.
//!
//! `connections` accepts clients, `access` admits their requests, and `routes` hands those to `transcriptions` for
//! files and to `realtime` for live audio.

mod access;
mod connections;
mod error;
mod form;
mod formats;
mod limits;
mod metrics;
mod options;
mod realtime;
mod routes;
mod speakers;
mod transcriptions;
mod upload;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use anyhow::{Result, bail};
use sensevox::{Options, Transcriber};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub use access::Access;
pub use limits::Limits;
use metrics::Metrics;

use crate::log::Log;

/// Even on a small CPU this many uploads run side by side, so that a few long ones do not hold up the short ones.
const FEWEST_RUNNING: usize = 16;
/// These only move and parse messages; recognition runs on blocking threads.
const NETWORK_THREADS: usize = 4;

/// What requests share. Nothing that a request brings is kept here.
struct Server {
    transcriber: Transcriber,
    options: Options,
    limits: Limits,
    partial_seconds: f64,
    access: Access,
    connections: Arc<Semaphore>,
    /// A permit for each upload from its first byte to its result.
    queue: Arc<Semaphore>,
    /// A permit for each upload that is being transcribed.
    running: Arc<Semaphore>,
    /// A permit for each byte of the large WebSocket messages that are being read or answered.
    message_budget: Arc<Semaphore>,
    stopping: CancellationToken,
    metrics: Metrics,
    log: Log,
}

pub struct Settings {
    pub options: Options,
    pub limits: Limits,
    pub partial_ms: u32,
    pub access: Access,
    pub serial: bool,
}

/// Serves until a signal comes.
pub fn run(listener: TcpListener, transcriber: Transcriber, settings: Settings, log: &Log) -> Result<()> {
    let Settings { options, limits, partial_ms, access, serial } = settings;
    let address = listener.local_addr()?;
    let running = if serial { 1 } else { transcriber.concurrency().max(FEWEST_RUNNING) };
    let server = Arc::new(Server {
        transcriber,
        options,
        limits,
        partial_seconds: f64::from(partial_ms) / 1000.0,
        access,
        connections: Arc::new(Semaphore::new(limits.max_connections)),
        queue: Arc::new(Semaphore::new(limits.max_queue)),
        running: Arc::new(Semaphore::new(running)),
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
        listener.set_nonblocking(true)?;
        let router = routes::router(server.clone());
        let mut serving = tokio::spawn(connections::serve(listener.try_into()?, router, server.clone()));
        log.info(format_args!("listening on http://{address}"));
        signals.next().await;
        server.stopping.cancel();
        log.info("stopping once the accepted work is done; a second signal drops it");
        tokio::select! {
            served = &mut serving => Ok(served?),
            () = signals.next() => bail!("stopped before the accepted work was done"),
        }
    })
}

/// The requests to stop: SIGTERM and Ctrl-C.
struct Signals {
    #[cfg(unix)]
    streams: (tokio::signal::unix::Signal, tokio::signal::unix::Signal),
    #[cfg(windows)]
    streams: (tokio::signal::windows::CtrlBreak, tokio::signal::windows::CtrlC),
}

impl Signals {
    #[cfg(unix)]
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self { streams: (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?) })
    }

    #[cfg(windows)]
    fn new() -> io::Result<Self> {
        use tokio::signal::windows::{ctrl_break, ctrl_c};
        Ok(Self { streams: (ctrl_break()?, ctrl_c()?) })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.streams.0.recv() => {}
            _ = self.streams.1.recv() => {}
        }
    }
}
