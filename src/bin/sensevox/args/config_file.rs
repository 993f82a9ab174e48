//! The user's own defaults, from a TOML file whose keys are the long flags' names.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint};
use encoding_rs_io::DecodeReaderBytesBuilder;
use toml::de::{DeTable, DeValue};

use crate::inputs::is_pipe;
use crate::log::shown;

/// As defaults, these would make every run read or replace the same file, or misread its input.
const FOR_ONE_RUN: [&str; 17] = [
    "output",
    "mic",
    "once",
    "rename",
    "manifest",
    "files-from",
    "shard",
    "start",
    "end",
    "raw",
    "raw-format",
    "references",
    "hypotheses",
    "rttm",
    "config",
    "no-config",
    "only-nvidia",
];
const FORMATS: [&str; 4] = ["format", "srt", "vtt", "json"];

pub struct ConfigFile {
    pub path: PathBuf,
    defaults: Vec<(String, Vec<OsString>)>,
}

impl ConfigFile {
    /// The one that is named, or else the user's own if there is one.
    pub fn read(named: Option<&Path>, command: fn() -> Command) -> Result<Option<Self>> {
        let own = || Some(dirs::config_dir()?.join("sensevox").join("config.toml"));
        let Some(path) = named.map(Path::to_owned).or_else(own) else { return Ok(None) };
        let decode = |file| io::read_to_string(DecodeReaderBytesBuilder::new().strip_bom(true).build(file));
        let text = match File::open(&path).and_then(decode) {
            // Not only if it is missing: a service's user may be unable to look into its home.
            Err(_) if named.is_none() && path.symlink_metadata().is_err() => return Ok(None),
            read => read.with_context(|| format!("cannot read {}", shown(&path)))?,
        };
        let place = |offset: usize| format!("{}, line {}", shown(&path), 1 + text[..offset].matches('\n').count());
        // Without the line's own text, which may hold the server's key.
        let table = DeTable::parse(&text)
            .map_err(|cause| anyhow!("{}: {}", place(cause.span().map_or(0, |span| span.start)), cause.message()))?;
        let command = command();
        let (flags, mut defaults) = (long_flags(&command), Vec::new());
        for (key, value) in table.get_ref() {
            let name = key.get_ref().replace('_', "-");
            let values = find(&name, &flags).and_then(|flag| values(flag, value.get_ref(), &path));
            let values = values.with_context(|| place(key.span().start))?;
            defaults.push((name, values));
        }
        Ok(Some(Self { path, defaults }))
    }

    /// Drops the defaults that the flags of this run contradict. `command` is the one that they were given to.
    pub fn yield_to(&mut self, command: &Command, matches: &ArgMatches) {
        let is_given = |flag: &&Arg| matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine);
        let given = Vec::from_iter(command.get_arguments().filter(is_given));
        let has = |name: &str| given.iter().any(|flag| flag.get_long() == Some(name));
        let first = |id| matches.try_get_raw(id).ok().flatten().and_then(|mut values| values.next());
        let names_a_format = FORMATS.into_iter().any(has)
            || has("manifest")
            || first("output").is_some_and(|path| Path::new(path).extension().is_some());
        // The outputs of all pipes would have one name, and scripts that give -a or -f read standard output.
        let mut inputs =
            ["inputs", "audio"].into_iter().flat_map(|id| matches.try_get_raw(id).ok().flatten()).flatten();
        let has_own_output = has("output")
            || has("mic")
            || inputs.any(|path| is_pipe(path.as_ref()))
            || given.iter().any(|flag| flag.get_long().is_none() && !flag.is_positional());
        let has_folder = has("output-dir") || self.defaults.iter().any(|(name, _)| name == "output-dir");
        let excludes = |one: &Arg, other: &Arg| command.get_arg_conflicts_with(one).contains(&other);
        self.defaults.retain(|(name, values)| {
            let own = command.get_arguments().find(|flag| flag.get_long() == Some(name) && !flag.is_hide_set());
            let is_contradicted = match name.as_str() {
                "output-dir" => has_own_output,
                "skip-existing" => has_own_output || !has_folder,
                "backend" => values[0].eq_ignore_ascii_case("cpu") && (has("device") || has("kernels")),
                "device" | "kernels" => first("backend").is_some_and(|backend| backend.eq_ignore_ascii_case("cpu")),
                name => names_a_format && FORMATS.contains(&name),
            };
            !is_contradicted
                && own.is_some_and(|own| !given.iter().any(|flag| excludes(flag, own) || excludes(own, flag)))
        });
    }

    /// As clap's defaults, they lose to a flag and to the environment.
    pub fn apply(&self, command: Command) -> Command {
        let with_default = |flag: Arg| match self.defaults.iter().find(|(name, _)| flag.get_long() == Some(name)) {
            Some((_, values)) => flag.default_values(values),
            None => flag,
        };
        command.mut_args(with_default).mut_subcommands(|command| self.apply(command))
    }
}

