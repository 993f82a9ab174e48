//! Lets many inputs in one file of JSON lines survive a kill: each row also goes to `NAME.partial.jsonl` as soon as it
//! is finished, and `--skip-existing` takes it from there.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::atomic::cannot_write;
use super::inputs::Found;
use super::interrupt::CUT_SHORT;
use super::manifest::{Row, TEXT_KEY};
use super::output_file::partial_path;
use crate::log::shown;

/// The partial file. It is made for the first row, and locked against a second run.
pub struct Journal {
    pub path: PathBuf,
    file: Option<File>,
}

/// The rows that earlier runs finished, in a file without a name.
pub struct DoneRows {
    rows: BufReader<File>,
    /// Each row's key and where it starts, sorted. Of rows with one key, those that were taken come first.
    index: Vec<(Key, Option<u64>)>,
}

type Key = [u8; 12];

impl Journal {
    pub fn beside(output: &Path) -> Self {
        Self { path: partial_path(output, 1), file: None }
    }

    pub fn is_open(&self) -> bool {
        self.file.is_some()
    }

    fn open(&mut self) -> Result<&mut File> {
        if self.file.is_none() {
            let opened = File::options().read(true).write(true).create(true).truncate(false).open(&self.path);
            let mut file = opened.with_context(|| cannot_write(&self.path))?;
            // Some network shares have no locks.
            let is_held = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
            ensure!(!is_held, "another run is writing {}", shown(&self.path));
            file.seek(SeekFrom::End(0))?;
            self.file = Some(file);
        }
        Ok(self.file.as_mut().expect("it was just opened"))
    }

    pub fn append(&mut self, row: &[u8]) -> Result<()> {
        self.open()?.write_all(row).with_context(|| cannot_write(&self.path))
    }

    /// Reads this file and the finished `output`, where they exist. What follows the last whole row is cut off.
    pub fn resume(&mut self, output: &Path) -> Result<DoneRows> {
        let folder = std::path::absolute(output)?.parent().map(Path::to_owned).unwrap_or_default();
        let (mut rows, mut index, mut length) = (BufWriter::new(tempfile::tempfile_in(folder)?), Vec::new(), 0);
        let mut keep = |index: &mut Vec<_>, key, line: &[u8]| {
            let line = line.trim_ascii();
            index.push((key, Some(length)));
            length += line.len() as u64 + 1;
            rows.write_all(line).and_then(|()| rows.write_all(b"\n"))
        };
        if self.path.exists() {
            let name = shown(&self.path);
            let file = self.open()?;
            file.rewind()?;
            let end = each_done(&*file, |key, line| keep(&mut index, key, line)).context(name)?;
            file.set_len(end)?;
            file.seek(SeekFrom::End(0))?;
            file.write_all(if end > 0 { b"\n" } else { b"" })?;
            index.sort_unstable();
        }
        match File::open(output) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            opened => {
                let newer = index.len();
                let older =
                    each_done(opened?, |key, line| match index[..newer].binary_search_by_key(&key, |row| row.0) {
                        Ok(_) => Ok(()),
                        Err(_) => keep(&mut index, key, line),
                    });
                older.context(shown(output))?;
                index.sort_unstable();
            }
        }
        Ok(DoneRows { rows: BufReader::new(rows.into_inner()?), index })
    }
}

/// Passes over rows that failed or were cut short, and a torn last line. Gives where the last row ends.
fn each_done(file: impl io::Read, mut take: impl FnMut(Key, &[u8]) -> io::Result<()>) -> Result<u64> {
    let (mut reader, mut line, mut position, mut end) = (BufReader::new(file), Vec::new(), 0, 0);
    for number in 1.. {
        line.clear();
        if reader.read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        match Row::parse(text).map(|row| (key_of_row(&row), row)) {
            Ok((_, row)) if row.get("error").is_some() || was_cut_short(&row) => {}
            Ok((Some(key), _)) => {
                take(key, text)?;
                end = position + line.trim_ascii_end().len() as u64;
            }
            Err(_) if text.is_empty() || !line.ends_with(b"\n") && text.starts_with(b"{") => {}
            _ => bail!("line {number} is not a result of sensevox, so the run cannot be resumed from this file"),
        }
        position += line.len() as u64;
    }
    Ok(end)
}

fn was_cut_short(row: &Row) -> bool {
    let says_so = |warning: &Value| warning.as_str().is_some_and(|text| text.starts_with(CUT_SHORT));
    row.get("warnings").as_ref().and_then(Value::as_array).is_some_and(|all| all.iter().any(says_so))
}

fn key_of_row(row: &Row) -> Option<Key> {
    let input = || row.get("schema").and(row.get("input"))?.as_str().map(key);
    row.get(TEXT_KEY).map(|_| key(&row.identity())).or_else(input)
}

fn key(identity: &str) -> Key {
    Sha256::digest(identity)[..size_of::<Key>()].try_into().expect("a digest is longer")
}

impl DoneRows {
    /// Each row is given once, so an input that is listed twice has two.
    pub fn take(&mut self, input: &Found) -> io::Result<Option<Vec<u8>>> {
        let wanted = key(&input.row.as_ref().map_or_else(|| input.path.to_string_lossy().into(), Row::identity));
        let first = self.index.partition_point(|&row| row <= (wanted, None));
        let start = self.index.get_mut(first).filter(|row| row.0 == wanted).and_then(|row| row.1.take());
        start.map(|start| read_row(&mut self.rows, start)).transpose()
    }

    /// Those that no input has taken, in their order.
    pub fn rest(mut self) -> impl ExactSizeIterator<Item = io::Result<Vec<u8>>> {
        let mut starts = Vec::from_iter(self.index.into_iter().filter_map(|row| row.1));
        starts.sort_unstable();
        starts.into_iter().map(move |start| read_row(&mut self.rows, start))
    }
}

fn read_row(rows: &mut BufReader<File>, start: u64) -> io::Result<Vec<u8>> {
    let mut row = Vec::new();
    rows.seek(SeekFrom::Start(start))?;
    rows.read_until(b'\n', &mut row)?;
    Ok(row)
}
