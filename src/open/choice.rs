//! The rules that choose a model when the caller names none.

use anyhow::{Result, anyhow};

use super::{Located, Opener, catalogue_entry, first_line};
use crate::hub::{Cache, DEFAULT_MODEL, FetchError};
use crate::language::{self, code_of};
use crate::{Options, language_name};

const DEFAULT_LANGUAGES: [&str; 5] = ["zh", "yue", "en", "ja", "ko"];
const SUBSTITUTE: &str = "whisper-small";
const ENGLISH_MODEL: &str = "wav2vec2-en";

/// The default model, or a substitute if that cannot be had or cannot do what the options ask.
pub(super) fn default_model(opener: &mut Opener, options: &Options) -> Result<Located> {
    let Some(wish) = beyond_the_default(options) else {
        return opener.fetch(catalogue_entry(DEFAULT_MODEL)).or_else(|cause| replace_default(opener, options, cause));
    };
    substitute(opener, options, SUBSTITUTE, &format!("since {DEFAULT_MODEL} cannot {wish}"))
}

fn replace_default(opener: &mut Opener, options: &Options, cause: anyhow::Error) -> Result<Located> {
    let is_cached = |name| Cache::from_env().is_ok_and(|cache| cache.contains(catalogue_entry(name)));
    let is_refusal = |cause: &anyhow::Error| cause.downcast_ref().is_some_and(FetchError::is_refusal);
    let wants_english = matches!(&options.languages[..], [only] if code_of(only) == "en");
    let (name, caveat) = match wants_english && is_cached(ENGLISH_MODEL) && !is_cached(SUBSTITUTE) {
        true => (ENGLISH_MODEL, "which writes no punctuation"),
        false => (SUBSTITUTE, "in place of the default"),
    };
    // A hub that cannot be reached has no substitute to give either, but an earlier run may have left one.
    if !is_refusal(&cause) && !is_cached(name) {
        return Err(cause);
    }
    // Whoever must download by hand is best served by the default.
    substitute(opener, options, name, &format!("{caveat}: {}", first_line(&cause)))
        .map_err(|second| if is_refusal(&second) { anyhow!("{}; and {cause}", first_line(&second)) } else { second })
}

fn substitute(opener: &mut Opener, options: &Options, name: &str, reason: &str) -> Result<Located> {
    // A mistyped language must not cost a download.
    language::allowed(&options.languages, &language::codes())?;
    opener.warn(format!("using {name}, {reason}"));
    opener.fetch(catalogue_entry(name))
}

fn beyond_the_default(options: &Options) -> Option<String> {
    let codes = options.languages.iter().map(|language| code_of(language));
    let other = codes.filter(|code| !DEFAULT_LANGUAGES.contains(&&code[..])).find(|code| language_name(code).is_some());
    let transcribe = other.map(|code| format!("transcribe the language {code}"));
    options.translate.then(|| "translate".into()).or(transcribe)
}
