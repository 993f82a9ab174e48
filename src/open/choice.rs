//! The rules that choose a model when the caller names none, and that say when a model does not suit.

use anyhow::Result;

use super::{Located, Opener, catalogue_entry};
use crate::Options;
use crate::hub::{DEFAULT_MODEL, Entry, FetchError};

const ENGLISH_MODEL: &str = "wav2vec2-en";

/// The default model, or a substitute that suits the options if the hub refuses that.
pub(super) fn default_model(opener: &mut Opener, options: &Options) -> Result<Located> {
    let wants_english = matches!(&options.languages[..], [only] if is_english(only));
    match opener.fetch(catalogue_entry(DEFAULT_MODEL)) {
        Err(cause) if wants_english && cause.downcast_ref().is_some_and(FetchError::is_refusal) => {
            opener.warn(format!("using {ENGLISH_MODEL}, which writes no punctuation: {cause}"));
            opener.fetch(catalogue_entry(ENGLISH_MODEL))
        }
        fetched => fetched,
    }
}

pub(super) fn language_warning(model: &Entry, options: &Options) -> Option<String> {
    let is_other = |language: &&String| !is_english(language) && !language.eq_ignore_ascii_case("auto");
    let other = options.languages.iter().find(is_other).filter(|_| model.is_english_only())?;
    Some(format!("{} knows only English, so it cannot transcribe {other:?}; choose another model", model.name()))
}

fn is_english(language: &str) -> bool {
    language.split(['-', '_']).next().is_some_and(|code| ["en", "english"].contains(&&*code.trim().to_lowercase()))
}
