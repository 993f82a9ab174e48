//! What a user gave, and the rules that tie settings to each other.

use std::collections::BTreeMap;
use std::ffi::OsString;

use super::{Backend, Group, Options, Setting, Settings, Shape, VadModel, all, table};
use crate::error::{mention, message};
use crate::text::language::is_traditional;
use crate::{ChineseScript, Error, ErrorKind};

/// The settings that a user gave, as text. Each has been checked by itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overrides(BTreeMap<&'static str, Vec<OsString>>);

impl Overrides {
    /// Gives a setting its value, in place of any that it had here. A list has a text for each item.
    ///
    /// # Errors
    ///
    /// When the setting does not take that value.
    pub fn set(&mut self, setting: &Setting, texts: Vec<OsString>) -> Result<(), Error> {
        setting.assign(&mut Settings::default(), &texts)?;
        self.0.insert(setting.field, texts);
        Ok(())
    }

    /// The defaults with these values, and with what those imply.
    ///
    /// # Errors
    ///
    /// When two settings contradict each other, or the VAD's file does not exist.
    pub fn apply(&self, defaults: &Settings) -> Result<Settings, Error> {
        let mut settings = defaults.clone();
        for setting in table() {
            self.0.get(setting.field).map_or(Ok(()), |texts| setting.assign(&mut settings, texts))?;
        }
        if self.0.contains_key("vad") {
            resolve_vad(&mut settings)?;
        }
        let Settings { options, style, config, reading, .. } = &mut settings;
        options.diarize |= self.0.contains_key("speakers") && !self.0.contains_key("diarize");
        let mut scripts = options.languages.iter().filter_map(|tag| is_traditional(tag));
        if let Some(first) = scripts.next().filter(|first| scripts.all(|other| other == *first))
            && self.0.contains_key("languages")
            && !self.0.contains_key("chinese")
        {
            options.chinese = Some(if first { ChineseScript::Traditional } else { ChineseScript::Simplified });
        }
        style.verbatim |= options.keep_tags || options.ids;
        if config.backend == Backend::Cpu && (!config.devices.is_empty() || config.kernels.is_some()) {
            let for_gpus = message![mention("devices"), " and ", mention("kernels"), " are for a GPU"];
            let advice = message!["leave them out, or leave out ", mention("backend").set_to(Backend::Cpu)];
            return Err(Error::usage("backend", for_gpus).with_advice(advice));
        }
        if style.min_cue_seconds.is_some_and(|min| min > style.max_cue_seconds) {
            let problem = message![mention("min_cue_seconds"), " must not be above ", mention("max_cue_seconds")];
            return Err(Error::usage("min_cue_seconds", problem));
        }
        if reading.span().is_empty() {
            return Err(Error::usage("end", message![mention("end"), " must come after ", mention("start")]));
        }
        Ok(settings)
    }
}

fn resolve_vad(Settings { models, config, options, .. }: &mut Settings) -> Result<(), Error> {
    let given = models.vad.clone().unwrap_or_default();
    options.detect_speech = given.as_os_str() != "none";
    (models.vad_model, config.vad_model) = match given.to_str() {
        Some("auto") => (VadModel::Auto, None),
        Some("fsmn" | "fsmn-vad") => (VadModel::Fsmn, None),
        Some("pyannote") => (VadModel::Pyannote, None),
        Some("energy" | "none") => (VadModel::Energy, None),
        _ if given.exists() => (VadModel::Fsmn, Some(given)),
        _ => {
            let missing = format!("{}: no such file; ", given.display().to_string().replace('\n', "\\n"));
            let problem = message![missing, mention("vad"), " takes fsmn, pyannote, energy, none or a file"];
            let is_a_word = given.extension().is_none() && given.components().count() <= 1;
            return Err(if is_a_word { Error::usage("vad", problem) } else { Error::new(ErrorKind::Model, problem) });
        }
    };
    Ok(())
}

impl Options {
    /// Holds numbers that were set in Rust to the same ranges as those that were given as text.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let (given, mut parsed) = (Settings { options: self.clone(), ..Settings::default() }, Settings::default());
        for setting in all(&Group::OF_A_RECORDING).filter(|own| matches!(own.shape, Shape::Integer | Shape::Range)) {
            let Some(text) = setting.value_in(&given).pop() else { continue };
            setting.assign(&mut parsed, &[(&text).into()])?;
            if setting.value_in(&parsed) != [&*text] {
                return Err(setting.refusal(&text));
            }
        }
        Ok(())
    }
}
