//! Reads results that already exist: our JSON, or a table like that of the references.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use sensevox::output::Saved;

use super::references::read_table;
use crate::log::printable;

/// Each recording's name and text.
pub fn read(path: &Path) -> Result<Vec<(PathBuf, String)>> {
    let open = || File::open(path).context("cannot read the results");
    let first = sensevox::read_list(open()?).next().transpose()?;
    // A table's first name could start with a brace too, but JSON has no raw tab within a line.
    let is_json = |line: &[u8]| line.trim_ascii().starts_with(b"{") && !line.trim_ascii().contains(&b'\t');
    if !first.is_some_and(|(_, line)| is_json(&line)) {
        return Ok(read_table(open()?)?.into_iter().map(|(name, text)| (name.into(), text)).collect());
    }
    let result = |saved: Saved| {
        let name = saved.input.map_or(path.with_extension(""), PathBuf::from);
        // A rate over only the recordings that could be read would mislead.
        if let Some(error) = saved.error {
            bail!("{} was not transcribed: {}", printable(&name.to_string_lossy()), printable(&error));
        }
        Ok((name, super::words::text_of(saved.transcript)))
    };
    Saved::read_all(open()?)?.into_iter().map(result).collect()
}
