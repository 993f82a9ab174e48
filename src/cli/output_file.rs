//! An output file: finished under its own name, or kept as `NAME.partial.EXT` when its input was not.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::atomic::AtomicFile;
use super::overwrite::{ReadFiles, regular_file};
use crate::log::{Log, shown};

pub const PARTIAL: &str = "partial";

pub struct OutputFile<'a> {
    path: &'a Path,
    content: AtomicFile,
    /// Whether the text comes from a pipe, so that no later run can give it again.
    is_from_pipe: bool,
    read_files: &'a ReadFiles,
    log: &'a Log,
}

impl<'a> OutputFile<'a> {
    pub fn create(path: &'a Path, is_from_pipe: bool, read_files: &'a ReadFiles, log: &'a Log) -> Result<Self> {
        Ok(Self { path, content: AtomicFile::create(path)?, is_from_pipe, read_files, log })
    }

    pub fn commit(self) -> Result<()> {
        // A list may have named this file since the work began.
        if let Err(cause) = self.read_files.check_output(self.path) {
            self.keep_partial()?;
            return Err(cause);
        }
        self.content.publish(self.path)?;
        self.log.info(format_args!("wrote {}", shown(self.path)));
        let partial = partial_path(self.path, 1);
        if !self.is_from_pipe && self.read_files.check_output(&partial).is_ok() {
            fs::remove_file(partial).ok();
        }
        Ok(())
    }

    /// A pipe's text never replaces an older partial file, and a file's does so only if it has got further.
    pub fn keep_partial(mut self) -> Result<()> {
        let length = self.content.length()?;
        let is_free = |path: &PathBuf| match regular_file(path) {
            Some(_) if self.is_from_pipe => false,
            Some(_) => self.read_files.check_output(path).is_ok(),
            None => !path.exists(),
        };
        let path = (1..).map(|number| partial_path(self.path, number)).find(is_free).expect("the names have no end");
        if regular_file(&path).is_none_or(|older| older.len() <= length) {
            self.content.publish(&path)?;
        }
        warn_of_partial(self.path, &path, self.log);
        Ok(())
    }
}

pub fn warn_of_partial(output: &Path, partial: &Path, log: &Log) {
    log.warn(format_args!("{} is unfinished; the text so far is in {}", shown(output), shown(partial)));
}

impl Write for OutputFile<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.content.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.content.flush()
    }
}

/// `NAME.partial.EXT`, then `NAME.2.partial.EXT` and so on.
pub fn partial_path(output: &Path, number: usize) -> PathBuf {
    let mut name = output.file_stem().unwrap_or_default().to_owned();
    name.push(if number == 1 { format!(".{PARTIAL}") } else { format!(".{number}.{PARTIAL}") });
    if let Some(extension) = output.extension() {
        name.push(".");
        name.push(extension);
    }
    output.with_file_name(name)
}

/// Warns of an input that `--skip-existing` passes over although it may have been incomplete when it was read.
pub fn warn_if_stale(input: &Path, output: &Path, log: &Log) {
    let modified = |path| regular_file(path)?.modified().ok();
    if modified(input).zip(modified(output)).is_some_and(|(input, output)| input > output) {
        let (input, output) = (shown(input), shown(output));
        log.warn(format_args!("{input} is newer than {output}, which is kept; delete that to transcribe it again"));
    }
}
