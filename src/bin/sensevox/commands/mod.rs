//! A module for each command, and what several of them need to `setup` and `download` a model.

mod bench;
mod check;
mod convert;
mod devices;
mod download;
mod eval;
mod models;
#[cfg(feature = "serve")]
mod serve;
mod setup;
mod transcribe;

use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::CommandFactory;
use sensevox::Backend;
use sensevox::settings::{Overrides, Settings};

use crate::args::{Arguments, Command};
use crate::log::{Log, shown};

const NVIDIA: u32 = 0x10DE;

pub fn run(arguments: Arguments, overrides: &Overrides, log: &Log) -> Result<()> {
    let mut settings = overrides.apply(&Settings::default())?;
    settings.config.serial = arguments.verbosity.serial;
    if arguments.only_nvidia && settings.config.backend == Backend::Vulkan {
        log.note("--backend cuda runs Vulkan on an NVIDIA device; CUDA is not needed");
        settings.config.vendor_id = Some(NVIDIA);
    }
    match arguments.command {
        None => transcribe::run(arguments.transcribe, settings, log),
        Some(Command::Align(align)) => transcribe::run(align.into(), settings, log),
        Some(Command::Devices { json }) => devices::run(json, log),
        Some(Command::Models { action }) => models::run(action, &settings, log),
        Some(Command::Convert(convert)) => convert::run(&convert, &settings.style, log),
        Some(Command::Check(check)) => check::run(&check, &settings, log),
        Some(Command::Bench(bench)) => bench::run(&bench, settings, log),
        Some(Command::Eval(eval)) => eval::run(eval, settings, log),
        #[cfg(feature = "serve")]
        Some(Command::Serve(serve)) => serve::run(serve, settings, log),
        Some(Command::Completions { shell }) => {
            // The generator panics if a write fails, as into a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "sensevox", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
        Some(Command::Man { folder: None }) => {
            Ok(clap_mangen::Man::new(Arguments::command()).render(&mut io::stdout())?)
        }
        Some(Command::Man { folder: Some(folder) }) => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Arguments::command(), &folder))
            .with_context(|| format!("cannot write the pages into {}", shown(&folder))),
    }
}

/// Leaves the model and the device to the operating system, which frees them much faster than a driver does. After a
/// failure a graph may still be running, and an exit must not pull the driver from under it.
fn release(transcriber: sensevox::Transcriber, log: &Log) {
    if !log.has_errors() {
        std::mem::forget(transcriber);
    }
}
