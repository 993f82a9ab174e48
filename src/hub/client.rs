//! Where the hubs are, and the HTTP settings that reach them.

use std::env;
use std::sync::Arc;
use std::time::Duration;

use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use super::Entry;
use super::catalogue::PinnedFile;

/// A site that models are downloaded from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Hub {
    /// `huggingface.co`, or the mirror that `HF_ENDPOINT` names.
    #[default]
    HuggingFace,
    /// `modelscope.cn`, which is reachable from China. It lacks some models.
    ModelScope,
}

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Client {
    pub huggingface: String,
    pub modelscope: String,
    pub proxy: Option<Proxy>,
    /// The longest silence within a reply. The whole has no limit, since lines can be very slow.
    pub stall_timeout: Duration,
    /// The wait before a retry; it doubles while retries gain nothing.
    pub retry_pause: Duration,
}

impl Client {
    pub fn from_env() -> Self {
        let mirror = env::var("HF_ENDPOINT").ok().filter(|endpoint| !endpoint.is_empty());
        Self {
            huggingface: mirror.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/').to_owned(),
            modelscope: "https://modelscope.cn".to_owned(),
            proxy: Proxy::try_from_env(),
            stall_timeout: Duration::from_secs(30),
            retry_pause: Duration::from_millis(500),
        }
    }

    pub fn url(&self, hub: Hub, Entry(record): &Entry, file: &PinnedFile) -> String {
        match hub {
            Hub::HuggingFace => {
                format!("{}/{}/resolve/{}/{}", self.huggingface, record.repo, record.revision, file.name)
            }
            Hub::ModelScope => format!("{}/models/{}/resolve/master/{}", self.modelscope, record.repo, file.name),
        }
    }

    pub fn agent(&self) -> Agent {
        #[allow(deprecated, reason = "ring builds with a C compiler alone, and every download is pinned by its hash")]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let tls =
            TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(crypto);
        Agent::config_builder()
            .user_agent(concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION")))
            .tls_config(tls.build())
            .proxy(self.proxy.clone())
            .timeout_resolve(Some(CONNECT_TIMEOUT))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(self.stall_timeout))
            .timeout_per_write(Some(self.stall_timeout))
            .build()
            .new_agent()
    }
}
