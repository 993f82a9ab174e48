//! `sensevox check`.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use sensevox::Options;
use sensevox::hub::{self, Cache, DEFAULT_MODEL};

use super::args::CheckArgs;
use super::setup::{hardware, opener};
use crate::log::Log;
use crate::message::with_flags;

pub fn run(args: &CheckArgs, serial: bool, log: &Log) -> Result<()> {
    let mut config = hardware(&args.model, log)?;
    config.serial = serial;
    let model = match &args.model.model {
        Some(_) => Some(opener(&args.model, log).locate(&Options::default())?),
        None => hub::find(DEFAULT_MODEL).and_then(|entry| {
            Cache::from_env().ok().filter(|cache| cache.contains(entry)).map(|cache| cache.path(entry))
        }),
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
