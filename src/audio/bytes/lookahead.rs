//! A buffered reader that can look any distance ahead, and waits for no more than it is asked for.

use std::io::{self, Read, Seek};

use symphonia::core::io::MediaSource;

use super::source::ByteSource;

const READ_SIZE: usize = 16 << 10;
/// Further than this, seeking beats reading.
const FAR: u64 = 1 << 20;

pub(crate) struct Lookahead {
    input: ByteSource,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    position: u64,
    ended: bool,
}

impl Lookahead {
    pub fn new(input: ByteSource) -> Self {
        Self { input, buffer: Vec::new(), start: 0, end: 0, position: 0, ended: false }
    }

    /// Everything buffered: at least `count` bytes, unless the input ends first.
    pub fn fill(&mut self, count: usize) -> io::Result<&[u8]> {
        while self.end - self.start < count && !self.ended {
            if self.start > 0 {
                self.buffer.copy_within(self.start..self.end, 0);
                (self.start, self.end) = (0, self.end - self.start);
            }
            // Grows with the data that arrives, as `count` may come from a false header.
            let capacity = (count - self.end).clamp(READ_SIZE, 64 * READ_SIZE);
            self.buffer.resize(self.buffer.len().max(self.end + capacity), 0);
            let read = self.input.read(&mut self.buffer[self.end..])?;
            self.end += read;
            self.ended = read == 0;
        }
        Ok(&self.buffer[self.start..self.end])
    }

    /// The next `count` bytes, or fewer at the end of the input.
    pub fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        self.fill(count).map(|bytes| &bytes[..count.min(bytes.len())])
    }

    /// `None` if the input ends first.
    pub fn peek_at<const N: usize>(&mut self, offset: usize) -> io::Result<Option<[u8; N]>> {
        Ok(array_at(self.fill(offset + N)?, offset))
    }

    /// Stops quietly at the end of the input.
    pub fn skip(&mut self, mut count: u64) -> io::Result<()> {
        let buffered = (self.end - self.start) as u64;
        if let Some(remaining) = self.remaining().filter(|&remaining| remaining.min(count) > buffered + FAR) {
            count = count.min(remaining);
            self.input.seek_relative((count - buffered) as i64)?;
            (self.start, self.position) = (self.end, self.position + count);
            return Ok(());
        }
        while count > 0 {
            let step = count.min(self.fill(1)?.len() as u64);
            if step == 0 {
                break;
            }
            self.start += step as usize;
            self.position += step;
            count -= step;
        }
        Ok(())
    }

    /// Reads no more than `left` bytes, and counts them off.
    pub fn pass_on(&mut self, left: &mut u64, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill(1)?.take(*left).read(buffer)?;
        self.skip(count as u64)?;
        *left -= count as u64;
        Ok(count)
    }

    /// Unknown for a pipe.
    pub fn remaining(&self) -> Option<u64> {
        self.input.byte_len().map(|len| len.saturating_sub(self.position))
    }

    pub fn position(&self) -> u64 {
        self.position
    }
}

pub(crate) fn array_at<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}
