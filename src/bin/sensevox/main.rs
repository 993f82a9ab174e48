//! The `sensevox` command. It uses only the library's public API.
//!
//! `args` parses the command line, and `commands` runs it. A `batch` takes `inputs` to `outputs`, which are kept in
//! `files`; `serve` is the server.

mod args;
mod batch;
mod commands;
mod error;
mod files;
mod inputs;
mod interrupt;
mod log;
mod outputs;
#[cfg(feature = "serve")]
mod serve;

use std::io;
use std::process::ExitCode;

use sensevox::ErrorKind;

use error::Usage;
use interrupt::Interrupted;
use log::{Log, shown};

fn main() -> ExitCode {
    interrupt::survive_file_size_limit();
    let (arguments, overrides, config_file) = args::parse();
    let log = Log::new(&arguments.verbosity);
    log.mute_decoder_panics();
    config_file.inspect(|path| log.detail(format_args!("defaults from {}", shown(path))));
    match commands::run(arguments, &overrides, &log) {
        Ok(()) => {}
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::BrokenPipe) => {}
        Err(error) => {
            if let Some(&Interrupted(status)) = error.downcast_ref() {
                return ExitCode::from(status);
            }
            log.error(error::describe(&error));
            let misused = error.downcast_ref::<sensevox::Error>().is_some_and(|error| error.kind() == ErrorKind::Usage);
            if misused || error.is::<Usage>() {
                return ExitCode::from(2);
            }
        }
    }
    if log.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
