//! Whisper with seeded weights, with scripted passes, and with its trained weights on real speech.

mod batches;
mod fallback;
mod files;
pub(crate) mod graphs;
mod passes;
mod speech;

use std::path::{Path, PathBuf};

use super::config::Description;
use super::network::Whisper;
use super::pass::{Hypothesis, Outcome};
use crate::model::folder::ModelFolder;
use crate::model::{Quantization, Response};

pub(crate) fn seeded_folder() -> PathBuf {
    crate::testing::data("seeded/whisper")
}

fn open(path: &Path, quantization: Quantization) -> Whisper {
    let folder = ModelFolder::at(path).unwrap();
    super::load::load(&Description::of_folder(&folder).unwrap(), &folder.tensors().unwrap(), quantization).unwrap()
}

fn hypothesis(response: Response) -> Hypothesis {
    let Outcome::Decoded(hypothesis) = response.into_content() else { panic!("the pass stopped at its languages") };
    hypothesis
}

pub(crate) fn ids(response: Response) -> Vec<u32> {
    hypothesis(response).text.tokens.iter().map(|token| token.id).collect()
}
