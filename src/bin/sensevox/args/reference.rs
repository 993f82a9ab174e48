//! Writes the files that list the settings, and fails if the committed ones differ. `UPDATE_REFERENCE=1` replaces them.

use std::fmt::Write;
use std::path::Path;

use clap::{Arg, CommandFactory};
use sensevox::settings::{self, Group, Setting, Shape};

use super::Arguments;

const PAGE: &str = "# Options

Each row is a flag. Its name without `--` is also a key of [the file of defaults](usage.md#set-your-own-defaults). The last
column has its keyword in [Python](python.md) and its field in [a request](server.md#transcribe-a-file), where those have
it. A request cannot choose the model or the hardware. `sensevox COMMAND --help` lists a command's own flags.

<!-- Written from the settings' definitions; CONTRIBUTING.md says how. -->
";

const MODULE: &str = r#""""The settings that every front end shares. Written from their definitions; CONTRIBUTING.md says how."""

import os
from collections.abc import Sequence
from typing import Literal, TypedDict
"#;

fn assert_is_current(name: &str, expected: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
    if std::env::var_os("UPDATE_REFERENCE").is_some() {
        std::fs::write(&path, expected).unwrap();
    }
    let committed = std::fs::read_to_string(path).unwrap();
    assert!(committed.lines().eq(expected.lines()), "{name} is out of date; run this with UPDATE_REFERENCE=1");
}

/// These differ from one machine to the next.
fn is_open_choice(setting: &Setting) -> bool {
    setting.field == "cpu_kernels"
}

fn row(flag: &Arg) -> String {
    let short = flag.get_short().map(|letter| format!("`-{letter}`, ")).unwrap_or_default();
    let value = flag
        .get_value_names()
        .filter(|_| flag.get_action().takes_values())
        .map(|names| format!(" {}", names[0]))
        .unwrap_or_default();
    let usage =
        flag.get_long().map_or(short.replace("`, ", &format!("{value}`")), |long| format!("{short}`--{long}{value}`"));
    let setting = settings::all(&Group::ALL).find(|setting| Some(&*setting.flag) == flag.get_long());
    let (help, name) = match setting {
        Some(setting) if is_open_choice(setting) => (setting.help.clone(), format!("`{}`", setting.name)),
        Some(setting) => {
            let range =
                matches!(setting.shape, Shape::Integer | Shape::Number).then(|| format!(" [{}]", setting.accepts));
            let off = if setting.flag.starts_with("no-") { "`, false" } else { "`" };
            (format!("{}{}", flag.get_help().unwrap(), range.unwrap_or_default()), format!("`{}{off}", setting.name))
        }
        None => (flag.get_help().unwrap().to_string(), String::new()),
    };
    format!("| {} | {} | {name} |\n", usage.replace('|', "\\|"), help.replace('|', "\\|"))
}

#[test]
fn the_manual_lists_every_flag() {
    let command = Arguments::command();
    let mut flags = Vec::from_iter(command.get_arguments().filter(|flag| !flag.is_positional() && !flag.is_hide_set()));
    let headings = Vec::from_iter(flags.iter().map(|flag| flag.get_help_heading()));
    flags.sort_by_key(|flag| {
        (headings.iter().position(|own| *own == flag.get_help_heading()), flag.get_display_order())
    });
    let mut page = PAGE.to_owned();
    for section in flags.chunk_by(|one, other| one.get_help_heading() == other.get_help_heading()) {
        write!(
            page,
            "\n## {}\n\n| Flag | Meaning | Keyword or field |\n|---|---|---|\n",
            section[0].get_help_heading().unwrap()
        )
        .unwrap();
        page.extend(section.iter().map(|flag| row(flag)));
    }
    assert_is_current("docs/options.md", &page);
}

fn python_type(setting: &Setting) -> String {
    let own = match &setting.shape {
        Shape::Switch => return "bool".into(),
        Shape::Choice(names) if !is_open_choice(setting) => format!("Literal{names:?}"),
        Shape::Integer => "int".into(),
        Shape::Number | Shape::Time => "float".into(),
        Shape::Range => "int | tuple[int, int]".into(),
        Shape::Text | Shape::Choice(_) => "str".into(),
        Shape::Path => "str | os.PathLike[str]".into(),
        Shape::Texts => "str | Sequence[str]".into(),
        Shape::Integers => "int | Sequence[int]".into(),
    };
    own + " | None"
}

#[test]
fn python_declares_every_keyword() {
    let mut module = MODULE.to_owned();
    for group in Group::ALL {
        write!(module, "\n\nclass {group:?}(TypedDict, total=False):\n").unwrap();
        // Python has these two as arguments of their own, `model` and `sample_rate`.
        for setting in settings::all(&[group]).filter(|setting| !["model", "raw"].contains(&setting.field)) {
            let default = setting.default.as_ref().filter(|default| *default != "false");
            let default = default.map(|default| format!(" Default: {default}.")).unwrap_or_default();
            let (name, annotation, help) = (setting.name, python_type(setting), &setting.help);
            write!(module, "    {name}: {annotation}\n    \"\"\"{help}.{default}\"\"\"\n").unwrap();
        }
    }
    assert_is_current("python/sensevox/_settings.py", &module);
}

#[test]
fn the_flags_fit_together() {
    Arguments::command().debug_assert();
}
