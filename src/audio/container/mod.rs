//! Reads MP4, Matroska, Ogg, FLAC and CAF with symphonia's demuxers.

mod edit_list;
mod read_ahead;
mod reader;
mod track_decoder;
mod workarounds;

pub(super) use reader::Container;
