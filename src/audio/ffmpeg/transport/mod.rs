//! Reads MPEG transport streams (ISO/IEC 13818-1), leaving only the decoding to ffmpeg.
//!
//! ffmpeg alone keeps its first decoder when the codec changes, and gives up on a track that starts late. So one audio
//! track is taken out here and cut into parts of one codec each, and every part gets an ffmpeg of its own.
//!
//! Recordings start anywhere and are often damaged. The crates mpeg2ts and mpeg2ts-reader read neither a stream that
//! starts within a packet nor a camera's packets of 192 bytes, and would replace only a few header fields here.

mod demuxer;
mod packets;
mod reader;
mod tables;

pub(crate) use reader::Transport;
