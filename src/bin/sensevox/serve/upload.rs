//! An upload that waits for its turn.

use std::fs::File;
use std::io::{self, Read, Seek};

use sensevox::Input;

pub enum Upload {
    Memory(Vec<u8>),
    /// A file without a name, which is gone however the server ends.
    Disk(File),
}

impl Upload {
    pub fn into_bytes(self) -> io::Result<Vec<u8>> {
        match self {
            Self::Memory(bytes) => Ok(bytes),
            Self::Disk(mut file) => {
                let mut bytes = Vec::new();
                file.rewind()?;
                file.read_to_end(&mut bytes)?;
                Ok(bytes)
            }
        }
    }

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
