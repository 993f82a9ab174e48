//! `sensevox models`, and downloads with a progress bar.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use sensevox::hub::{self, Cache, Entry, Hub};

use super::Usage;
use super::args::{HubName, ModelsAction};
use crate::log::{Log, shown};
use crate::message;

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
                match fetch(entry, hub, log) {
                    Ok(path) => writeln!(out, "{}", path.display())?,
                    Err(cause) => log.error(message::of_error(&cause)),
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

pub fn entry_named(name: &str) -> Result<&'static Entry> {
    hub::find(name).ok_or_else(|| {
        let names: Vec<_> = hub::catalogue().iter().map(Entry::name).collect();
        Usage(format!("there is no model named {name:?}; the names are {}", names.join(", "))).into()
    })
}

/// The model's place in the cache, after downloading it if need be.
pub fn fetch(entry: &Entry, hub: HubName, log: &Log) -> Result<PathBuf> {
    let hub = match hub {
        HubName::Huggingface => Hub::HuggingFace,
        HubName::Modelscope => Hub::ModelScope,
    };
    let cache = Cache::from_env()?;
    let mut bar = None;
    let mut show = |held, total| {
        let bar = bar.get_or_insert_with(|| {
            let (name, megabytes) = (entry.name(), total as f64 / 1e6);
            log.info(format_args!(
                "downloading {name} ({megabytes:.0} MB; {}) to {}",
                entry.licence(),
                shown(cache.dir())
            ));
            log.bar(total, "{wide_bar} {decimal_bytes}, {decimal_bytes_per_sec}, {eta} left").with_position(held)
        });
        bar.set_position(held);
    };
    Ok(cache.fetch(entry, hub, &mut show)?)
}
