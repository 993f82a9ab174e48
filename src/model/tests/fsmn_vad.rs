//! FSMN-VAD's graph against FunASR's class, with seeded weights.

use std::iter::repeat_n;

use super::Operands;
use crate::audio::features::{Frame, filterbank};
use crate::model::fsmn_vad::FsmnVad;
use crate::model::{Network, run_directly};
use crate::testing::{Load, POOL, clip, data, floats, largest_difference, load_on_cpu};
use crate::weights::Gguf;

pub(crate) fn assert_seeded_vad(load: Load, operands: Operands) {
    let file = Gguf::open_keys(&data("seeded/fsmn-vad.gguf")).and_then(Gguf::with_tensors).unwrap();
    let (vad, frames) = (FsmnVad::load(&file).unwrap(), filterbank(&clip("en"), &POOL));
    let frames: &[Frame] = frames.as_chunks().0;
    let padded =
        repeat_n(&frames[0], vad.reach.0).chain(frames).chain(repeat_n(&frames[frames.len() - 1], vad.reach.1));
    let padded: Vec<f32> = padded.flatten().copied().collect();
    let requests = [vad.request(padded[..800].to_vec()), vad.request(padded)];
    let silence = FsmnVad::silence(run_directly(&vad, &load(vad.weights()), &requests).unwrap().remove(1).unwrap());
    let difference = largest_difference(&silence, &floats(&data("seeded/fsmn-vad.silence.f32")));
    assert!(difference < if operands == Operands::F32 { 1e-3 } else { 2e-2 }, "{difference}");
}

#[test]
fn the_seeded_model_gives_the_probabilities_of_funasr() {
    assert_seeded_vad(&load_on_cpu, Operands::F32);
}
