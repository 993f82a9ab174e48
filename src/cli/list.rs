//! Reads a list line by line as it arrives, as Unix and Windows programs save one.

use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

use encoding_rs_io::DecodeReaderBytesBuilder;

const NOT_LINES: &str = "it holds NUL bytes; give lines of text, in UTF-8 or in UTF-16 with a byte-order mark";

/// The lines that are not blank, without their ends. UTF-16, which PowerShell writes, becomes UTF-8; other bytes stay.
pub fn lines(reader: impl Read) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader);
    BufReader::new(text).split(b'\n').filter_map(|line| match line {
        Ok(line) if line.trim_ascii().is_empty() => None,
        Ok(line) if line.contains(&0) => Some(Err(io::Error::other(NOT_LINES))),
        line => Some(line.map(|line| {
            // Lists that were joined have a mark each.
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            line.strip_suffix(b"\r").unwrap_or(line).to_vec()
        })),
    })
}

/// The path that a line names. Spaces and quotes around it, as from Explorer's "Copy as path", are dropped, and
/// backslashes divide folders, unless a file has them in its name.
pub fn path_in(line: &[u8]) -> PathBuf {
    let (exact, trimmed) = (path_of(line.to_vec()), line.trim_ascii());
    let bare = trimmed.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(trimmed);
    let slashed = path_of(bare.iter().map(|&byte| if byte == b'\\' { b'/' } else { byte }).collect());
    let bare = path_of(bare.to_vec());
    [exact, bare.clone(), slashed].into_iter().find(|path| path.exists()).unwrap_or(bare)
}

#[cfg(unix)]
fn path_of(line: Vec<u8>) -> PathBuf {
    <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(line).into()
}

#[cfg(not(unix))]
fn path_of(line: Vec<u8>) -> PathBuf {
    String::from_utf8_lossy(&line).into_owned().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_save_a_list_gives_the_same_lines() {
        // U+4E0A holds the byte of a line feed.
        let windows = "\u{feff}a b.wav\r\n\r\n \r\n上.wav\r\nlast.wav";
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for list in ["a b.wav\n\n上.wav\nlast.wav\n".as_bytes(), windows.as_bytes(), &utf16] {
            let found: Vec<_> = lines(list).map(|line| String::from_utf8(line.unwrap()).unwrap()).collect();
            assert_eq!(found, ["a b.wav", "上.wav", "last.wav"]);
        }
    }
}
