//! `sensevox serve`: the ports and model that the server is given.

use std::net::{SocketAddr, TcpListener};

use anyhow::{Context, Result, ensure};
use sensevox::hub::{self, Cache, DEFAULT_SPEAKER_MODEL};
use sensevox::settings::Settings;

use super::setup::Setup;
use crate::args::ServeArgs;
use crate::error::Usage;
use crate::log::Log;
use crate::serve::{self, Access, Service};

pub fn run(args: ServeArgs, settings: Settings, log: &Log) -> Result<()> {
    let ServeArgs { host, port, wyoming, api_key, allow_origin, partial_ms, limits, speech } = args;
    // An empty key is most likely a variable that was meant to be set, and must not open the server.
    let fits_a_header = |key: &String| !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic());
    let rule = "--api-key or SENSEVOX_API_KEY must be printable ASCII without spaces, and not empty";
    ensure!(api_key.as_ref().is_none_or(fits_a_header), Usage(rule.into()));
    let mut setup = Setup::new(settings, &speech, log)?;
    // The speaker model shares the first engine and cannot join it later, so one that is at hand is loaded unasked.
    let is_sound = |(entry, cache): (_, Cache)| cache.contains(entry) && cache.damaged(entry).is_empty();
    let is_at_hand = || hub::find(DEFAULT_SPEAKER_MODEL).zip(Cache::from_env().ok()).is_some_and(is_sound);
    let speaker_model = &mut setup.settings.config.speaker_model;
    *speaker_model = speaker_model.take().or_else(|| is_at_hand().then(|| DEFAULT_SPEAKER_MODEL.into()));
    setup.keeps_speaker_model = true;
    // First, so that a port in use does not cost a model's download.
    let listener = TcpListener::bind((host.trim_matches(['[', ']']), port))
        .with_context(|| format!("cannot listen on {host}:{port}; --port chooses another port"))?;
    let address = listener.local_addr()?;
    if !address.ip().to_canonical().is_loopback() && api_key.is_none() {
        log.warn(format_args!("anyone who can reach {address} can use this server; set --api-key or SENSEVOX_API_KEY"));
    }
    let wyoming = wyoming.map(|port| listen_for_wyoming(SocketAddr::new(address.ip(), port), log)).transpose()?;
    let transcriber = setup.start(log)?;
    transcriber.ready()?;
    let access = Access::new(api_key, allow_origin);
    let service = Service { wyoming, settings: setup.settings, limits, partial_ms, access };
    serve::run(listener, transcriber, service, log)
}

fn listen_for_wyoming(address: SocketAddr, log: &Log) -> Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .with_context(|| format!("cannot listen on {address}; --wyoming chooses another port"))?;
    let exposure =
        format!("the Wyoming protocol has no key, so anyone who can reach {} can use it", listener.local_addr()?);
    if address.ip().to_canonical().is_loopback() {
        log.info(format_args!("{exposure}; --host 0.0.0.0 opens it to other machines"));
    } else {
        log.warn(exposure);
    }
    Ok(listener)
}
