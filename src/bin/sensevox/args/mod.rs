//! The command line: its `commands` and their flags, other programs' `spellings`, and the user's `config_file`.

mod commands;
mod config_file;
mod flags;
mod groups;
mod help;
#[cfg(all(test, feature = "serve"))]
mod reference;
mod spellings;
mod values;

use std::fmt::Display;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{ArgMatches, CommandFactory, FromArgMatches};
use sensevox::settings::Overrides;

pub use commands::*;
use config_file::ConfigFile;
pub use groups::*;
pub use spellings::is_command;

/// Also gives the file that defaults came from. It ends the process after the help or a mistake.
pub fn parse() -> (Arguments, Overrides, Option<PathBuf>) {
    let words = spellings::translate(std::env::args_os()).unwrap_or_else(|mistake| refuse(mistake));
    if words.get(1..).is_some_and(|own| own == ["-h"]) {
        help::brief().print_help().ok();
        std::process::exit(0);
    }
    let mut command = Arguments::command();
    let mut matches = command.try_get_matches_from_mut(&words).unwrap_or_else(|mistake| mistake.exit());
    let ConfigArgs { config, no_config } = typed(&matches);
    // Shells run these as they start, and must not see a mistake in the file.
    let needs_none = no_config || matches!(matches.subcommand_name(), Some("completions" | "man"));
    let file = if needs_none { Ok(None) } else { ConfigFile::read(config.as_deref(), Arguments::command) };
    let mut file = file.unwrap_or_else(|mistake| refuse(mistake));
    if let Some(file) = &mut file {
        let (command, given) = innermost(&command, &matches);
        file.yield_to(command, given);
        matches = file.apply(Arguments::command()).get_matches_from(&words);
    }
    (typed(&matches), flags::overrides(innermost(&command, &matches).1), file.map(|file| file.path))
}

fn typed<T: FromArgMatches>(matches: &ArgMatches) -> T {
    T::from_arg_matches(matches).unwrap_or_else(|mistake| mistake.exit())
}

fn innermost<'a>(command: &'a clap::Command, matches: &'a ArgMatches) -> (&'a clap::Command, &'a ArgMatches) {
    let inner = matches.subcommand().and_then(|(name, matches)| Some((command.find_subcommand(name)?, matches)));
    inner.map_or((command, matches), |(command, matches)| innermost(command, matches))
}

fn refuse(mistake: impl Display) -> ! {
    clap::Error::raw(ErrorKind::InvalidValue, format!("{mistake:#}\n")).exit()
}
