//! Reads a client's frames ahead of the WebSocket library, to bound the memory that all sessions' messages take.
//!
//! A large message waits for its share of one budget before any of it is read. It is passed on as small fragments,
//! because the library would keep a buffer of its largest frame for as long as the socket lives.

use std::io::{self, Cursor};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::stream;
use tokio::io::{AsyncRead, AsyncReadExt, BufReader};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_tungstenite::tungstenite::Bytes;
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};
use tokio_util::io::StreamReader;

/// OpenAI takes 15 MiB of audio in one message.
pub const MAX_MESSAGE: usize = 16 << 20;
/// The bytes of large messages that all sessions together may hold.
pub const MESSAGE_BUDGET: usize = 4 * MAX_MESSAGE;
/// A message up to this size needs no share, so that ordinary live audio never waits.
const SMALL_MESSAGE: usize = 128 << 10;
/// A multiple of four, so that a frame's mask fits each of its fragments.
pub const FRAGMENT: usize = 16 << 10;
/// Less than the shortest idle time.
const HELD_BACK_TICK: Duration = Duration::from_millis(250);

/// What the reader shares with its session.
#[derive(Default)]
pub struct Admission {
    share: Mutex<Option<OwnedSemaphorePermit>>,
    held_back: AtomicBool,
}

impl Admission {
    /// The share of the message that has just been completed.
    pub fn take_share(&self) -> Option<OwnedSemaphorePermit> {
        self.share.lock().unwrap().take()
    }

    /// Whether the client has had to wait since the last call, which is no idleness of its own.
    pub fn was_held_back(&self) -> bool {
        self.held_back.swap(false, Relaxed)
    }
}

struct Fragments<R> {
    socket: BufReader<R>,
    budget: Arc<Semaphore>,
    admission: Arc<Admission>,
    header: FrameHeader,
    left_in_frame: usize,
    /// Of the message so far, with the whole of the present frame.
    message_bytes: usize,
}

pub fn reader(
    socket: impl AsyncRead + Send + Unpin + 'static,
    budget: Arc<Semaphore>,
    admission: Arc<Admission>,
) -> impl AsyncRead + Send + Unpin {
    let socket = BufReader::new(socket);
    let fragments =
        Fragments { socket, budget, admission, header: FrameHeader::default(), left_in_frame: 0, message_bytes: 0 };
    StreamReader::new(Box::pin(stream::try_unfold(fragments, async |mut fragments| match fragments.next().await {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        fragment => fragment.map(|fragment| Some((fragment, fragments))),
    })))
}

impl<R: AsyncRead + Unpin> Fragments<R> {
    async fn next(&mut self) -> io::Result<Bytes> {
        if self.left_in_frame == 0 {
            self.begin_frame().await?;
        }
        let length = self.left_in_frame.min(FRAGMENT);
        self.left_in_frame -= length;
        let header = FrameHeader { is_final: self.header.is_final && self.left_in_frame == 0, ..self.header.clone() };
        self.header.opcode = OpCode::Data(Data::Continue);
        let mut bytes = Vec::new();
        header.format(length as u64, &mut bytes).map_err(io::Error::other)?;
        let payload = bytes.len();
        bytes.resize(payload + length, 0);
        self.socket.read_exact(&mut bytes[payload..]).await?;
        Ok(bytes.into())
    }

    async fn begin_frame(&mut self) -> io::Result<()> {
        let mut head = Vec::new();
        let (header, length) = loop {
            head.push(self.socket.read_u8().await?);
            if let Some(parsed) = FrameHeader::parse(&mut Cursor::new(&head)).map_err(io::Error::other)? {
                break parsed;
            }
        };
        let before = if header.opcode == OpCode::Data(Data::Continue) { self.message_bytes } else { 0 };
        if length > (MAX_MESSAGE - before) as u64 {
            return Err(io::Error::other(format!("it is larger than {} MiB", MAX_MESSAGE >> 20)));
        }
        if let OpCode::Data(_) = header.opcode {
            self.message_bytes = before + length as usize;
            if before <= SMALL_MESSAGE && self.message_bytes > SMALL_MESSAGE {
                // All at once, or messages that each had a part of their share could wait for each other.
                self.wait_for_share(if header.is_final { self.message_bytes } else { MAX_MESSAGE }).await?;
            }
        }
        (self.header, self.left_in_frame) = (header, length as usize);
        Ok(())
    }

    async fn wait_for_share(&mut self, bytes: usize) -> io::Result<()> {
        let mut waiting = std::pin::pin!(self.budget.clone().acquire_many_owned(bytes as u32));
        let share = loop {
            match tokio::time::timeout(HELD_BACK_TICK, &mut waiting).await {
                Ok(share) => break share.map_err(io::Error::other)?,
                Err(_) => self.admission.held_back.store(true, Relaxed),
            }
        };
        *self.admission.share.lock().unwrap() = Some(share);
        Ok(())
    }
}
