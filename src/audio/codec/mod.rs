//! Decodes packets: with symphonia where it can, otherwise with the crates that `docs/dependencies.md` explains.

mod aac;
mod decoder;
mod opus;
mod packets;
mod runs;

pub(super) use decoder::guarded;
pub(super) use packets::Codec;
