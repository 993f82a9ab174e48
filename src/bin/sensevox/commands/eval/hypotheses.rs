//! Reads results that already exist: our JSON, a manifest that we added to, or a table like that of the references.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use encoding_rs::Encoding;
use sensevox::output::Saved;
use serde_json::Value;

use super::references::read_table;
use crate::files::text_file;
use crate::inputs::manifest::{Row, TEXT_KEY};
use crate::log::printable;

#[derive(PartialEq)]
pub struct Hypothesis {
    pub name: PathBuf,
    pub text: String,
    /// A manifest's row may also have an id, and what was said.
    pub id: Option<String>,
    pub reference: Option<String>,
}

pub fn read(path: &Path, encoding: Option<&'static Encoding>) -> Result<Vec<Hypothesis>> {
    text_file::parse(&fs::read(path).context("cannot read the results")?, encoding, |content| parse(path, content))
}

fn parse(path: &Path, content: &[u8]) -> Result<Vec<Hypothesis>> {
    let plain = |name, text| Hypothesis { name, text, id: None, reference: None };
    let first = sensevox::read_list(content).next().transpose()?.unwrap_or_default().1;
    // A table's first name could start with a brace too, but JSON has no raw tab within a line.
    if !first.trim_ascii().starts_with(b"{") || first.trim_ascii().contains(&b'\t') {
        return Ok(read_table(content)?.into_iter().map(|(name, text)| plain(name.into(), text)).collect());
    }
    if Row::is_one(&first) {
        let row = |(number, line): (usize, Vec<u8>)| of_row(&line).with_context(|| format!("line {number}"));
        return sensevox::read_list(content).map(|line| row(line?)).collect();
    }
    let result = |saved: Saved| {
        let name = saved.input.map_or(path.with_extension(""), PathBuf::from);
        refuse_failure(&name, saved.error)?;
        Ok(plain(name, super::words::text_of(saved.transcript)))
    };
    Saved::read_all(content)?.into_iter().map(result).collect()
}

fn of_row(line: &[u8]) -> Result<Hypothesis> {
    let (row, clip) = Row::read(line, Path::new(""));
    let string = |key| row.get(key).map(|value| if let Value::String(text) = value { text } else { value.to_string() });
    let name = clip?.name;
    refuse_failure(&name, string("error"))?;
    let text = string(TEXT_KEY).with_context(|| format!("it has no \"{TEXT_KEY}\"; run --manifest on it first"))?;
    Ok(Hypothesis { name, text, id: string("id"), reference: string("text") })
}

/// A rate over only the recordings that could be read would mislead.
fn refuse_failure(name: &Path, error: Option<String>) -> Result<()> {
    match error {
        Some(error) => bail!("{} was not transcribed: {}", printable(&name.to_string_lossy()), printable(&error)),
        None => Ok(()),
    }
}
