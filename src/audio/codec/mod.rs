//! Decodes packets. A decoder must build with cargo alone, agree with the reference decoder, and be much faster than the
//! model. Of those that do, we take the one with the least `unsafe` code.
//!
//! - symphonia has none, and decodes all that it can.
//! - rusty-opus has about a hundred blocks. opus-decoder has none, but needs minutes for an hour of CELT, and ruopus is
//!   fast only with more. libopus needs CMake. Switch if opus-decoder becomes fast, or symphonia gains Opus.
//! - rusty_aac, without its `simd` feature, takes HE-AAC and surround sound. fdk-aac is C++ under a licence of its own.

mod aac;
mod decoder;
mod opus;
mod packets;
mod runs;

pub(super) use decoder::guarded;
pub(super) use packets::Codec;
