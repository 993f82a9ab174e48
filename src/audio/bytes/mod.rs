//! The encoded bytes of an input, whether they come from a file, a pipe or memory.

mod lookahead;
mod source;

pub(super) use lookahead::{Lookahead, array_at};
pub(super) use source::ByteSource;
pub(crate) use source::Media;
