//! The rules that choose a model when the caller names none.

use anyhow::Result;

use super::{Located, Opener, catalogue_entry};
use crate::Options;
use crate::hub::{DEFAULT_MODEL, FetchError};

const ENGLISH_MODEL: &str = "wav2vec2-en";

/// The default model, or a substitute that suits the options if the hub refuses that.
pub(super) fn default_model(opener: &mut Opener, options: &Options) -> Result<Located> {
    let wants_english = matches!(&options.languages[..], [only] if only.eq_ignore_ascii_case("en"));
    match opener.fetch(catalogue_entry(DEFAULT_MODEL)) {
        Err(cause) if wants_english && cause.downcast_ref().is_some_and(FetchError::is_refusal) => {
            opener.warn(format!("using {ENGLISH_MODEL}, which writes no punctuation: {cause}"));
            opener.fetch(catalogue_entry(ENGLISH_MODEL))
        }
        fetched => fetched,
    }
}
