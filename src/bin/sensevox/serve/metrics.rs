//! Counts and logs what the server does, and reports it to Prometheus.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use super::Server;
use super::error::ApiError;
use crate::log::printable;

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram, fn() -> Histogram>,
    queue: Gauge,
    connections: Gauge,
    pub sessions: Gauge,
    pub cancelled: Counter,
    pub audio_seconds: Counter<f64, AtomicU64>,
}

impl Metrics {
    pub fn new() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let from_5_ms_to_82_s: fn() -> Histogram = || Histogram::new(exponential_buckets(0.005, 2.0, 15));
        let durations = Family::new_with_constructor(from_5_ms_to_82_s);
        let mut registry = Registry::with_prefix("sensevox");
        Self {
            requests: add(&mut registry, "requests", "Requests answered", Family::default()),
            durations: add(&mut registry, "request_duration_seconds", "Time until the answer began", durations),
            queue: add(&mut registry, "queue_depth", "Uploads accepted and not yet answered", Gauge::default()),
            connections: add(&mut registry, "connections", "Open connections", Gauge::default()),
            sessions: add(&mut registry, "realtime_sessions", "Open live sessions", Gauge::default()),
            cancelled: add(&mut registry, "cancelled", "Transcriptions whose client left", Counter::default()),
            audio_seconds: add(&mut registry, "audio_seconds", "Audio transcribed", Counter::default()),
            registry,
        }
    }
}

pub async fn record(State(server): State<Arc<Server>>, request: Request, next: Next) -> Response {
    // The pattern and not the path, so that clients cannot add labels.
    let route = request.extensions().get().map_or("other", MatchedPath::as_str).to_owned();
    let (method, started) = (request.method().clone(), Instant::now());
    let response = next.run(request).await;
    let (status, seconds) = (response.status(), started.elapsed().as_secs_f64());

    let cause = response.extensions().get::<ApiError>().map(|error| format!(": {}", printable(&error.message)));
    let line = format_args!("{method} {route} {} in {seconds:.3}s{}", status.as_u16(), cause.unwrap_or_default());
    if status.is_server_error() {
        server.log.warn(line)
    } else {
        server.log.detail(line)
    }
    server.metrics.durations.get_or_create(&[("route", route.clone())]).observe(seconds);
    server.metrics.requests.get_or_create(&[("route", route), ("status", status.as_str().to_owned())]).inc();
    response
}

pub async fn report(State(server): State<Arc<Server>>) -> Result<impl IntoResponse, ApiError> {
    let Server { metrics, limits, .. } = &*server;
    metrics.queue.set((limits.max_queue - server.queue.available_permits()) as i64);
    metrics.connections.set((limits.max_connections - server.connections.available_permits()) as i64);
    let mut text = String::new();
    encode(&mut text, &metrics.registry).map_err(ApiError::internal)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
