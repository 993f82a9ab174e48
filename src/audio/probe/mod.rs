//! Finds out which format an input has.

mod format;
mod frame_header;
mod names;

pub(super) use format::{Format, has_clear_header, probe, skip_id3v2};
pub(super) use frame_header::{FrameFormat, FrameHeader, starts_run};
pub(crate) use names::looks_like_media;
pub(super) use names::{Headerless, headerless_by_name};
