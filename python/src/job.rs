//! Work on a thread of its own, and the messages that it sends to the Python thread which waits for it.

use std::io::{self, Cursor, Read};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::errors::BackendError;
use crate::model::{Engine, Voice};

/// A stream that nobody reads gets no further ahead than this.
const MESSAGES_AHEAD: usize = 64;
/// A transcription stops well within this. What cannot be called off, such as a stalled download, is left to end alone.
const TIME_TO_STOP: Duration = Duration::from_secs(1);

#[derive(IntoPyObject)]
pub enum Value {
    Text(String),
    Texts(Vec<String>),
    Engine(Engine),
    Voice(Voice),
}

enum Message {
    /// Its kind, as `_jobs.py` knows it, and its text.
    News(&'static str, String),
    Done(PyResult<Value>),
}

/// The working thread's end of a job.
#[derive(Clone)]
pub struct Link {
    messages: SyncSender<Message>,
    is_cancelled: Arc<AtomicBool>,
    blocks: Arc<Mutex<Receiver<Vec<u8>>>>,
}

impl Link {
    pub fn send(&self, kind: &'static str, text: String) {
        self.messages.send(Message::News(kind, text)).ok();
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }

    /// Reads what Python [feeds](Job::feed) to the job.
    pub fn reader(&self) -> impl Read + use<> {
        FedReader { link: self.clone(), block: Cursor::default() }
    }
}

struct FedReader {
    link: Link,
    block: Cursor<Vec<u8>>,
}

impl Read for FedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64 {
            self.link.send("hungry", String::new());
            self.block = Cursor::new(self.link.blocks.lock().unwrap().recv().map_err(io::Error::other)?);
        }
        self.block.read(buffer)
    }
}

/// Python's end of a job. Dropping it cancels the work.
#[pyclass(frozen, module = "sensevox._native")]
pub struct Job {
    messages: Mutex<Receiver<Message>>,
    is_cancelled: Arc<AtomicBool>,
    blocks: Sender<Vec<u8>>,
}

impl Job {
    pub fn start(work: impl FnOnce(&Link) -> PyResult<Value> + Send + 'static) -> PyResult<Self> {
        let ((send_message, messages), (blocks, fed)) = (sync_channel(MESSAGES_AHEAD), channel());
        let is_cancelled = Arc::<AtomicBool>::default();
        let link = Link { messages: send_message, is_cancelled: is_cancelled.clone(), blocks: Arc::new(fed.into()) };
        thread::Builder::new().name("sensevox-job".into()).spawn(move || {
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&link)));
            let bug = |_| Err(BackendError::new_err("sensevox hit a bug of its own; please report it"));
            link.messages.send(Message::Done(outcome.unwrap_or_else(bug))).ok();
        })?;
        Ok(Self { messages: messages.into(), is_cancelled, blocks })
    }

    fn receive(&self, patience: Duration) -> Option<Message> {
        self.messages.lock().unwrap().recv_timeout(patience).ok()
    }
}

#[pymethods]
impl Job {
    /// The next message's kind and content, or `("idle", None)` after `seconds`. Raises the work's error.
    fn take(&self, py: Python, seconds: f64) -> PyResult<(&'static str, Option<Value>)> {
        Ok(match py.detach(|| self.receive(Duration::from_secs_f64(seconds))) {
            None => ("idle", None),
            Some(Message::News(kind, text)) => (kind, Some(Value::Text(text))),
            Some(Message::Done(outcome)) => ("done", Some(outcome?)),
        })
    }

    /// Answers `hungry`. An empty block ends the input.
    fn feed(&self, block: &[u8]) {
        self.blocks.send(block.to_vec()).ok();
    }

    /// Asks the work to stop.
    fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    /// Cancels the work and waits for its end, so that an exit does not pull the device from under it.
    fn stop(&self, py: Python) {
        self.cancel();
        let deadline = Instant::now() + TIME_TO_STOP;
        let next = || self.receive(deadline.saturating_duration_since(Instant::now()));
        py.detach(|| while let Some(Message::News(..)) = next() {});
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.cancel();
    }
}
