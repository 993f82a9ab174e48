//! Reads a list line by line as it arrives, as Unix and Windows programs save one.

use std::io::{self, BufRead};
use std::path::PathBuf;

const UTF8_MARK: &[u8] = b"\xEF\xBB\xBF";
/// Windows PowerShell's `>` writes UTF-16.
const UTF16_MARK: &[u8] = b"\xFF\xFE";

/// The lines that are not blank, without their ends or a byte-order mark. UTF-16 becomes UTF-8; other bytes stay.
pub fn lines(mut reader: impl BufRead) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let mut utf16 = None;
    let mut next_line = move || {
        let utf16 = match utf16 {
            Some(known) => known,
            None => *utf16.insert(reader.fill_buf()?.starts_with(UTF16_MARK)),
        };
        let mut line = Vec::new();
        if utf16 {
            line = utf16_line(&mut reader)?.into_bytes();
        } else {
            reader.read_until(b'\n', &mut line)?;
        }
        Ok((!line.is_empty()).then(|| trimmed(&line).to_vec()))
    };
    std::iter::from_fn(move || next_line().transpose())
        .filter(|line: &io::Result<Vec<u8>>| !line.as_ref().is_ok_and(|line| line.trim_ascii().is_empty()))
}

fn utf16_line(reader: &mut impl BufRead) -> io::Result<String> {
    let mut units = Vec::new();
    while units.last() != Some(&u16::from(b'\n')) && !reader.fill_buf()?.is_empty() {
        let mut unit = [0; 2];
        reader.read_exact(&mut unit)?;
        units.push(u16::from_le_bytes(unit));
    }
    Ok(String::from_utf16_lossy(&units))
}

fn trimmed(line: &[u8]) -> &[u8] {
    let line = line.strip_prefix(UTF8_MARK).unwrap_or(line);
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

#[cfg(unix)]
pub fn path_of(line: Vec<u8>) -> PathBuf {
    <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(line).into()
}

#[cfg(not(unix))]
pub fn path_of(line: Vec<u8>) -> PathBuf {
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
