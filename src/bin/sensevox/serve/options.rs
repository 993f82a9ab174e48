//! The library's settings as a client gives them, on top of the server's own. Every protocol goes through here.

use std::collections::BTreeMap;
use std::ffi::OsString;

use sensevox::settings::{self, Group, Overrides, Setting, Settings, Shape};
use sensevox::{Mention, Message, Options, Transcriber, Warning, WarningCode};
use serde_json::Value;

use super::Server;
use super::error::ApiError;
use crate::error::as_flag;

/// Of all the text in a form, or in one of a live session's settings.
pub const MAX_TEXT_BYTES: usize = 256 << 10;
/// The others are the operator's.
pub const FOR_CLIENTS: [Group; 6] =
    [Group::Recognition, Group::Segments, Group::Tokens, Group::Speakers, Group::Input, Group::Subtitles];
/// OpenAI's names for ours.
const SYNONYMS: [(&str, &str); 2] = [("languages", "language"), ("keywords", "hotwords")];

#[derive(Clone, Default, PartialEq)]
pub struct RequestOptions(BTreeMap<&'static str, Vec<String>>);

pub fn setting_named(name: &str, groups: &[Group]) -> Option<&'static Setting> {
    Setting::named(SYNONYMS.iter().find(|(theirs, _)| *theirs == name).map_or(name, |(_, ours)| ours), groups)
}

impl RequestOptions {
    /// A list grows. An empty text, as from a blank box of a form, changes nothing.
    pub fn add(&mut self, setting: &'static Setting, text: &str) {
        let texts = self.0.entry(setting.field).or_default();
        if setting.shape.is_list() {
            texts.extend(
                text.split(['\n', '\r', ',', '，', '、'])
                    .map(str::trim)
                    .filter(|item| !item.is_empty())
                    .map(Into::into),
            );
        } else if !text.is_empty() {
            *texts = vec![text.into()];
        }
    }

    /// As [`Self::add`], by a setting's name.
    pub fn set(&mut self, name: &str, text: &str) {
        self.add(Setting::named(name, &FOR_CLIENTS).expect("clients have this setting"), text);
    }

    /// Replaces each setting of these groups that the object has. `null` leaves it to the server again.
    pub fn update(&mut self, object: &Value, groups: &[Group]) -> Result<(), ApiError> {
        let fields = object.as_object().into_iter().flatten();
        let given = Vec::from_iter(fields.filter_map(|(name, value)| Some((setting_named(name, groups)?, value))));
        given.iter().for_each(|(setting, _)| _ = self.0.remove(setting.field));
        for (setting, value) in given {
            let text = |item: &Value| match item {
                Value::String(text) => Some(text.clone()),
                Value::Number(_) | Value::Bool(_) if !matches!(setting.shape, Shape::Text | Shape::Texts) => {
                    Some(item.to_string())
                }
                Value::Null => Some(String::new()),
                _ => None,
            };
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let text = items.iter().map(text).collect::<Option<Vec<_>>>().map(|lines| lines.join("\n"));
            let Some(text) = text.filter(|text| text.len() <= MAX_TEXT_BYTES) else {
                let (name, accepts, max) = (setting.name, &setting.accepts, MAX_TEXT_BYTES >> 10);
                return Err(ApiError::invalid(name, format!("`{name}` must be {accepts}, in at most {max} KiB")));
            };
            self.add(setting, &text);
        }
        Ok(())
    }

    /// What the client gave for the setting with this field.
    pub fn given(&self, field: &str) -> &[String] {
        self.0.get(field).map_or(&[], Vec::as_slice)
    }

    /// Hotwords join the server's, and everything else replaces its value.
    pub fn merged(&self, server: &Server) -> Result<Settings, ApiError> {
        // Clients send a prompt to any model, and have no use for a warning that it is ignored.
        let is_heeded = |setting: &&Setting| setting.field != "prompt" || server.transcriber.capabilities().prompts;
        let mut overrides = Overrides::default();
        for setting in settings::all(&FOR_CLIENTS).filter(is_heeded).filter(|own| !self.given(own.field).is_empty()) {
            let own = if setting.field == "hotwords" { &server.settings.options.hotwords[..] } else { &[] };
            overrides.set(setting, own.iter().chain(self.given(setting.field)).map(OsString::from).collect())?;
        }
        Ok(overrides.apply(&server.settings)?)
    }
}

/// Blocks while it indexes the hotwords.
pub fn transcriber(server: &Server, options: &Options) -> Result<Transcriber, ApiError> {
    if *options == server.settings.options {
        return Ok(server.transcriber.clone());
    }
    Ok(server.transcriber.with_options(options)?)
}

/// Those of the warnings that a client's options caused. The server's own are in its log.
pub fn client_warnings(server: &Server, warnings: &[Message]) -> Vec<Warning> {
    let own = warnings.iter().filter(|text| !server.transcriber.warnings().contains(text));
    own.map(|text| Warning::new(WarningCode::Options, text.worded(as_field))).collect()
}

/// A setting that no client can give is the operator's flag.
pub fn as_field(mention: &Mention) -> String {
    match (Setting::of_field(mention.field).filter(|setting| FOR_CLIENTS.contains(&setting.group)), &mention.value) {
        (Some(setting), Some(value)) => format!("`{}={value}`", setting.name),
        (Some(setting), None) => format!("`{}`", setting.name),
        (None, _) => as_flag(mention),
    }
}
