//! Accepts connections up to the limit, drops those that stall, and lets the rest finish when the server stops.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncRead;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_io_timeout::{TimeoutReader, TimeoutStream};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Server;
use super::error::ApiError;

/// Connections beyond the limit that are being told so. Any more are closed without a word.
const MAX_REFUSALS: usize = 128;
/// How long a connection beyond the limit has to send its request.
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(2);
/// A closing connection is read until it pauses this long, but no longer than `MAX_DRAIN`.
const DRAIN_PAUSE: Duration = Duration::from_millis(500);
const MAX_DRAIN: Duration = Duration::from_secs(10);

/// A connection's slot under the limit, which also keeps the server from exiting. Its requests carry a share of it,
/// since a WebSocket outlives the HTTP connection that it grew from.
pub struct ConnectionSlot {
    is_beyond_limit: bool,
    _permit: OwnedSemaphorePermit,
    _open: TaskTrackerToken,
}

impl ConnectionSlot {
    pub fn check(&self, server: &Server) -> Result<(), ApiError> {
        let message = || format!("all {} connections are in use; try again shortly", server.limits.max_connections);
        if self.is_beyond_limit { Err(ApiError::busy("too_many_connections", message())) } else { Ok(()) }
    }
}

/// Returns when the server is stopping and the last connection has ended.
pub async fn accept<F: Future<Output = ()> + Send + 'static>(
    mut listener: TcpListener,
    server: Arc<Server>,
    serve: impl Fn(TcpStream, Arc<ConnectionSlot>, Arc<Server>) -> F,
) {
    let (open, refusals) = (TaskTracker::new(), Arc::new(Semaphore::new(MAX_REFUSALS)));
    while let Some((stream, _)) = server.stopping.run_until_cancelled(Listener::accept(&mut listener)).await {
        let permit = server.connections.clone().try_acquire_owned();
        let is_beyond_limit = permit.is_err();
        if let Ok(permit) = permit.or_else(|_| refusals.clone().try_acquire_owned()) {
            let slot = Arc::new(ConnectionSlot { is_beyond_limit, _permit: permit, _open: open.token() });
            stream.set_nodelay(true).ok();
            tokio::spawn(serve(stream, slot, server.clone()));
        }
    }
    drop(listener);
    open.close();
    open.wait().await;
}

pub async fn serve_http(stream: TcpStream, slot: Arc<ConnectionSlot>, server: Arc<Server>, router: Router) {
    let idle_timeout = if slot.is_beyond_limit { REFUSAL_TIMEOUT } else { server.limits.idle() };
    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(idle_timeout));

    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request: Request<_>| {
        request.extensions_mut().insert(slot.clone());
        router.call(request)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(idle_timeout).keep_alive(!slot.is_beyond_limit);
    let mut connection = builder.serve_connection(TokioIo::new(Box::pin(stream)), service).with_upgrades();
    let outcome = match server.stopping.run_until_cancelled(&mut connection).await {
        Some(outcome) => outcome,
        None => {
            Pin::new(&mut connection).graceful_shutdown();
            (&mut connection).await
        }
    };

    if let Some(parts) = connection.into_parts().filter(|_| outcome.is_ok()) {
        drain(parts.io.into_inner()).await;
    }
}

/// Closing on audio that still arrives would reset the connection, and the client would never see its refusal.
pub async fn drain(stream: impl AsyncRead) {
    let mut stream = TimeoutReader::new(stream);
    stream.set_timeout(Some(DRAIN_PAUSE));
    timeout(MAX_DRAIN, tokio::io::copy(&mut pin!(stream), &mut tokio::io::sink())).await.ok();
}
