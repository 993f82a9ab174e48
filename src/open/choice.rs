//! The rules that choose a model when the caller names none, and that say when a model does not suit.

use anyhow::Result;

use super::{Located, Opener, catalogue_entry, first_line};
use crate::hub::{Cache, DEFAULT_MODEL, Entry, FetchError};
use crate::language::code_of;
use crate::{Options, language_name};

const DEFAULT_LANGUAGES: [&str; 5] = ["zh", "yue", "en", "ja", "ko"];
const SUBSTITUTE: &str = "whisper-small";
const ENGLISH_MODEL: &str = "wav2vec2-en";

/// The default model, or a substitute if that cannot be had or cannot do what the options ask.
pub(super) fn default_model(opener: &mut Opener, options: &Options) -> Result<Located> {
    let is_cached = |name| Cache::from_env().is_ok_and(|cache| cache.contains(catalogue_entry(name)));
    let (name, reason) = match beyond_the_default(options) {
        Some(wish) => (SUBSTITUTE, format!("since {DEFAULT_MODEL} cannot {wish}")),
        None => {
            let cause = match opener.fetch(catalogue_entry(DEFAULT_MODEL)) {
                Ok(found) => return Ok(found),
                Err(cause) => cause,
            };
            let wants_english = matches!(&options.languages[..], [only] if is_english(only));
            let (name, caveat) = match wants_english && is_cached(ENGLISH_MODEL) && !is_cached(SUBSTITUTE) {
                true => (ENGLISH_MODEL, "which writes no punctuation"),
                false => (SUBSTITUTE, "in place of the default"),
            };
            // A hub that cannot be reached has no substitute to give either, but an earlier run may have left one.
            if !cause.downcast_ref().is_some_and(FetchError::is_refusal) && !is_cached(name) {
                return Err(cause);
            }
            (name, format!("{caveat}: {}", first_line(&cause)))
        }
    };
    check_languages(options)?;
    opener.warn(format!("using {name}, {reason}"));
    opener.fetch(catalogue_entry(name))
}

fn beyond_the_default(options: &Options) -> Option<String> {
    let codes = options.languages.iter().map(|language| code_of(language));
    let other = codes.filter(|code| !DEFAULT_LANGUAGES.contains(&&code[..])).find(|code| language_name(code).is_some());
    let transcribe = other.map(|code| format!("transcribe the language {code}"));
    options.translate.then(|| "translate".into()).or(transcribe)
}

/// A mistyped language must not cost a download.
fn check_languages(options: &Options) -> Result<()> {
    crate::language::allowed(&options.languages, &crate::language::codes()).map(drop)
}

pub(super) fn language_warning(model: &Entry, options: &Options) -> Option<String> {
    let is_other = |language: &&String| !is_english(language) && !language.eq_ignore_ascii_case("auto");
    let other = options.languages.iter().find(is_other).filter(|_| model.is_english_only())?;
    Some(format!("{} knows only English, so it cannot transcribe {other:?}; choose another model", model.name()))
}

fn is_english(language: &str) -> bool {
    code_of(language) == "en"
}
