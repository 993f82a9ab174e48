//! Finds out whether an AVI file is cut short. ffmpeg scales the stated length by the file's size, and says nothing.

use std::io::{Read, Seek, SeekFrom};

use anyhow::Result;
use symphonia::core::io::MediaSource;

use crate::audio::bytes::ByteSource;

/// False for other formats, and for a pipe, whose size is not known.
pub(super) fn is_cut_short(input: &ByteSource) -> Result<bool> {
    let Some(file_len) = input.byte_len() else { return Ok(false) };
    let (mut input, mut end) = (input.clone(), 0);
    // Beyond a gigabyte, further chunks of the kind `AVIX` follow.
    while end + 12 <= file_len {
        let mut header = [[0; 4]; 3];
        input.seek(SeekFrom::Start(end))?;
        input.read_exact(header.as_flattened_mut())?;
        let [name, len, kind] = header;
        let len = u32::from_le_bytes(len);
        // A writer to a pipe cannot go back to fill in the length.
        if &name != b"RIFF" || !kind.starts_with(b"AVI") || len == 0 || len == u32::MAX {
            break;
        }
        end = end + 8 + u64::from(len);
    }
    Ok(end > file_len)
}
