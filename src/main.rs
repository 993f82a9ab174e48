//! The `sensevox` command. It uses only the library's public API.

mod cli;

fn main() -> std::process::ExitCode {
    cli::run()
}
