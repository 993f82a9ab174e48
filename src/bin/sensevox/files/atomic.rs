//! A file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use same_file::Handle;
use sha2::{Digest, Sha256};
use tempfile::SpooledTempFile;

use crate::log::shown;

/// Most transcripts are smaller, so that many inputs at once hold few files open.
const KEPT_IN_MEMORY: usize = 64 << 10;

/// Grows in memory and then as a file without a name, so that a run that is killed leaves nothing behind.
pub struct AtomicFile(SpooledTempFile);

/// Creates the folder and tries it, so that no work is done for a result that cannot be kept.
pub fn prepare_folder(folder: &Path) -> Result<()> {
    let probe = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    probe.map(drop).with_context(|| format!("cannot write into {}", shown(folder)))
}

impl AtomicFile {
    /// Checks that `path` can be written, and creates its folder.
    pub fn create(path: &Path) -> Result<Self> {
        let path = target(path)?;
        prepare_folder(folder_of(&path))?;
        Ok(Self(tempfile::spooled_tempfile_in(KEPT_IN_MEMORY, folder_of(&path))))
    }

    pub fn length(&mut self) -> io::Result<u64> {
        self.0.seek(SeekFrom::End(0))
    }

    pub fn publish(mut self, path: &Path) -> Result<()> {
        let path = target(path)?;
        let staging = staging_path(&path);
        let mut file = claim(&staging).with_context(|| cannot_write(&path))?;
        let mut fill_and_rename = || {
            if let Ok(replaced) = path.metadata() {
                // Some file systems have no permissions to set.
                file.set_permissions(replaced.permissions()).ok();
            }
            self.0.rewind()?;
            io::copy(&mut self.0, &mut file)?;
            sync(&file)?;
            fs::rename(&staging, &path)
        };
        fill_and_rename().inspect_err(|_| _ = fs::remove_file(&staging)).with_context(|| cannot_write(&path))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// The file to replace. A symbolic link is written through.
fn target(path: &Path) -> Result<PathBuf> {
    let real = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).with_context(|| cannot_write(path))?;
    if let Ok(existing) = real.metadata() {
        ensure!(!existing.is_dir(), "{}: it is a folder", cannot_write(path));
        // A rename would ask only for the folder's permission.
        ensure!(!existing.permissions().readonly(), "{}: it is read-only", cannot_write(path));
    }
    Ok(real)
}

/// The name is the same in every run, so the next one removes what a killed run left.
fn staging_path(path: &Path) -> PathBuf {
    let hash = Sha256::digest(path.file_name().unwrap_or_default().as_encoded_bytes());
    path.with_file_name(format!(".sensevox-{}.tmp", &format!("{hash:x}")[..16]))
}

/// Creates the file and locks it. One that is there already is waited for, or removed if no run holds it.
fn claim(path: &Path) -> io::Result<File> {
    loop {
        let (opened, is_new) = match File::create_new(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => (File::open(path), false),
            created => (created, true),
        };
        let file = match opened {
            Err(error) if !is_new && error.kind() == ErrorKind::NotFound && !path.is_symlink() => continue,
            opened => opened?,
        };
        // Without locks, as on some network shares, only two runs with the very same output can disturb each other.
        let was_locked = file.lock().is_ok();
        let has_gone = match Handle::from_path(path) {
            Ok(named) => was_locked && named != Handle::from_file(file.try_clone()?)?,
            Err(error) => error.kind() == ErrorKind::NotFound,
        };
        match (has_gone, is_new) {
            (true, _) => {}
            (false, true) => return Ok(file),
            (false, false) => fs::remove_file(path)?,
        }
    }
}

/// Network file systems report a full disk only now, and some cannot sync at all.
pub fn sync(file: &File) -> io::Result<()> {
    file.sync_data().or_else(|error| if is_unsupported(&error) { Ok(()) } else { Err(error) })
}

fn is_unsupported(error: &io::Error) -> bool {
    /// ERROR_INVALID_FUNCTION and ERROR_NOT_SUPPORTED.
    const ON_WINDOWS: [i32; 2] = [1, 50];
    let on_unix = [libc::ENOTSUP, libc::EOPNOTSUPP, libc::EINVAL, libc::ENOSYS, libc::ENOTTY];
    error.raw_os_error().is_some_and(|code| if cfg!(windows) { &ON_WINDOWS[..] } else { &on_unix }.contains(&code))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", shown(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(path: &Path, content: &[u8]) {
        let mut file = AtomicFile::create(path).unwrap();
        file.write_all(content).unwrap();
        file.publish(path).unwrap();
    }

    #[test]
    fn writers_of_one_file_take_turns_and_remove_what_a_killed_run_left() {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("a.txt");
        fs::write(staging_path(path), "half a transcript").unwrap();
        std::thread::scope(|scope| {
            for byte in 0..4 {
                scope.spawn(move || (0..20).for_each(|_| write(path, &[byte; 1000])));
            }
        });
        let content = fs::read(path).unwrap();
        assert_eq!(content, [content[0]; 1000]);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    #[cfg(unix)]
    fn only_a_sync_that_is_not_supported_is_forgiven() {
        let is_forgiven = |code| is_unsupported(&io::Error::from_raw_os_error(code));
        assert_eq!([libc::ENOTSUP, libc::EINVAL, libc::ENOSPC, libc::EIO].map(is_forgiven), [true, true, false, false]);
    }
}
