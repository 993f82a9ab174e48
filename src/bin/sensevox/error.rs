//! Errors as the command line shows them: with flags for the settings that they name.

use sensevox::hub::FetchError;
use sensevox::settings::{Setting, Shape};
use sensevox::{Mention, Message};

/// A mistake on the command line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

pub fn as_flag(mention: &Mention) -> String {
    match (Setting::of_field(mention.field), &mention.value) {
        (Some(setting), Some(value)) if setting.shape != Shape::Switch => format!("--{} {value}", setting.flag),
        (setting, _) => format!("--{}", setting.map_or(mention.field, |setting| &setting.flag)),
    }
}

/// An error and its causes as one message. A library error's own message already holds its causes.
pub fn describe(error: &anyhow::Error) -> String {
    let mut parts = Vec::new();
    for cause in error.chain() {
        let own = cause.downcast_ref().map(sensevox::Error::message);
        let message = own.or(cause.downcast_ref::<Message>());
        parts.push(message.map_or_else(|| cause.to_string(), |message| message.worded(as_flag)));
        if own.is_some() || cause.is::<FetchError>() {
            break;
        }
    }
    parts.join(": ")
}
