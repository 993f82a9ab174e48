//! Reads MPEG transport streams (ISO/IEC 13818-1), leaving only the decoding to ffmpeg.
//!
//! ffmpeg alone keeps its first decoder when the codec changes, and gives up on a track that starts late. So one audio
//! track is taken out here and cut into parts of one codec each, and every part gets an ffmpeg of its own.

mod demuxer;
mod packets;
mod reader;
mod tables;

pub(crate) use reader::Transport;
