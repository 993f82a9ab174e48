//! The environment variables that downloads share with other programs.

use std::env;
use std::path::PathBuf;

use ureq::Proxy;

/// The most specific first, and lower case before upper, as in curl. ureq's own order starts with `ALL_PROXY`.
const PROXY_VARIABLES: [&str; 6] = ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "http_proxy", "HTTP_PROXY"];

/// An empty variable counts as unset.
pub(super) fn variable(name: &str) -> Option<String> {
    Some(env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(super) fn folder(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Without any variable, this is Windows' system proxy.
pub(super) fn proxy() -> Option<Proxy> {
    let Some(named) = PROXY_VARIABLES.iter().find_map(|name| Proxy::new(&variable(name)?).ok()) else {
        return Proxy::try_from_env();
    };
    let mut builder = Proxy::builder(named.protocol()).host(named.host()).port(named.port());
    if let Some(username) = named.username() {
        builder = builder.username(username);
    }
    if let Some(password) = named.password() {
        builder = builder.password(password);
    }
    let direct = variable("NO_PROXY").or_else(|| variable("no_proxy")).unwrap_or_default();
    direct.split(',').fold(builder, |builder, host| builder.no_proxy(host.trim())).build().ok()
}

/// Hugging Face's tools use `~/.cache` on every system.
pub(super) fn huggingface_cache() -> Option<PathBuf> {
    let caches = || folder("XDG_CACHE_HOME").or_else(|| Some(dirs::home_dir()?.join(".cache")));
    let home = || folder("HF_HOME").or_else(|| Some(caches()?.join("huggingface")));
    folder("HF_HUB_CACHE").or_else(|| Some(home()?.join("hub")))
}
