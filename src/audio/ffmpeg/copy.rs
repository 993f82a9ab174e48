//! A copy of an input that has no path, for ffmpeg to seek in.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempPath};

pub(super) enum TemporaryCopy {
    /// Gone however the process ends. It must be ffmpeg's standard input.
    Unnamed(File),
    /// Where an open file has no path, as on Windows.
    Named(TempPath),
}

impl TemporaryCopy {
    pub fn of(input: &mut impl Read) -> Result<Self> {
        Self::write(input).context("cannot copy the input to a temporary file for ffmpeg")
    }

    fn write(input: &mut impl Read) -> io::Result<Self> {
        let mut file = tempfile::tempfile()?;
        if has_path_by_descriptor(&file) {
            io::copy(input, &mut file)?;
            // On macOS, ffmpeg shares this position.
            file.rewind()?;
            return Ok(Self::Unnamed(file));
        }
        let mut file = NamedTempFile::new()?;
        io::copy(input, &mut file)?;
        Ok(Self::Named(file.into_temp_path()))
    }

    /// What ffmpeg must open. Its `pipe:` protocol never seeks, and `fd:` needs version 6.
    pub fn path(&self) -> &Path {
        match self {
            Self::Unnamed(_) => Path::new("/dev/fd/0"),
            Self::Named(path) => path,
        }
    }
}

#[cfg(unix)]
fn has_path_by_descriptor(file: &File) -> bool {
    File::open(format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file))).is_ok()
}

#[cfg(not(unix))]
fn has_path_by_descriptor(_: &File) -> bool {
    false
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn a_killed_process_would_leave_no_copy() {
        let TemporaryCopy::Unnamed(file) = TemporaryCopy::of(&mut &b"media"[..]).unwrap() else { panic!("named") };
        assert_eq!(file.metadata().unwrap().nlink(), 0);
        assert_eq!(io::read_to_string(file).unwrap(), "media");
    }
}
