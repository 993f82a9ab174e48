//! An input with a few of its words replaced as it is read.

use std::io::{self, Read, Seek, SeekFrom};

use symphonia::core::io::MediaSource;

/// Where in the input four bytes are replaced, and by what.
pub(crate) type Patch = (u64, [u8; 4]);

pub(crate) struct Overlay<S> {
    input: S,
    position: u64,
    patches: Vec<Patch>,
}

impl<S> Overlay<S> {
    /// `input` stands at its start, and `patches` are in order.
    pub fn new(input: S, patches: Vec<Patch>) -> Self {
        Self { input, position: 0, patches }
    }
}

impl<S: Read> Read for Overlay<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        let read = self.position..self.position + count as u64;
        self.position = read.end;
        let passed = self.patches.partition_point(|(start, word)| start + word.len() as u64 <= read.start);
        for &(start, word) in self.patches[passed..].iter().take_while(|(start, _)| *start < read.end) {
            for (position, byte) in (start..).zip(word).filter(|(position, _)| read.contains(position)) {
                buffer[(position - read.start) as usize] = byte;
            }
        }
        Ok(count)
    }
}

impl<S: Seek> Seek for Overlay<S> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.position = self.input.seek(position)?;
        Ok(self.position)
    }
}

impl<S: MediaSource> MediaSource for Overlay<S> {
    fn is_seekable(&self) -> bool {
        self.input.is_seekable()
    }

    fn byte_len(&self) -> Option<u64> {
        self.input.byte_len()
    }
}
