//! `-h` shows what fits a screen, and `--help` everything.

use clap::builder::Resettable;
use clap::{Command, CommandFactory};

use super::Arguments;

const ESSENTIAL: [&str; 8] = ["inputs", "output", "output_dir", "format", "language", "model", "diarize", "translate"];
const TEMPLATE: &str = "{about}\n\nUsage: sensevox [OPTIONS] INPUT...\n\n{positionals}\n{options}{after-help}";

pub fn brief() -> Command {
    let all = Arguments::command();
    let commands = Vec::from_iter(all.get_subcommands().map(Command::get_name)).join(", ");
    let shown = all.get_arguments().filter(|argument| ESSENTIAL.contains(&argument.get_id().as_str()));
    let arguments = shown.map(|argument| argument.clone().help_heading(None).group(Resettable::Reset));
    let more = format!("Commands: {commands}\n\nsensevox --help lists every option, with examples.");
    let brief = Command::new("sensevox").about(all.get_about().cloned().unwrap_or_default()).args(arguments);
    brief.disable_help_flag(true).max_term_width(120).help_template(TEMPLATE).after_help(more)
}
