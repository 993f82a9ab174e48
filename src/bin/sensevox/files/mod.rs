//! Files that are written safely: whole or not at all, never over an input, and kept when they are unfinished.

pub mod atomic;
pub mod live_file;
pub mod output_file;
pub mod overwrite;
pub mod partial;
pub mod text_file;

/// Stands for standard input or output in place of a path.
pub const STANDARD_STREAM: &str = "-";
