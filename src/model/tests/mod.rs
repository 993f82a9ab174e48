//! The models' graphs against what their original code computes. The `assert_` functions run on any backend.

mod folder;
pub(crate) mod sensevoice;
pub(crate) mod wav2vec2;

pub(crate) use folder::Folder;

/// What a backend multiplies float weights in, which sets how close it must come.
pub(crate) type Operands = crate::weights::Element;
