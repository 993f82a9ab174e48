//! The path that a line of a list names.

use std::path::PathBuf;

/// Spaces and quotes around it, as from Explorer's "Copy as path", are dropped, and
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
