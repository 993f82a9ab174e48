//! An upload that waits for its turn.

use std::fs::File;
use std::io::{self, Seek};

use sensevox::Input;

pub enum Upload {
    Memory(Vec<u8>),
    /// A file without a name, which is gone however the server ends.
    Disk(File),
}

impl Upload {
    pub fn input(&self) -> io::Result<Input> {
        let file = match self {
            Self::Memory(bytes) => return Ok(Input::bytes(&bytes[..])),
            Self::Disk(file) => file,
        };
        // Read as a stream, a format that needs seeking costs a second copy.
        #[cfg(target_os = "linux")]
        {
            let path = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file));
            if std::path::Path::new(&path).exists() {
                return Ok(Input::path(path));
            }
        }
        let mut file = file.try_clone()?;
        file.rewind()?;
        Ok(Input::reader(file))
    }
}
