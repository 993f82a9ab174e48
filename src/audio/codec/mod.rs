//! Decodes packets: with symphonia where it can, otherwise with the crates that `docs/dependencies.md` explains.

mod aac;
mod decoder;
mod opus;

pub(super) use decoder::{Codec, guarded};
