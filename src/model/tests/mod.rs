//! The models' graphs against what their original code computes.

mod sensevoice;
mod wav2vec2;
