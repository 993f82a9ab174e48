//! A partial file that grows with live audio, so that a crash loses no finished segment.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::atomic::{cannot_write, sync};
use super::partial::partial_path;
use crate::log::{Log, shown};

/// It is made for the first text, under a name that is free. If the disk fails, the text goes to standard output.
pub struct LiveFile<'a> {
    output: &'a Path,
    holds_segments: bool,
    file: Option<(PathBuf, File)>,
    length: u64,
    pub has_spilt: bool,
    log: &'a Log,
}

impl<'a> LiveFile<'a> {
    /// `NAME.partial.EXT`, or `NAME.partial.segments.jsonl` if it `holds_segments`.
    pub fn beside(output: &'a Path, holds_segments: bool, log: &'a Log) -> Self {
        Self { output, holds_segments, file: None, length: 0, has_spilt: false, log }
    }

    /// Unless it has been moved or deleted.
    pub fn path(&self) -> Option<&Path> {
        let (path, file) = self.file.as_ref()?;
        (Handle::from_path(path).ok()? == Handle::from_file(file.try_clone().ok()?).ok()?).then_some(path)
    }

    /// Unless somebody has written to it too.
    pub fn disposable_path(&self) -> Option<&Path> {
        self.path().filter(|path| path.metadata().is_ok_and(|file| file.len() == self.length))
    }

    /// Once its text is safe elsewhere.
    pub fn remove(self) {
        let path = self.disposable_path().map(Path::to_owned);
        if let Some(edited) = self.path().filter(|_| path.is_none()) {
            self.log.warn(format_args!("{} was edited during the run, and so is kept", shown(edited)));
        }
        drop(self.file);
        path.map(fs::remove_file);
    }

    fn create(&self) -> io::Result<(PathBuf, File)> {
        let named = |number| match partial_path(self.output, number) {
            path if self.holds_segments && self.output.extension().is_some() => path.with_extension("segments.jsonl"),
            path if self.holds_segments => path.with_extension("partial.segments.jsonl"),
            path => path,
        };
        let created = (1..).map(named).map(|path| File::create_new(&path).map(|file| (path, file)));
        let is_taken =
            |created: &io::Result<_>| created.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists);
        let (path, file) = { created }.find(|created| !is_taken(created)).expect("the names have no end")?;
        // The text is as private as the output that it will replace.
        self.output.metadata().and_then(|old| file.set_permissions(old.permissions())).ok();
        Ok((path, file))
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (_, file) = match self.file {
            Some(ref mut open) => open,
            None => self.file.insert(self.create()?),
        };
        file.write_all(bytes).and_then(|()| sync(file)).inspect_err(|_| _ = file.set_len(self.length))?;
        self.length += bytes.len() as u64;
        Ok(())
    }
}

impl Write for LiveFile<'_> {
    /// Takes all the bytes, which are whole segments.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.has_spilt
            && let Err(cause) = self.append(bytes)
        {
            let path = self.file.as_ref().map_or(self.output, |(path, _)| path);
            self.log.error(format_args!("{}: {cause}; the text goes on to standard output", cannot_write(path)));
            self.has_spilt = true;
        }
        if self.has_spilt {
            // The output may still be written at the end, so even this failure stops nothing.
            self.log.without_bars(|| io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())).ok();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
