//! `NAME.partial.jsonl`, which gets each row as soon as it is finished.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::stamp::{Stamp, StampWriter};
use crate::files::atomic::cannot_write;
use crate::files::overwrite::ReadFiles;
use crate::files::partial::partial_path;
use crate::inputs::manifest::{Row, TEXT_KEY};
use crate::interrupt::CUT_SHORT;
use crate::log::shown;

/// It is made for the first row, and locked against a second run. An earlier run's rows stay in it until the end.
pub struct Journal {
    pub path: PathBuf,
    output: PathBuf,
    file: Option<File>,
    stamps: Option<StampWriter>,
}

impl Journal {
    /// Passes over a partial file that is no journal, or whose text would be lost with it.
    pub fn beside(output: &Path, resumes: bool, read_files: &ReadFiles) -> Result<Self> {
        let is_usable = |path: &PathBuf| {
            let holds_only_rows =
                || File::open(path).is_ok_and(|file| each_row(file, |row, _| refuse_if_unique(row, resumes)).is_ok());
            !path.exists() || read_files.check_output(path).is_ok() && holds_only_rows()
        };
        let path = (1..).map(|number| partial_path(output, number)).find(is_usable).expect("the names have no end");
        let mut journal = Self { path, output: output.to_owned(), file: None, stamps: None };
        if journal.path.exists() {
            journal.open()?;
        }
        Ok(journal)
    }

    pub fn is_open(&self) -> bool {
        self.file.is_some()
    }

    /// From its start, if it exists.
    pub(super) fn reader(&mut self) -> io::Result<Option<&File>> {
        self.file.as_mut().map(|file| file.rewind().map(|()| &*file)).transpose()
    }

    /// What follows the last whole row is cut off.
    fn open(&mut self) -> Result<&mut File> {
        if self.file.is_none() {
            let opened = File::options().read(true).write(true).create(true).truncate(false).open(&self.path);
            let mut file = opened.with_context(|| cannot_write(&self.path))?;
            // Some network shares have no locks.
            let is_held = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
            ensure!(!is_held, "another run is writing {}", shown(&self.path));
            let end = each_row(&file, |_, _| Ok(())).with_context(|| shown(&self.path))?;
            file.set_len(end)?;
            file.seek(SeekFrom::End(0))?;
            file.write_all(if end > 0 { b"\n" } else { b"" })?;
            self.file = Some(file);
        }
        Ok(self.file.as_mut().expect("it was just opened"))
    }

    pub fn append(&mut self, row: &[u8], stamp: Stamp) -> Result<()> {
        self.open()?;
        self.stamp(row, stamp)?;
        let file = self.open()?;
        file.seek(SeekFrom::End(0)).and_then(|_| file.write_all(row)).with_context(|| cannot_write(&self.path))
    }

    pub fn stamp(&mut self, row: &[u8], stamp: Stamp) -> Result<()> {
        let stamps = self.stamps.take().map_or_else(|| StampWriter::open(&self.output), Ok);
        stamps.and_then(|stamps| self.stamps.insert(stamps).add(row, stamp)).with_context(|| cannot_write(&self.path))
    }

    /// Once the output is whole.
    pub fn remove(self) {
        if let Some(file) = self.file {
            drop(file);
            fs::remove_file(&self.path).ok();
        }
    }
}

/// Passes over a torn last line, and gives where the last row ends.
pub(super) fn each_row(file: impl io::Read, mut take: impl FnMut(&Row, &[u8]) -> Result<()>) -> Result<u64> {
    let (mut reader, mut line, mut position, mut end) = (BufReader::new(file), Vec::new(), 0, 0);
    for number in 1.. {
        line.clear();
        if reader.read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        match Row::parse(text) {
            Ok(row) if input_of(&row).is_some() || [TEXT_KEY, "error"].iter().any(|key| row.get(key).is_some()) => {
                take(&row, text)?;
                end = position + line.trim_ascii_end().len() as u64;
            }
            Err(_) if text.is_empty() || !line.ends_with(b"\n") && text.starts_with(b"{") => {}
            _ => bail!("line {number} is not a result of sensevox, so the run cannot be resumed from this file"),
        }
        position += line.len() as u64;
    }
    Ok(end)
}

pub(super) fn input_of(row: &Row) -> Option<String> {
    row.get("schema").and(row.get("input"))?.as_str().map(str::to_owned)
}

pub(super) fn recording_of(row: &Row) -> Option<PathBuf> {
    input_of(row).map(PathBuf::from).or_else(|| row.audio_path())
}

pub(super) fn was_cut_short(row: &Row) -> bool {
    let says_so = |warning: &Value| warning.as_str().is_some_and(|text| text.starts_with(CUT_SHORT));
    row.get("warnings").as_ref().and_then(Value::as_array).is_some_and(|all| all.iter().any(says_so))
}

/// A row of a pipe, or of a recording that has gone, cannot be made again. Only a run that `resumes` takes it over, and
/// only if it is whole.
fn refuse_if_unique(row: &Row, resumes: bool) -> Result<()> {
    let is_repeatable = recording_of(row).is_some_and(|path| path.is_file());
    ensure!(is_repeatable || row.get("error").is_some() || resumes && !was_cut_short(row));
    Ok(())
}
