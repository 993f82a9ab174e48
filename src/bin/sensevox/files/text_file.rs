//! Reads the text files that a user names, in the encoding of `--encoding`.

use anyhow::{Result, anyhow, ensure};
use encoding_rs::{Encoding, UTF_8};

use crate::error::describe;

/// Gives `parse` the content. Without an `encoding` that is the file as it is, for readers of UTF-8 and UTF-16.
pub fn parse<T, E: Into<anyhow::Error>>(
    bytes: &[u8],
    encoding: Option<&'static Encoding>,
    parse: impl FnOnce(&[u8]) -> Result<T, E>,
) -> Result<T> {
    let (text, used, is_malformed) = encoding.unwrap_or(UTF_8).decode(bytes);
    if encoding.is_some() {
        ensure!(!is_malformed, "it is not {}, which --encoding names", used.name());
        return parse(text.as_bytes()).map_err(Into::into);
    }
    parse(bytes).map_err(|cause| match cause.into() {
        cause if is_malformed && !bytes.contains(&0) => {
            anyhow!("{}; name its encoding with --encoding, such as windows-1252 or gbk", describe(&cause))
        }
        cause => cause,
    })
}
