//! Parakeet with seeded weights, with scripted passes, and with its trained weights on real speech.

mod files;
pub(crate) mod graphs;
mod passes;
mod speech;

use std::path::{Path, PathBuf};

use super::config::Description;
use super::network::Parakeet;
use crate::decode::Token;
use crate::model::folder::ModelFolder;
use crate::model::{Quantization, Response};

pub(crate) fn seeded_folder() -> PathBuf {
    crate::testing::data("seeded/parakeet")
}

fn open(path: &Path, quantization: Quantization) -> Parakeet {
    let folder = ModelFolder::at(path).unwrap();
    let (description, tensors) = (Description::of_folder(&folder).unwrap(), folder.tensors().unwrap().squeezed());
    super::load::load(&description, &tensors, quantization).unwrap()
}

/// Each token with its row.
pub(crate) fn emissions(response: Response) -> Vec<(u32, usize)> {
    response.into_content::<Vec<Token>>().iter().map(|token| (token.id, token.rows.start)).collect()
}