fn long_flags(command: &Command) -> Vec<(&str, &Arg)> {
    let own = command.get_arguments().filter_map(|flag| Some((flag.get_long()?, flag)));
    own.chain(command.get_subcommands().flat_map(long_flags)).collect()
}

fn find<'a>(name: &str, flags: &[(&str, &'a Arg)]) -> Result<&'a Arg> {
    ensure!(!FOR_ONE_RUN.contains(&name), "{name} cannot be a default; give --{name} on the command line");
    flags.iter().find(|(long, _)| *long == name).map(|(_, flag)| *flag).with_context(|| {
        let likeness =
            |long: &str| strsim::sorensen_dice(name, long) + strsim::normalized_damerau_levenshtein(name, long);
        let keys = flags.iter().map(|(long, _)| *long).filter(|long| !FOR_ONE_RUN.contains(long));
        let nearest = keys.max_by(|one, other| likeness(one).total_cmp(&likeness(other))).unwrap_or_default();
        format!("there is no key {name:?}; the nearest is {nearest}")
    })
}

fn values(flag: &Arg, value: &DeValue, file: &Path) -> Result<Vec<OsString>> {
    let name = flag.get_long().unwrap_or_default();
    let items = match value {
        DeValue::Array(items) if matches!(flag.get_action(), ArgAction::Append) => {
            items.iter().map(|item| item.get_ref()).collect()
        }
        _ => vec![value],
    };
    let text = |item: &DeValue| {
        let text = match (item, flag.get_action().takes_values()) {
            (DeValue::Boolean(is_on), false) => return Ok(is_on.to_string().into()),
            (_, false) => bail!("{name} must be true or false, without quotes"),
            (DeValue::String(text), _) => text.to_string(),
            (DeValue::Integer(number), _) => i64::from_str_radix(number.as_str(), number.radix())?.to_string(),
            (DeValue::Float(number), _) => number.as_str().into(),
            _ => bail!("{name} must be one number, or text in quotes"),
        };
        check(flag, &text).with_context(|| format!("{name} cannot be {text:?}"))?;
        Ok(match text.split_once('=') {
            Some((speaker, path)) if name == "voice" => [speaker.into(), locate(path, Some(file))].join("=".as_ref()),
            _ if flag.get_value_hint() == ValueHint::AnyPath => locate(&text, (name != "output-dir").then_some(file)),
            _ => text.into(),
        })
    };
    items.into_iter().map(text).collect()
}

/// With the flag's own parser.
fn check(flag: &Arg, text: &str) -> Result<()> {
    let alone =
        Arg::new("value").value_parser(flag.get_value_parser().clone()).value_delimiter(flag.get_value_delimiter());
    let command = Command::new("").arg(alone.ignore_case(flag.is_ignore_case_set()));
    let Err(refusal) = command.try_get_matches_from(["", "--", text]) else { return Ok(()) };
    let choices = Vec::from_iter(flag.get_possible_values().iter().map(|choice| choice.get_name().to_owned()));
    match std::error::Error::source(&refusal) {
        Some(cause) => bail!("{cause}"),
        None if choices.is_empty() => bail!("{}", refusal.kind()),
        None => bail!("give one of {}", choices.join(", ")),
    }
}

/// No shell expands `~` here. What is to be read is looked for beside the `file` first.
fn locate(path: &str, file: Option<&Path>) -> OsString {
    let at_home = Path::new(path).strip_prefix("~").ok().and_then(|rest| Some(dirs::home_dir()?.join(rest)));
    let beside = || Some(file?.with_file_name(path)).filter(|beside| beside.exists());
    at_home.or_else(beside).map_or_else(|| path.into(), Into::into)
}
