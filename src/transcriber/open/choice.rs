//! The rules that choose a model when the caller names none, or one that does not exist.

use std::path::Path;

use anyhow::{Result, anyhow};

use super::{Located, Opener, catalogue_entry, first_line};
use crate::hub::{Cache, DEFAULT_MODEL, FetchError};
use crate::model::family_capabilities;
use crate::text::language::{self, language_code};
use crate::{Options, language_name};

const SUBSTITUTE: &str = "whisper-small";

/// The default model, or a substitute if that cannot be had or cannot do what the options ask.
pub(super) fn default_model(opener: &mut Opener, options: &Options) -> Result<Located> {
    let Some(task) = beyond_the_default(options) else {
        return opener.fetch(catalogue_entry(DEFAULT_MODEL)).or_else(|cause| replace_default(opener, options, cause));
    };
    substitute(opener, options, &format!("since {DEFAULT_MODEL} cannot {task}"))
}

fn replace_default(opener: &mut Opener, options: &Options, cause: anyhow::Error) -> Result<Located> {
    let is_cached = || Cache::from_env().is_ok_and(|cache| cache.contains(catalogue_entry(SUBSTITUTE)));
    let is_refusal = |cause: &anyhow::Error| cause.downcast_ref().is_some_and(FetchError::is_refusal);
    // A hub that cannot be reached has no substitute to give either, but an earlier run may have left one.
    if !is_refusal(&cause) && !is_cached() {
        return Err(cause);
    }
    // Whoever must download by hand is best served by the default.
    substitute(opener, options, &format!("in place of the default: {}", first_line(&cause)))
        .map_err(|second| if is_refusal(&second) { anyhow!("{}; and {cause}", first_line(&second)) } else { second })
}

fn substitute(opener: &mut Opener, options: &Options, reason: &str) -> Result<Located> {
    // A mistyped language must not cost a download.
    language::allowed(&options.languages, &language::codes())?;
    opener.warn(format!("using {SUBSTITUTE}, {reason}"));
    opener.fetch(catalogue_entry(SUBSTITUTE))
}

fn beyond_the_default(options: &Options) -> Option<String> {
    let can = family_capabilities(catalogue_entry(DEFAULT_MODEL).family()?)?;
    let codes = options.languages.iter().map(|language| language_code(language));
    let other = codes.filter(|code| !can.languages.contains(code)).find(|code| language_name(code).is_some());
    let transcribe = other.map(|code| format!("transcribe the language {code}"));
    (options.translate && !can.translation).then(|| "translate".into()).or(transcribe)
}

/// What to try in place of a model that does not exist. Whisper's users type `medium`, and whisper.cpp's
/// `models/ggml-base.bin`.
pub(super) fn advice_for_missing(model: &Path) -> String {
    let name = model.file_name().unwrap_or_default().to_string_lossy();
    let size = name.trim_start_matches("ggml-").trim_start_matches("whisper-").trim_end_matches(".bin");
    let ours = match size {
        "tiny" | "base" | "small" | "turbo" => format!("whisper-{size}"),
        "large-v3-turbo" => "whisper-turbo".into(),
        "large" => "hf:openai/whisper-large-v3".into(),
        "tiny.en" | "base.en" | "small.en" | "medium.en" | "medium" | "large-v2" | "large-v3" => {
            format!("hf:openai/whisper-{size}")
        }
        _ => return "`sensevox models` lists the names".into(),
    };
    format!("that one is named {ours}")
}
