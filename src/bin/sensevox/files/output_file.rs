//! An output file: finished under its own name, or kept as `NAME.partial.EXT` when its input was not.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::atomic::AtomicFile;
use super::overwrite::{ReadFiles, regular_file};
use super::partial::{is_repeatable, note_as_repeatable, partial_path, remove_if_repeatable, warn_of_partial};
use crate::log::{Log, shown};

pub struct OutputFile<'a> {
    pub path: &'a Path,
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
        let partials = (1..).map(|number| partial_path(self.path, number)).take_while(|partial| partial.exists());
        let stale = partials.filter(|partial| !self.is_from_pipe && self.read_files.check_output(partial).is_ok());
        stale.for_each(|partial| remove_if_repeatable(&partial));
        Ok(())
    }

    /// A pipe's text never replaces an older partial file, and a file's replaces only a file's that got less far.
    pub fn keep_partial(mut self) -> Result<()> {
        let length = self.content.length()?;
        let is_free = |path: &PathBuf| match regular_file(path) {
            Some(_) if self.is_from_pipe => false,
            Some(_) => self.read_files.check_output(path).is_ok() && is_repeatable(path),
            None => !path.exists(),
        };
        let path = (1..).map(|number| partial_path(self.path, number)).find(is_free).expect("the names have no end");
        if regular_file(&path).is_none_or(|older| older.len() <= length) {
            self.content.publish(&path)?;
            if !self.is_from_pipe {
                note_as_repeatable(&path);
            }
        }
        warn_of_partial(self.path, &path, self.log);
        Ok(())
    }
}

/// For a run that has nothing to write, which is no reason to empty an output. Says `why` if there is one to keep.
pub fn keeps_older_text(output: &Path, why: &str, log: &Log) -> bool {
    let has_text = regular_file(output).is_some_and(|file| file.len() > 0);
    if has_text {
        log.warn(format_args!("{why}, so {} is left as it was", shown(output)));
    }
    has_text
}

impl Write for OutputFile<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.content.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.content.flush()
    }
}

/// Warns of an input that `--skip-existing` passes over although it may have been incomplete when it was read.
pub fn warn_if_stale(input: &Path, output: &Path, log: &Log) {
    let modified = |path| regular_file(path)?.modified().ok();
    if modified(input).zip(modified(output)).is_some_and(|(input, output)| input > output) {
        let (input, output) = (shown(input), shown(output));
        log.warn(format_args!("{input} is newer than {output}, which is kept; delete that to transcribe it again"));
    }
}
