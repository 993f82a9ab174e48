//! Opens Matroska front to back, and opens it again at the next cluster when damage stops symphonia's reader.

use std::io::{Cursor, Read};

use anyhow::Result;
use symphonia::core::errors::Result as SymphoniaResult;
use symphonia::core::formats::FormatReader;
use symphonia::core::io::{MediaSourceStream, ReadOnlySource, SeekBuffered};
use symphonia::default::formats::MkvReader;

use super::codec::guarded;
use super::input::Input;
use super::lookahead::Lookahead;

const CLUSTER_ID: [u8; 4] = [0x1F, 0x43, 0xB6, 0x75];
/// Attached fonts and pictures can make a header larger; damage then ends the track.
const LARGEST_HEADER: usize = 4 << 20;

pub(super) struct Matroska {
    input: Input,
    /// Everything before the first cluster.
    header: Option<Vec<u8>>,
}

impl Matroska {
    pub fn new(input: &Input) -> Result<Self> {
        let mut reader = Lookahead::new(input.restarted()?);
        let mut len = 0;
        while len < LARGEST_HEADER && reader.peek_at(len)?.is_some_and(|id| id != CLUSTER_ID) {
            len += 1;
        }
        let header = (len < LARGEST_HEADER).then_some(reader.peek(len)?.to_vec());
        Ok(Self { input: input.restarted()?, header })
    }

    /// Reads `prefix` and then the input. Without seeking, a file that has lost its index opens like any other.
    pub fn reader(&self, prefix: Vec<u8>) -> SymphoniaResult<Box<dyn FormatReader>> {
        let source = ReadOnlySource::new(Cursor::new(prefix).chain(self.input.clone()));
        let stream = MediaSourceStream::new(Box::new(source), Default::default());
        guarded(|| Ok(Box::new(MkvReader::try_new(stream, Default::default())?) as _))
    }

    /// `None` if no cluster follows.
    pub fn resume(&self, stopped: Box<dyn FormatReader>) -> Result<Option<Box<dyn FormatReader>>> {
        let Some(header) = &self.header else { return Ok(None) };
        let mut stream = stopped.into_inner();
        let mut unread = vec![0; stream.unread_buffer_len()];
        stream.read_exact(&mut unread)?;
        let mut rest = Lookahead::after(unread, self.input.clone());
        // Moving on by a byte ensures progress when the cluster itself is at fault.
        loop {
            rest.skip(1)?;
            match rest.peek_at(0)? {
                Some(CLUSTER_ID) => return Ok(self.reader([header, rest.fill(0)?].concat()).ok()),
                Some(_) => {}
                None => return Ok(None),
            }
        }
    }
}
