//! The `sensevox` command. It uses only the library's public API.

mod cli;
mod log;
mod message;
#[cfg(feature = "serve")]
mod serve;

fn main() -> std::process::ExitCode {
    cli::run()
}
