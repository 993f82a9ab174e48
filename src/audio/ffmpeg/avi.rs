//! Finds out whether an AVI file is cut short. ffmpeg scales the stated length by the file's size, and says nothing.

use std::io::{self, Read, Seek, SeekFrom};

use symphonia::core::io::MediaSource;

use crate::audio::bytes::ByteSource;

/// A chunk's name and length, and in a list or a whole file its kind.
const HEADER: usize = 12;

/// False for other formats, and for a pipe, which is followed as it is read.
pub(super) fn is_cut_short(input: &ByteSource) -> io::Result<bool> {
    let Some(file_len) = input.byte_len() else { return Ok(false) };
    let (mut input, mut chunks) = (input.clone(), Chunks::default());
    while !chunks.is_done && chunks.next + HEADER as u64 <= file_len {
        let mut header = [0; HEADER];
        input.seek(SeekFrom::Start(chunks.next))?;
        input.read_exact(&mut header)?;
        chunks.step(header);
    }
    Ok(chunks.go_beyond(file_len))
}

/// Passes a pipe's bytes on, and notes where their chunks end.
pub(super) struct Followed<R> {
    input: R,
    position: u64,
    header: Vec<u8>,
    chunks: Chunks,
}

impl<R> Followed<R> {
    pub fn new(input: R) -> Self {
        Self { input, position: 0, header: Vec::new(), chunks: Chunks::default() }
    }

    /// Once it has been read to its end.
    pub fn is_cut_short(&self) -> bool {
        self.chunks.go_beyond(self.position)
    }
}

impl<R: Read> Read for Followed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (start, count) = (self.position, self.input.read(buffer)?);
        self.position += count as u64;
        while !self.chunks.is_done && self.chunks.next + (self.header.len() as u64) < self.position {
            self.header.push(buffer[(self.chunks.next + self.header.len() as u64 - start) as usize]);
            if let Ok(header) = self.header[..].try_into() {
                let before = self.chunks.next;
                self.chunks.step(header);
                // After a very short chunk, these bytes already begin the next header.
                self.header.drain(..(self.chunks.next - before).min(HEADER as u64) as usize);
            }
        }
        Ok(count)
    }
}

#[derive(Default)]
struct Chunks {
    /// Where the next one starts.
    next: u64,
    /// A writer to a pipe cannot go back to fill in the whole length, so only that of each packet tells.
    lacks_length: bool,
    is_done: bool,
}

impl Chunks {
    fn step(&mut self, header: [u8; HEADER]) {
        let &[name, len, kind] = header.as_chunks().0 else { unreachable!("a header has three fields") };
        let len = u32::from_le_bytes(len);
        // Beyond a gigabyte, further chunks of the kind `AVIX` follow.
        self.is_done = !self.lacks_length && (&name != b"RIFF" || !kind.starts_with(b"AVI"));
        let is_open = matches!(&name, b"RIFF" | b"LIST") && matches!(len, 0 | u32::MAX);
        self.lacks_length |= is_open;
        self.next += if is_open { HEADER as u64 } else { 8 + u64::from(len).next_multiple_of(2) };
    }

    /// The last byte may be padding, which some writers leave out. Of the lengths short of a header, only 8 is a chunk.
    fn go_beyond(&self, end: u64) -> bool {
        let ends_in_header = self.lacks_length && !matches!(end.saturating_sub(self.next), 0 | 8);
        !self.is_done && (self.next > end + 1 || ends_in_header)
    }
}
