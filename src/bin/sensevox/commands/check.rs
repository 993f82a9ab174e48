//! `sensevox check`.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use sensevox::Options;
use sensevox::hub::{self, Cache, DEFAULT_MODEL};
use sensevox::settings::Settings;

use super::setup::opener;
use crate::args::CheckArgs;
use crate::error::as_flag;
use crate::log::Log;

pub fn run(args: &CheckArgs, settings: &Settings, log: &Log) -> Result<()> {
    let model = match &settings.models.model {
        Some(_) => Some(opener(settings, log).locate_for(&settings.config, &Options::default())?),
        None => hub::find(DEFAULT_MODEL).and_then(|entry| {
            Cache::from_env().ok().filter(|cache| cache.contains(entry)).map(|cache| cache.path(entry))
        }),
    };
    if model.is_none() {
        log.note("checking the kernels alone; name a model with -m to check that too");
    }
    let observer = log.clone();
    let diagnosis =
        sensevox::check(model.as_deref(), &settings.config, move |event| observer.event(event))?.worded(as_flag);
    let report = if args.json { serde_json::to_string_pretty(&diagnosis)? } else { diagnosis.to_string() };
    writeln!(io::stdout(), "{report}")?;
    ensure!(diagnosis.faults() == 0, "the check found a fault; docs/troubleshooting.md says what each one means");
    Ok(())
}
