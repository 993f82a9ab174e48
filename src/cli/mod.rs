//! Parses the command line, runs the command, and turns its outcome into an exit status.

mod args;
mod atomic;
mod batch;
mod bench;
mod check;
mod convert;
mod devices;
mod download;
mod eval;
mod help;
mod inputs;
mod interrupt;
mod job;
mod languages;
mod listed_path;
mod live_file;
mod live_output;
mod manifest;
mod microphone;
mod models;
mod naming;
mod output_file;
mod overwrite;
mod partial;
mod plan;
mod presentation;
mod progress;
mod renderer;
mod resume;
#[cfg(feature = "serve")]
mod serve;
mod settings;
mod setup;
mod shard;
mod spellings;
mod transcribe;
mod values;
mod wildcards;

use std::fmt;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use sensevox::ErrorKind;

use args::{Arguments, Command};
use interrupt::Interrupted;
#[cfg(all(unix, feature = "serve"))]
pub use interrupt::ignores_hangup;

use crate::log::{Log, shown};
use crate::message;

/// Stands for standard input or output in place of a path.
const STANDARD_STREAM: &str = "-";

/// A mistake on the command line.
#[derive(Debug)]
struct Usage(String);

impl fmt::Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

pub fn run() -> ExitCode {
    interrupt::survive_file_size_limit();
    let arguments = match spellings::translate(std::env::args_os()) {
        Ok(arguments) if arguments.get(1..).is_some_and(|own| own == ["-h"]) => {
            help::brief().print_help().ok();
            return ExitCode::SUCCESS;
        }
        Ok(arguments) => Arguments::parse_from(arguments),
        Err(mistake) => clap::Error::raw(clap::error::ErrorKind::UnknownArgument, format!("{mistake}\n")).exit(),
    };
    let log = Log::new(&arguments.verbosity);
    log.mute_decoder_panics();
    match dispatch(arguments, &log) {
        Ok(()) => {}
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::BrokenPipe) => {}
        Err(error) => {
            if let Some(&Interrupted(status)) = error.downcast_ref() {
                return ExitCode::from(status);
            }
            log.error(message::of_error(&error));
            let misused = error.downcast_ref::<sensevox::Error>().is_some_and(|error| error.kind() == ErrorKind::Usage);
            if misused || error.is::<Usage>() {
                return ExitCode::from(2);
            }
        }
    }
    if log.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

fn dispatch(arguments: Arguments, log: &Log) -> Result<()> {
    match arguments.command {
        None => transcribe::run(arguments.transcribe, arguments.verbosity.serial, log),
        Some(Command::Align(align)) => transcribe::run(align.into(), arguments.verbosity.serial, log),
        Some(Command::Devices { json }) => devices::run(json, log),
        Some(Command::Models { action }) => models::run(action, log),
        Some(Command::Convert(convert)) => convert::run(&convert, log),
        Some(Command::Check(check)) => check::run(&check, arguments.verbosity.serial, log),
        Some(Command::Bench(bench)) => bench::run(&bench, arguments.verbosity.serial, log),
        Some(Command::Eval(eval)) => eval::run(eval, arguments.verbosity.serial, log),
        #[cfg(feature = "serve")]
        Some(Command::Serve(serve)) => serve::run(serve, arguments.verbosity.serial, log),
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
