//! `sensevox serve`: its flags, and the port and model that the server is given.

use std::net::TcpListener;

use anyhow::{Context, Result, ensure};
use axum::http::{HeaderValue, Uri};
use clap::Args;

use super::Usage;
use super::args::{ModelArgs, SpeechArgs};
use super::setup::Setup;
use crate::log::Log;
use crate::serve::{self, Access, Limits, Settings};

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

pub fn run(args: ServeArgs, serial: bool, log: &Log) -> Result<()> {
    let ServeArgs { host, port, api_key, allow_origin, partial_ms, limits, speech, model } = args;
    // An empty key is most likely a variable that was meant to be set, and must not open the server.
    let fits_a_header = |key: &String| !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic());
    let rule = "--api-key or SENSEVOX_API_KEY must be printable ASCII without spaces, and not empty";
    ensure!(api_key.as_ref().is_none_or(fits_a_header), Usage(rule.into()));
    let setup = Setup::new(&speech)?;
    // First, so that a port in use does not cost a model's download.
    let listener = TcpListener::bind((host.trim_matches(['[', ']']), port))
        .with_context(|| format!("cannot listen on {host}:{port}; --port chooses another port"))?;
    let address = listener.local_addr()?;
    if !address.ip().to_canonical().is_loopback() && api_key.is_none() {
        log.warn(format_args!("anyone who can reach {address} can use this server; set --api-key or SENSEVOX_API_KEY"));
    }
    let transcriber = setup.start(&model, serial, log)?;
    transcriber.ready()?;
    let access = Access::new(api_key, allow_origin);
    serve::run(listener, transcriber, Settings { options: setup.options, limits, partial_ms, access, serial }, log)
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
