//! Ends a pipe's bytes when the caller asks to stop, so that decoders give up the audio that they hold back.

use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, bounded};

use crate::audio::Media;

/// What a pipe holds on Linux.
const BLOCK_BYTES: usize = 64 << 10;
/// How often a read that waits looks for a stop.
const STOP_POLL: Duration = Duration::from_millis(50);

/// A read cannot be called off, so a thread does the reading. It is never joined.
struct StoppablePipe {
    /// An empty block marks the pipe's own end.
    blocks: Receiver<io::Result<Vec<u8>>>,
    block: Cursor<Vec<u8>>,
    has_ended: bool,
    stop: Arc<AtomicBool>,
    was_cut: Arc<AtomicBool>,
}

/// A pipe that gives what it has read and then ends, once `stop` is set. It sets `was_cut` if there was more to come.
pub(super) fn stoppable(media: Media, stop: &Arc<AtomicBool>, was_cut: &Arc<AtomicBool>) -> Result<Media> {
    let open: Box<dyn FnOnce() -> io::Result<Box<dyn Read>> + Send> = match media {
        Media::Stream(reader) => Box::new(move || Ok(reader)),
        // Opening a named pipe waits for its writer.
        Media::Path(path) if !path.is_dir() => Box::new(move || Ok(Box::new(File::open(path)?))),
        other => return Ok(other),
    };
    let ((sender, blocks), flag) = (bounded(1), stop.clone());
    let read = move || open().and_then(|pipe| pump(pipe, &sender, &flag)).or_else(|error| sender.send(Err(error)));
    thread::Builder::new().name("pipe".into()).spawn(read).context("cannot start a thread")?;
    let (stop, was_cut) = (stop.clone(), was_cut.clone());
    Ok(Media::Stream(Box::new(StoppablePipe { blocks, block: Cursor::default(), has_ended: false, stop, was_cut })))
}

fn pump(mut pipe: impl Read, blocks: &Sender<io::Result<Vec<u8>>>, stop: &AtomicBool) -> io::Result<()> {
    let mut buffer = vec![0; BLOCK_BYTES];
    while !stop.load(SeqCst) {
        let count = match pipe.read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            count => count?,
        };
        if blocks.send(Ok(buffer[..count].to_vec())).is_err() || count == 0 {
            break;
        }
    }
    Ok(())
}

impl Read for StoppablePipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.block.position() == self.block.get_ref().len() as u64 && !self.has_ended {
            match self.blocks.recv_timeout(STOP_POLL) {
                Ok(block) => {
                    self.block = Cursor::new(block?);
                    self.has_ended = self.block.get_ref().is_empty();
                }
                Err(_) if self.stop.load(SeqCst) => {
                    self.was_cut.store(true, SeqCst);
                    self.has_ended = true;
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(io::Error::other("the reader has failed")),
            }
        }
        self.block.read(buffer)
    }
}
