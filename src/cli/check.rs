//! `sensevox check`.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use sensevox::hub::Cache;

use super::args::CheckArgs;
use super::models::entry_named;
use super::setup::{DEFAULT_MODEL, hardware, named_model};
use crate::log::Log;
use crate::message::with_flags;

pub fn run(args: &CheckArgs, serial: bool, log: &Log) -> Result<()> {
    let mut config = hardware(&args.model, log)?;
    config.serial = serial;
    let model = match &args.model.model {
        Some(model) => Some(named_model(model, args.model.hub, log)?),
        None => {
            let entry = entry_named(DEFAULT_MODEL)?;
            Cache::from_env().ok().filter(|cache| cache.contains(entry)).map(|cache| cache.path(entry))
        }
    };
    if model.is_none() {
        log.note("checking the kernels alone; name a model with -m to check that too");
    }
    let observer = log.clone();
    let diagnosis = sensevox::check(model.as_deref(), &config, move |event| observer.event(event))?;
    let report = if args.json { serde_json::to_string_pretty(&diagnosis)? } else { diagnosis.to_string() };
    writeln!(io::stdout(), "{}", with_flags(report))?;
    ensure!(diagnosis.faults() == 0, "the check found a fault; docs/troubleshooting.md says what each one means");
    Ok(())
}
