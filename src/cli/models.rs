//! `sensevox models`.

use std::io::{self, Write};

use anyhow::Result;
use sensevox::hub::{self, Cache, Entry};

use super::args::ModelsAction;
use super::{Usage, download};
use crate::log::{Log, shown};

pub fn run(action: Option<ModelsAction>, log: &Log) -> Result<()> {
    let cache = Cache::from_env()?;
    let entries = |names: &[String]| names.iter().map(|name| entry_named(name)).collect::<Result<Vec<_>>>();
    let mut out = io::stdout();
    match action.unwrap_or(ModelsAction::List) {
        ModelsAction::List => {
            for entry in hub::catalogue() {
                let state = if cache.contains(entry) { "cached" } else { "" };
                let megabytes = entry.bytes() as f64 / 1e6;
                writeln!(out, "{:<15} {megabytes:>4.0} MB  {state:<6}  {}", entry.name(), entry.description())?;
                writeln!(out, "{:33}licence: {}", "", entry.licence())?;
            }
            writeln!(out, "\nThe cache is {}; SENSEVOX_MODELS moves it.", shown(cache.dir()))?;
        }
        ModelsAction::Pull { names, hub } => {
            for entry in entries(&names)? {
                let mut observer = download::observer(log);
                match cache.fetch(entry, hub.into(), &mut |done, total| observer(entry, done, total)) {
                    Ok(path) => writeln!(out, "{}", path.display())?,
                    Err(cause) => log.error(cause),
                }
            }
        }
        ModelsAction::Remove { names } => {
            for entry in entries(&names)? {
                let outcome = if cache.remove(entry)? { "was removed" } else { "is not in the cache" };
                log.info(format_args!("{} {outcome}", entry.name()));
            }
        }
    }
    Ok(())
}

fn entry_named(name: &str) -> Result<&'static Entry> {
    hub::find(name).ok_or_else(|| {
        let names: Vec<_> = hub::catalogue().iter().map(Entry::name).collect();
        Usage(format!("there is no model named {name:?}; the names are {}", names.join(", "))).into()
    })
}
