//! Opens files, pipes and uploads as one kind of byte source, which can start over until a reader is chosen.

use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow, ensure};
use symphonia::core::io::MediaSource;

/// How much of a pipe is kept for a second reader. Headers can hold cover art and fonts.
const REPLAY_LIMIT: usize = 64 << 20;

/// Where encoded audio comes from.
pub(crate) enum Media {
    /// A file, a named pipe or a device such as `/dev/stdin`.
    Path(PathBuf),
    /// Bytes that cannot be sought, and may arrive in real time.
    Stream(Box<dyn Read + Send + Sync>),
    /// A whole file in memory.
    Bytes(Arc<[u8]>),
}

/// Clones share one position.
#[derive(Clone)]
pub(crate) struct ByteSource {
    bytes: Arc<Mutex<Bytes>>,
    /// Known for every input but a pipe.
    len: Option<u64>,
    path: Option<PathBuf>,
}

enum Bytes {
    Seekable(Box<dyn MediaSource>),
    Pipe(Pipe),
}

struct Pipe {
    reader: Box<dyn Read + Send + Sync>,
    recorded: Cursor<Vec<u8>>,
    recording: bool,
}

impl ByteSource {
    pub fn open(media: Media) -> Result<Self> {
        match media {
            Media::Path(path) => Self::open_path(path),
            Media::Stream(reader) => Ok(Self::pipe(reader)),
            Media::Bytes(bytes) => Ok(Self::seekable(Cursor::new(bytes), None)),
        }
    }

    fn open_path(path: PathBuf) -> Result<Self> {
        ensure!(!path.is_dir(), "this is a folder, not an audio file");
        let file = File::open(&path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => anyhow!("no such file"),
            _ => anyhow!("cannot open the file: {error}"),
        })?;
        Ok(if file.is_seekable() { Self::seekable(file, Some(path)) } else { Self::pipe(Box::new(file)) })
    }

    fn seekable(source: impl MediaSource + 'static, path: Option<PathBuf>) -> Self {
        Self { len: source.byte_len(), bytes: Arc::new(Mutex::new(Bytes::Seekable(Box::new(source)))), path }
    }

    fn pipe(reader: Box<dyn Read + Send + Sync>) -> Self {
        let pipe = Pipe { reader, recorded: Cursor::default(), recording: true };
        Self { bytes: Arc::new(Mutex::new(Bytes::Pipe(pipe))), len: None, path: None }
    }

    /// The regular file behind this input, if there is one.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub fn restarted(&self) -> Result<Self> {
        match &mut *self.lock() {
            Bytes::Seekable(source) => source.rewind()?,
            Bytes::Pipe(pipe) => {
                ensure!(pipe.recording, "the header is too large to read from a pipe; save the input to a file");
                pipe.recorded.set_position(0);
            }
        }
        Ok(self.clone())
    }

    /// Gives up [`Self::restarted`], so that a pipe's bytes are no longer kept.
    pub fn commit(&self) {
        if let Bytes::Pipe(pipe) = &mut *self.lock() {
            pipe.recording = false;
        }
    }

    /// Copies a pipe into a temporary file, for formats that cannot be read front to back.
    pub fn make_seekable(&mut self) -> Result<()> {
        if !self.is_seekable() {
            let mut file = tempfile::tempfile().context("cannot create a temporary file for the piped input")?;
            self.restarted()?.commit();
            io::copy(self, &mut file).context("cannot copy the piped input to a temporary file")?;
            *self = Self::seekable(file, None);
        }
        Ok(())
    }

    /// Makes a file that was cut short seem as long as it should be. Reads still end where it does.
    pub fn claim_len(&mut self, len: u64) {
        self.len = self.len.map(|_| len);
    }

    fn lock(&self) -> MutexGuard<'_, Bytes> {
        self.bytes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let replayed = self.recorded.read(buffer)?;
        if replayed > 0 || buffer.is_empty() {
            return Ok(replayed);
        }
        let count = self.reader.read(buffer)?;
        self.recording &= self.recorded.get_ref().len() < REPLAY_LIMIT;
        if self.recording {
            io::Write::write_all(&mut self.recorded, &buffer[..count])?;
        } else {
            self.recorded = Cursor::default();
        }
        Ok(count)
    }
}

impl Read for ByteSource {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let result = match &mut *self.lock() {
                Bytes::Seekable(source) => source.read(buffer),
                Bytes::Pipe(pipe) => pipe.read(buffer),
            };
            if !result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Interrupted) {
                return result;
            }
        }
    }
}

impl Seek for ByteSource {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        let position = match (position, self.len) {
            (SeekFrom::End(offset), Some(len)) => SeekFrom::Start(len.saturating_add_signed(offset)),
            _ => position,
        };
        match &mut *self.lock() {
            Bytes::Seekable(source) => source.seek(position),
            Bytes::Pipe(_) => Err(ErrorKind::NotSeekable.into()),
        }
    }
}

impl MediaSource for ByteSource {
    fn is_seekable(&self) -> bool {
        self.len.is_some()
    }

    fn byte_len(&self) -> Option<u64> {
        self.len
    }
}
