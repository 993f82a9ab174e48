//! The table of routes, and the small ones themselves.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use sensevox::language_name;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::access::{Access, check_key, check_origin};
use super::connections::ConnectionSlot;
use super::error::ApiError;
use super::{Server, adapters, conversions, metrics, page, realtime, transcriptions};

pub fn router(server: Arc<Server>) -> Router {
    let largest_transcript = DefaultBodyLimit::max(conversions::limits(&server).upload_bytes());
    let guarded = Router::new()
        .route("/v1/audio/transcriptions", post(transcriptions::create))
        .route("/v1/audio/translations", post(transcriptions::translate))
        .route("/asr", post(adapters::asr))
        .route("/detect-language", post(adapters::detect_language))
        .route("/inference", post(adapters::inference))
        .route("/v1/convert", post(conversions::create).layer(largest_transcript))
        .route("/v1/realtime", get(realtime::open))
        .route("/v1/models", get(models))
        .route("/v1/models/{*name}", get(async |State(server): State<Arc<Server>>| Json(model(&server))))
        .route("/metrics", get(metrics::report))
        .method_not_allowed_fallback(wrong_method)
        .fallback(unknown_route)
        .layer(from_fn_with_state(server.clone(), check_key));
    page::router()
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

/// A full server is still healthy, and must not be restarted for it.
async fn check_connection_limit(
    State(server): State<Arc<Server>>,
    Extension(slot): Extension<Arc<ConnectionSlot>>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    if !["/health", "/metrics"].contains(&request.uri().path()) {
        slot.check(&server)?;
    }
    Ok(next.run(request).await)
}

async fn health(State(server): State<Arc<Server>>) -> Result<Json<Value>, ApiError> {
    match spawn_blocking(move || server.transcriber.ready()).await.map_err(ApiError::internal)? {
        Ok(backend) => Ok(Json(json!({"status": "ok", "backend": backend.to_string()}))),
        Err(cause) => {
            Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "backend_failed", ApiError::from(cause).message))
        }
    }
}

async fn models(State(server): State<Arc<Server>>) -> Json<Value> {
    Json(json!({"object": "list", "data": [model(&server)]}))
}

fn model(server: &Server) -> Value {
    let languages = server.abilities.languages.iter().map(|code| json!({"code": code, "name": language_name(code)}));
    json!({
        "id": server.transcriber.family(),
        "object": "model",
        "created": 0,
        "owned_by": "sensevox",
        "languages": Vec::from_iter(languages),
        "speakers": server.abilities.speakers,
        "diarize": server.settings.options.diarize,
        "max_upload_mb": server.limits.max_upload_mb,
    })
}

async fn unknown_route(uri: Uri) -> ApiError {
    let message = format!("there is no {}; audio goes to /v1/audio/transcriptions", uri.path());
    ApiError::new(StatusCode::NOT_FOUND, "unknown_url", message)
}

async fn wrong_method(method: Method, uri: Uri) -> ApiError {
    let message = format!("{} does not take {method}", uri.path());
    ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
}
