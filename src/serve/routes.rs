//! The table of routes, and the small ones themselves.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{Method, StatusCode, Uri, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use axum::{Extension, Json, Router};
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::access::{Access, check_key, check_origin};
use super::connections::ConnectionSlot;
use super::error::ApiError;
use super::{Server, metrics, realtime, transcriptions};

const PAGE_POLICY: &str =
    "default-src 'self'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; frame-ancestors 'none'";

pub fn router(server: Arc<Server>) -> Router {
    let guarded = Router::new()
        .route("/v1/audio/transcriptions", post(transcriptions::create))
        .route("/v1/audio/translations", post(transcriptions::translate))
        .route("/v1/realtime", get(realtime::open))
        .route("/v1/models", get(models))
        .route("/v1/models/{*name}", get(async |State(server): State<Arc<Server>>| Json(model(&server))))
        .route("/metrics", get(metrics::report))
        .method_not_allowed_fallback(wrong_method)
        .fallback(unknown_route)
        .layer(from_fn_with_state(server.clone(), check_key));
    Router::new()
        .route("/", page_part("text/html; charset=utf-8", include_str!("page/index.html")))
        .route("/page.js", page_part("text/javascript; charset=utf-8", include_str!("page/page.js")))
        .route("/capture.js", page_part("text/javascript; charset=utf-8", include_str!("page/capture.js")))
        .route("/health", get(health))
        .method_not_allowed_fallback(wrong_method)
        .merge(guarded)
        .layer(DefaultBodyLimit::max(server.limits.upload_bytes()))
        .layer(from_fn_with_state(server.clone(), check_connection_limit))
        .layer(Access::cors())
        .layer(from_fn_with_state(server.clone(), check_origin))
        .layer(from_fn_with_state(server.clone(), metrics::record))
        .with_state(server)
}

fn page_part(media_type: &'static str, content: &'static str) -> MethodRouter<Arc<Server>> {
    let headers = [(header::CONTENT_TYPE, media_type), (header::CONTENT_SECURITY_POLICY, PAGE_POLICY)];
    get((headers, content))
}

/// A full server is still healthy, and must not be restarted for it.
async fn check_connection_limit(
    State(server): State<Arc<Server>>,
    Extension(slot): Extension<Arc<ConnectionSlot>>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    if slot.is_beyond_limit && !["/health", "/metrics"].contains(&request.uri().path()) {
        let message = format!("all {} connections are in use; try again shortly", server.limits.max_connections);
        return Err(ApiError::busy("too_many_connections", message));
    }
    Ok(next.run(request).await)
}

async fn health(State(server): State<Arc<Server>>) -> Result<Json<Value>, ApiError> {
    match spawn_blocking(move || server.transcriber.ready()).await.map_err(ApiError::internal)? {
        Ok(backend) => Ok(Json(json!({"status": "ok", "backend": backend.to_string()}))),
        Err(cause) => Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "backend_failed", cause)),
    }
}

async fn models(State(server): State<Arc<Server>>) -> Json<Value> {
    Json(json!({"object": "list", "data": [model(&server)]}))
}

fn model(server: &Server) -> Value {
    json!({"id": server.transcriber.family(), "object": "model", "created": 0, "owned_by": "sensevox"})
}

async fn unknown_route(uri: Uri) -> ApiError {
    let message = format!("there is no {}; audio goes to /v1/audio/transcriptions", uri.path());
    ApiError::new(StatusCode::NOT_FOUND, "unknown_url", message)
}

async fn wrong_method(method: Method, uri: Uri) -> ApiError {
    let message = format!("{} does not take {method}", uri.path());
    ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
}
