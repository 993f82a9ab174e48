//! Who may call the server: the API key, and the origins of web pages.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use subtle::ConstantTimeEq;
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::error::ApiError;
use super::{Server, warnings};

/// A browser cannot set a WebSocket's headers, so OpenAI takes the key in a subprotocol with this prefix.
const KEY_PROTOCOL: &str = "openai-insecure-api-key.";

pub struct Access {
    key: Option<String>,
    origins: Vec<HeaderValue>,
}

impl Access {
    pub fn new(key: Option<String>, origins: Vec<HeaderValue>) -> Self {
        Self { key, origins }
    }

    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }

    /// It mirrors any origin, so it belongs behind [`check_origin`].
    pub fn cors() -> CorsLayer {
        CorsLayer::new()
            .allow_origin(AllowOrigin::mirror_request())
            .allow_headers(AllowHeaders::mirror_request())
            .allow_methods([Method::GET, Method::POST])
            .expose_headers([header::RETRY_AFTER, warnings::MESSAGE_HEADER, warnings::CODE_HEADER])
    }

    fn accepts_key(&self, headers: &HeaderMap) -> bool {
        let Some(key) = &self.key else { return true };
        let is_key = |offered: &[u8]| bool::from(offered.ct_eq(key.as_bytes()));
        let holds_key = |(scheme, credentials): (&str, &str)| match scheme.to_ascii_lowercase().as_str() {
            "bearer" => is_key(credentials.trim().as_ref()),
            // Bazarr has no field for a key, but takes a password in the server's address.
            "basic" => BASE64_STANDARD
                .decode(credentials.trim())
                .is_ok_and(|pair| pair.splitn(2, |&byte| byte == b':').nth(1).is_some_and(is_key)),
            _ => false,
        };
        let protocols = texts(headers, header::SEC_WEBSOCKET_PROTOCOL).flat_map(|list| list.split(','));
        let mut in_protocols = protocols.filter_map(|protocol| protocol.trim().strip_prefix(KEY_PROTOCOL));
        texts(headers, header::AUTHORIZATION).filter_map(|value| value.split_once(' ')).any(holds_key)
            || in_protocols.any(|escaped| is_key(&percent_decode_str(escaped).collect::<Vec<_>>()))
    }

    fn accepts_origin(&self, origin: &HeaderValue, headers: &HeaderMap) -> bool {
        let site = origin.to_str().ok().and_then(|origin| origin.split_once("://")).map(|(_, site)| site);
        let is_own = |site: &str| texts(headers, header::HOST).any(|host| host.eq_ignore_ascii_case(site));
        // Any site can point its own name at this machine, and its pages then pass for ours. They still lack the key.
        self.origins.iter().any(|allowed| allowed == "*" || allowed == origin)
            || site.is_some_and(|site| is_own(site) && (self.has_key() || needs_no_dns(site)))
    }
}

pub async fn check_key(State(server): State<Arc<Server>>, request: Request, next: Next) -> Result<Response, ApiError> {
    if !server.access.accepts_key(request.headers()) {
        let message = "the API key is missing or wrong; send it as `Authorization: Bearer KEY`";
        return Err(ApiError::new(StatusCode::UNAUTHORIZED, "invalid_api_key", message));
    }
    Ok(next.run(request).await)
}

/// CORS alone would not do: a browser sends forms and opens WebSockets without asking first.
pub async fn check_origin(
    State(server): State<Arc<Server>>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let headers = request.headers();
    if let Some(origin) = headers.get(header::ORIGIN).filter(|origin| !server.access.accepts_origin(origin, headers)) {
        let message = format!(
            "pages from {origin:?} may not call this server; --allow-origin admits them, and --api-key admits those of its own host name"
        );
        return Err(ApiError::new(StatusCode::FORBIDDEN, "origin_not_allowed", message));
    }
    Ok(next.run(request).await)
}

fn texts(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok())
}

fn needs_no_dns(site: &str) -> bool {
    let is_literal = |host: &str| host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    site.parse::<Authority>().is_ok_and(|authority| is_literal(authority.host()))
}
