//! Text for a person, which knows the settings that it names. Each front end has its own spelling for those.

use std::fmt;
use std::ops::{Deref, Range};

use serde::{Deserialize, Serialize};

use super::Error;

/// Joins text, [`Mention`]s and other messages.
macro_rules! message {
    ($($part:expr),+ $(,)?) => { $crate::Message::default()$(.then($part))+ };
}
pub(crate) use message;

/// The text of an error, a warning or a note. It reads as a `str`, with settings under their names in this crate.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{text}")]
#[serde(from = "String", into = "String")]
pub struct Message {
    text: String,
    mentions: Vec<(Range<usize>, Mention)>,
}

/// A setting that a [`Message`] names.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mention {
    /// Its field, by which [`Setting::of_field`](crate::settings::Setting::of_field) finds it.
    pub field: &'static str,
    /// The value that the message advises or is about.
    pub value: Option<String>,
}

pub(crate) fn mention(field: &'static str) -> Mention {
    Mention { field, value: None }
}

impl Mention {
    pub(crate) fn set_to(self, value: impl ToString) -> Self {
        Self { value: Some(value.to_string()), ..self }
    }
}

impl Message {
    /// The text, with each setting as `spell` writes it.
    pub fn worded(&self, spell: impl Fn(&Mention) -> String) -> String {
        let mut text = self.text.clone();
        self.mentions.iter().rev().for_each(|(span, mention)| text.replace_range(span.clone(), &spell(mention)));
        text
    }

    pub(crate) fn then(mut self, next: impl Into<Self>) -> Self {
        let (next, shift) = (next.into(), self.text.len());
        let moved = next.mentions.into_iter().map(|(span, mention)| (shift + span.start..shift + span.end, mention));
        self.mentions.extend(moved);
        self.text += &next.text;
        self
    }
}

impl From<Mention> for Message {
    fn from(mention: Mention) -> Self {
        let value = mention.value.as_ref().map(|value| format!(" = {value}")).unwrap_or_default();
        let text = format!("`{}{value}`", mention.field);
        Self { mentions: vec![(0..text.len(), mention)], text }
    }
}

/// With all its causes.
impl From<&anyhow::Error> for Message {
    fn from(error: &anyhow::Error) -> Self {
        let mut all = Self::default();
        for (depth, cause) in error.chain().enumerate() {
            all = all.then(if depth == 0 { "" } else { ": " });
            if let Some(error) = cause.downcast_ref::<Error>() {
                return all.then(error.message().clone());
            }
            all = all.then(cause.downcast_ref::<Self>().cloned().unwrap_or_else(|| cause.to_string().into()));
        }
        all
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self { text, mentions: Vec::new() }
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Message> for String {
    fn from(message: Message) -> Self {
        message.text
    }
}

impl Deref for Message {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl PartialEq<&str> for Message {
    fn eq(&self, text: &&str) -> bool {
        self.text == *text
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_mentions_are_worded_and_they_survive_any_context() {
        let cause = anyhow::Error::from(message!["give ", mention("raw"), " or ", mention("backend").set_to("cpu")]);
        let message = Message::from(&cause.context("`raw`.pcm"));
        assert_eq!(message, "`raw`.pcm: give `raw` or `backend = cpu`");
        assert_eq!(message.worded(|mention| mention.field.to_uppercase()), "`raw`.pcm: give RAW or BACKEND");
    }
}
