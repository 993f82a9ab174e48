//! `sensevox models`.

use std::io::{self, Write};

use anyhow::Result;
use sensevox::hub::{Cache, full_name};
use sensevox::settings::Settings;

use super::download;
use crate::args::ModelsAction;
use crate::error::Usage;
use crate::log::{Log, shown};

pub fn run(action: Option<ModelsAction>, settings: &Settings, log: &Log) -> Result<()> {
    let cache = Cache::from_env()?;
    let mut out = io::stdout();
    match action.unwrap_or(ModelsAction::List) {
        ModelsAction::List => {
            for entry in &cache.entries() {
                let state = if cache.can_run(entry) { "cached" } else { "" };
                let megabytes = entry.bytes() as f64 / 1e6;
                writeln!(out, "{:<15} {megabytes:>4.0} MB  {state:<6}  {}", entry.name(), entry.description())?;
                writeln!(out, "{:33}licence: {}", "", entry.licence())?;
            }
            writeln!(out, "\nThe cache is {}; SENSEVOX_MODELS moves it.", shown(cache.dir()))?;
        }
        ModelsAction::Pull { names } => {
            let resolve = |name: &String| cache.resolve(full_name(name))?.ok_or_else(|| unknown(name, &cache));
            for entry in names.iter().map(resolve).collect::<Result<Vec<_>>>()? {
                let damaged = cache.damaged(&entry);
                for path in &damaged {
                    log.warn(format_args!("{} is not the published file, and is fetched again", shown(path)));
                }
                let mut observer = download::observer(log);
                let (quantize, hub) = (settings.config.quantize, settings.models.hub);
                match cache.pull(&entry, &damaged, quantize, hub, &mut |done, total| observer(&entry, done, total)) {
                    Ok(path) => writeln!(out, "{}", path.display())?,
                    Err(cause) => log.error(cause),
                }
            }
        }
        ModelsAction::Remove { names } => {
            let known = cache.entries();
            let find = |name: &String| {
                known.iter().find(|entry| entry.name() == full_name(name)).ok_or_else(|| unknown(name, &cache))
            };
            for entry in names.iter().map(find).collect::<Result<Vec<_>>>()? {
                let outcome = if cache.remove(entry)? { "was removed" } else { "is not in the cache" };
                log.info(format_args!("{} {outcome}", entry.name()));
            }
        }
    }
    Ok(())
}

fn unknown(name: &str, cache: &Cache) -> anyhow::Error {
    let names: Vec<_> = cache.entries().iter().map(|entry| entry.name().to_owned()).collect();
    Usage(format!("there is no model named {name:?}; the names are {}", names.join(", "))).into()
}
