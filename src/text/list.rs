//! Reads a list line by line as it arrives, as Unix, Windows and macOS programs save one.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytes;

pub(super) const NOT_TEXT: &str =
    "it holds NUL bytes, so it is not text or looks like UTF-16 without a byte-order mark; save it as UTF-8";

/// The lines of a list that are not blank, each with its number from 1, as soon as it has arrived.
///
/// Line ends and byte-order marks are dropped. UTF-16, which PowerShell and Excel write, becomes UTF-8. Other bytes
/// stay as they are, since a path may hold any. The lines end after an error, such as that the list is not text.
///
/// ```
/// let lines: Vec<_> = sensevox::read_list(&b"\xFF\xFEa\0\r\0\n\0\r\0\n\0b\0"[..]).collect::<Result<_, _>>()?;
/// assert_eq!(lines, [(1, b"a".to_vec()), (3, b"b".to_vec())]);
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn read_list<'a>(reader: impl Read + 'a) -> impl Iterator<Item = io::Result<(usize, Vec<u8>)>> + 'a {
    let mut reader = BufReader::new(reader);
    // The decoder waits for three bytes, which a first line may lack, so only UTF-16 goes through it.
    let text: Box<dyn Read> = match reader.fill_buf() {
        Ok([0xFE | 0xFF, ..]) => Box::new(DecodeReaderBytes::new(reader)),
        Ok([]) => Box::new(io::empty()),
        _ => Box::new(reader),
    };
    let (mut bytes, mut previous, mut has_ended) = (BufReader::new(text).bytes(), 0, false);
    let next_line = move || {
        let mut line = Vec::new();
        // Until the line turns out to be whole.
        if std::mem::replace(&mut has_ended, true) {
            return None;
        }
        for byte in bytes.by_ref() {
            match byte.map(|byte| (std::mem::replace(&mut previous, byte), byte)) {
                Ok((b'\r', b'\n')) => {}
                Ok((_, b'\r' | b'\n')) => {
                    has_ended = false;
                    break;
                }
                Ok((_, 0)) => return Some(Err(io::Error::new(io::ErrorKind::InvalidData, NOT_TEXT))),
                Ok((_, byte)) => line.push(byte),
                Err(error) => return Some(Err(error)),
            }
        }
        // Lists that were joined have a mark each.
        Some(Ok(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).to_vec()))
    };
    let lines = (1..).zip(std::iter::from_fn(next_line)).map(|(number, line)| line.map(|line| (number, line)));
    lines.filter(|line| !line.as_ref().is_ok_and(|(_, line)| line.trim_ascii().is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_save_a_list_gives_the_same_lines() {
        // U+4E0A holds the byte of a line feed.
        let windows = "\u{feff}a b.wav\r\n \r\n上.wav\r\n\u{feff}last.wav";
        let utf16 = |order: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(order).collect::<Vec<_>>();
        let (unix, old_mac) = ("a b.wav\n\n上.wav\nlast.wav\n", "a b.wav\r\r上.wav\rlast.wav\r");
        for list in [unix.into(), old_mac.into(), windows.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
            let found: Vec<_> = read_list(&list[..]).map(Result::unwrap).collect();
            assert_eq!(found, [(1, "a b.wav".into()), (3, "上.wav".into()), (4, "last.wav".into())]);
        }
    }
}
