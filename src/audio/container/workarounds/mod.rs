//! Works round faults of symphonia 0.6.1's demuxers, mostly by changing the bytes that they see.
//!
//! Each module names its faults and where they lie in symphonia's source, so that it can go when they are fixed.

mod boxes;
mod byte_stream;
pub(super) mod findings;
mod fragment_damage;
mod fragments;
mod matroska;
pub(super) mod mp4;
pub(super) mod ogg;
mod overlay;

pub(super) use byte_stream::byte_stream;
