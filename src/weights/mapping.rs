//! A model file mapped read-only into memory.
#![allow(unsafe_code)]

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use memmap2::Mmap;

pub(crate) struct Mapping(Mmap);

impl Mapping {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        ensure!(std::fs::metadata(path)?.is_file(), "this is not a regular file");
        let file = File::open(path)?;
        // SAFETY: the map is only read. Rewriting a model file while it loads is outside what any reader that maps
        // it can support; our own downloads are renamed into place, which leaves an open map intact.
        Ok(Self(unsafe { Mmap::map(&file) }.context("cannot map the file")?))
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Lets the system take these pages out of the process, so that a packed copy does not double its memory.
    pub(crate) fn release(&self, range: Range<usize>) {
        #[cfg(unix)]
        // SAFETY: the map is shared and never written, so a dropped page comes back unchanged when next read.
        let _ = unsafe { self.0.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, range.start, range.len()) };
        #[cfg(not(unix))]
        let _ = range;
    }
}
