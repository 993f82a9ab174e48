//! The models' graphs against what their original code computes. The `assert_` functions run on any backend.

mod decoding;
mod folder;
mod fsmn_vad;
pub(crate) mod wav2vec2;

pub(crate) use folder::Folder;
pub(crate) use fsmn_vad::assert_seeded_vad;

pub(crate) use super::campplus::tests as campplus;
pub(crate) use super::parakeet::tests as parakeet;
pub(crate) use super::sensevoice::tests as sensevoice;
pub(crate) use super::whisper::tests as whisper;

/// What a backend multiplies float weights in, which sets how close it must come.
pub(crate) type Operands = crate::weights::Element;
