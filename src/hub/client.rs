//! Where the hubs are, and the HTTP requests that reach them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ureq::http::{Method, Request, Response, Uri, header};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy};

use super::catalogue::PinnedFile;
use super::error::Cause;
use super::{Entry, environment};
use crate::settings::Hub;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 10;

pub(super) struct Client {
    pub huggingface: String,
    pub modelscope: String,
    /// For `huggingface` alone.
    pub token: Option<String>,
    /// Where Hugging Face's own tools keep their downloads.
    pub huggingface_cache: Option<PathBuf>,
    pub proxy: Option<Proxy>,
    /// The longest silence within a reply. The whole has no limit, since lines can be very slow.
    pub stall_timeout: Duration,
    /// The wait before a retry; it doubles while retries gain nothing.
    pub retry_pause: Duration,
}

/// The end of a chain of redirects.
pub(super) struct Answer {
    pub reply: Result<Response<Body>, Cause>,
    /// The host that was asked last, if that is not the first.
    pub other_host: Option<String>,
}

impl Client {
    pub fn from_env() -> Self {
        let mirror = environment::variable("HF_ENDPOINT");
        Self {
            huggingface: mirror.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/').to_owned(),
            modelscope: "https://modelscope.cn".to_owned(),
            token: environment::variable("HF_TOKEN"),
            huggingface_cache: environment::huggingface_cache(),
            proxy: environment::proxy(),
            stall_timeout: Duration::from_secs(30),
            retry_pause: Duration::from_millis(500),
        }
    }

    pub fn url(&self, hub: Hub, Entry(record): &Entry, file: &PinnedFile) -> String {
        match hub {
            Hub::HuggingFace => {
                format!("{}/{}/resolve/{}/{}", self.huggingface, record.repo, record.revision, file.source())
            }
            Hub::ModelScope => {
                let revision = if record.only_on_modelscope { &record.revision } else { "master" };
                format!("{}/models/{}/resolve/{revision}/{}", self.modelscope, record.repo, file.source())
            }
        }
    }

    /// Asks for `url` from the byte `offset` on. Redirects are followed here, because the token must go with those
    /// that stay on the hub and with no others.
    pub fn request(&self, method: &Method, url: &str, offset: u64) -> Answer {
        let (agent, first_host, mut url) = (self.agent(), host_of(url), url.to_owned());
        for _ in 0..=MAX_REDIRECTS {
            let reply = self.request_once(&agent, method, &url, offset);
            let redirect = reply.as_ref().ok().filter(|reply| reply.status().is_redirection());
            match redirect.and_then(|reply| header_text(reply, header::LOCATION)) {
                Some(location) => url = join(&url, location),
                None => {
                    let other_host = host_of(&url).filter(|host| Some(host) != first_host.as_ref());
                    return Answer { reply: reply.and_then(check_status), other_host };
                }
            }
        }
        Answer { reply: Err(Cause::NoReply { error: ureq::Error::TooManyRedirects, proxy: None }), other_host: None }
    }

    fn request_once(&self, agent: &Agent, method: &Method, url: &str, offset: u64) -> Result<Response<Body>, Cause> {
        // Sizes and ranges count the file's own bytes, not compressed ones.
        let mut request = Request::builder().method(method).uri(url).header(header::ACCEPT_ENCODING, "identity");
        if offset > 0 {
            request = request.header(header::RANGE, format!("bytes={offset}-"));
        }
        // A mirror whose URL holds a password needs the header for that.
        let is_hub = origin(url) == origin(&self.huggingface) && !origin(url).contains('@');
        if let Some(token) = self.token.as_ref().filter(|_| is_hub) {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        let reply = request.body(()).map_err(ureq::Error::from).and_then(|request| agent.run(request));
        reply.map_err(|error| Cause::NoReply { error, proxy: self.proxy_for(url) })
    }

    fn proxy_for(&self, url: &str) -> Option<String> {
        let (proxy, uri) = (self.proxy.as_ref()?, url.parse().ok()?);
        (!proxy.is_no_proxy(&uri)).then(|| format!("{}:{}", proxy.host(), proxy.port()))
    }

    fn agent(&self) -> Agent {
        #[allow(deprecated, reason = "ring builds with a C compiler alone, and every download is pinned by its hash")]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let tls =
            TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(crypto);
        Agent::config_builder()
            .user_agent(concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION")))
            .tls_config(tls.build())
            .proxy(self.proxy.clone())
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_resolve(Some(CONNECT_TIMEOUT))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(self.stall_timeout))
            .timeout_per_write(Some(self.stall_timeout))
            .build()
            .new_agent()
    }
}

pub(super) fn header_text(reply: &Response<Body>, name: header::HeaderName) -> Option<&str> {
    reply.headers().get(name)?.to_str().ok()
}

fn check_status(reply: Response<Body>) -> Result<Response<Body>, Cause> {
    match reply.status().as_u16() {
        200 | 206 => Ok(reply),
        416 => Err(Cause::WrongRange),
        code => Err(Cause::Status { code, retry_after: retry_after(&reply) }),
    }
}

/// The header holds either seconds or a date.
fn retry_after(reply: &Response<Body>) -> Option<Duration> {
    let value = header_text(reply, header::RETRY_AFTER)?;
    let until_date = || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.parse().map(Duration::from_secs).ok().or_else(until_date)
}

/// The URL up to its path.
fn origin(url: &str) -> &str {
    let authority = url.find("://").map_or(0, |scheme| scheme + 3);
    url[authority..].find(['/', '?']).map_or(url, |end| &url[..authority + end])
}

/// The host and any port, without a password.
fn host_of(url: &str) -> Option<String> {
    Some(url.parse::<Uri>().ok()?.authority()?.as_str().rsplit('@').next()?.to_owned())
}

/// The URL that a `Location` header means.
fn join(base: &str, location: &str) -> String {
    if location.starts_with("//") {
        format!("{}:{location}", base.split(':').next().unwrap_or_default())
    } else if location.starts_with('/') {
        format!("{}{location}", origin(base))
    } else if location.parse::<Uri>().is_ok_and(|uri| uri.scheme().is_some()) {
        location.to_owned()
    } else {
        let path = base[origin(base).len()..].split('?').next().unwrap_or_default();
        format!("{}{}/{location}", origin(base), path.rsplit_once('/').map_or("", |(folder, _)| folder))
    }
}

#[cfg(test)]
mod tests {
    use super::join;

    #[test]
    fn every_form_of_location_is_followed() {
        for (location, url) in [
            ("http://cdn.test/x?y=/z", "http://cdn.test/x?y=/z"),
            ("//cdn.test/x", "https://cdn.test/x"),
            ("/x", "https://hub.test:8/x"),
            ("x", "https://hub.test:8/a/x"),
        ] {
            assert_eq!(join("https://hub.test:8/a/b?c=/d", location), url);
        }
    }
}
