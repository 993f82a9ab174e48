//! The flags of `sensevox serve`.

use std::time::Duration;

use axum::http::{HeaderValue, Uri};
use clap::builder::RangedU64ValueParser;
use clap::{Args, value_parser};

use crate::cli::args::{ModelArgs, SpeechArgs};

#[derive(Args)]
pub struct ServeArgs {
    /// The address to listen on; 0.0.0.0 is every interface
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    pub host: String,
    /// The port; 0 takes a free one
    #[arg(long, default_value_t = 8040)]
    pub port: u16,
    /// Require this key on every route but /health and the page
    #[arg(long, value_name = "KEY", env = "SENSEVOX_API_KEY", hide_env_values = true)]
    pub api_key: Option<String>,
    /// Sites whose pages may call the server, as https://example.org, or * for any
    #[arg(long, value_name = "ORIGIN,…", value_delimiter = ',', value_parser = origin)]
    pub allow_origin: Vec<HeaderValue>,
    /// The least live audio between two partial results; 0 turns them off
    #[arg(long, value_name = "MS", default_value_t = 400)]
    pub partial_ms: u32,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub speech: SpeechArgs,
    #[command(flatten)]
    pub model: ModelArgs,
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// The largest upload, in MiB
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = count())]
    pub max_upload_mb: usize,
    /// The longest audio in an upload, or in one live turn
    #[arg(long, value_name = "S", default_value_t = 14_400, value_parser = value_parser!(u32).range(1..))]
    pub max_audio_seconds: u32,
    /// Uploads accepted and not yet answered
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = count())]
    pub max_queue: usize,
    /// Open connections, WebSockets included
    #[arg(long, value_name = "N", default_value_t = 512, value_parser = count())]
    pub max_connections: usize,
    /// How long a client may keep the server waiting
    #[arg(long, value_name = "S", default_value_t = 60, value_parser = value_parser!(u32).range(1..))]
    pub idle_seconds: u32,
}

impl Limits {
    pub fn upload_bytes(&self) -> usize {
        self.max_upload_mb.saturating_mul(1 << 20)
    }

    pub fn idle(&self) -> Duration {
        Duration::from_secs(self.idle_seconds.into())
    }
}

fn count() -> RangedU64ValueParser<usize> {
    (1..=1_000_000).into()
}

/// Gives the origin as a browser would send it.
fn origin(text: &str) -> Result<HeaderValue, &'static str> {
    let text = text.trim().trim_end_matches('/').to_ascii_lowercase();
    let is_bare = |uri: Uri| uri.scheme().is_some() && uri.path_and_query().is_none_or(|rest| rest == "/");
    let default_port = if text.starts_with("https:") { ":443" } else { ":80" };
    let origin = text.strip_suffix(default_port).unwrap_or(&text).parse().ok();
    let is_valid = text == "*" || text.parse().is_ok_and(is_bare);
    origin.filter(|_| is_valid).ok_or("give a scheme and a host, as in https://example.org, or *")
}
