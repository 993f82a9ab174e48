//! What a front end knows of a setting, and the macro that declares one.

use std::ffi::OsString;

use super::kind::{Kind, Shape};
use super::{Settings, table};
use crate::Error;
use crate::error::{mention, message};

/// Declares a struct of settings with its defaults and its table.
///
/// A field is `name: Type = default;`, or with `=> Group, kind` before the semicolon if users can give it as text. The
/// first paragraph of its comment is then its help.
macro_rules! define_settings {
    ($(#[doc = $about:literal])+ $name:ident in $part:ident {
        $($(#[doc = $doc:literal])+ $field:ident: $type:ty = $default:expr $(=> $group:ident, $kind:expr)?;)+
    }) => {
        $(#[doc = $about])+
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[doc = $doc])+ pub $field: $type,)+
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)+ }
            }
        }

        impl $name {
            pub(super) fn table() -> Vec<super::Setting> {
                let mut table = Vec::new();
                $(
                    let _comment = [$($doc),+];
                    $(table.push(super::Setting::new(
                        (stringify!($field), &_comment, super::Group::$group),
                        $kind,
                        |settings| &settings.$part.$field,
                        |settings| &mut settings.$part.$field,
                    ));)?
                )+
                table
            }
        }
    };
}
pub(super) use define_settings;

/// Settings that are offered together, or not at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// What shapes the text.
    Recognition,
    /// How audio is cut into segments.
    Segments,
    /// The model's raw tokens in place of clean text.
    Tokens,
    /// Speaker labels.
    Speakers,
    /// What is taken from a recording.
    Input,
    /// The limits of cues.
    Subtitles,
    /// The recogniser and its hardware, which are chosen once.
    Model,
    /// The models beside the recogniser, which are chosen once.
    OtherModels,
}

impl Group {
    /// Every group.
    pub const ALL: [Self; 8] = [
        Self::Recognition,
        Self::Segments,
        Self::Tokens,
        Self::Speakers,
        Self::Input,
        Self::Subtitles,
        Self::Model,
        Self::OtherModels,
    ];
    /// Those that may differ from one recording to the next, and can change its segments.
    pub const OF_A_RECORDING: [Self; 5] =
        [Self::Recognition, Self::Segments, Self::Tokens, Self::Speakers, Self::Input];
}

type Read = dyn Fn(&Settings) -> Vec<String> + Send + Sync;
type Write = dyn Fn(&mut Settings, &[OsString]) -> Option<()> + Send + Sync;

/// One setting, as front ends offer it.
#[non_exhaustive]
pub struct Setting {
    /// Its field in this crate, such as `max_segment_ms`.
    pub field: &'static str,
    /// Its keyword in Python and its field in a request, such as `vad_maxseg`.
    pub name: &'static str,
    /// Its long flag, such as `vad-maxseg`. That of a switch which is on by default starts with `no-`.
    pub flag: String,
    /// Its short flag.
    pub short: Option<char>,
    /// What it is offered with.
    pub group: Group,
    /// The form of its value.
    pub shape: Shape,
    /// Stands for the value in a usage line, such as `MS`.
    pub placeholder: &'static str,
    /// The values that it takes, such as `a whole number from 1 to 8`.
    pub accepts: String,
    /// Its default, unless that is nothing.
    pub default: Option<String>,
    /// What it does, without a closing full stop.
    pub help: String,
    read: Box<Read>,
    write: Box<Write>,
}

impl Setting {
    pub(super) fn new<T: 'static>(
        (field, comment, group): (&'static str, &[&str], Group),
        kind: Kind<T>,
        get: fn(&Settings) -> &T,
        get_mut: fn(&mut Settings) -> &mut T,
    ) -> Self {
        let Kind { form, parse, show } = kind;
        let (name, default) = (form.name.unwrap_or(field), show(get(&Settings::default())).pop());
        let negation = if form.shape == Shape::Switch && default.as_deref() == Some("true") { "no-" } else { "" };
        let help: String = comment.iter().copied().take_while(|line| !line.is_empty()).collect();
        Self {
            field,
            name,
            flag: format!("{negation}{}", form.flag.unwrap_or(name).replace('_', "-")),
            short: form.short,
            group,
            shape: form.shape,
            placeholder: form.placeholder,
            accepts: form.accepts,
            default,
            help: help.trim().trim_end_matches('.').to_owned(),
            read: Box::new(move |settings| show(get(settings))),
            write: Box::new(move |settings, texts| parse(texts).map(|value| *get_mut(settings) = value)),
        }
    }

    /// The one with this [name](Self::name) in these groups.
    pub fn named(name: &str, groups: &[Group]) -> Option<&'static Self> {
        super::all(groups).find(|setting| setting.name == name)
    }

    /// The one that a [message](crate::Mention) or an [error](Error::setting) refers to.
    pub fn of_field(field: &str) -> Option<&'static Self> {
        table().iter().find(|setting| setting.field == field)
    }

    /// Its value as text: one item, or any number for a list, or none if it is not set.
    pub fn value_in(&self, settings: &Settings) -> Vec<String> {
        (self.read)(settings)
    }

    pub(super) fn assign(&self, settings: &mut Settings, texts: &[OsString]) -> Result<(), Error> {
        (self.write)(settings, texts).ok_or_else(|| self.refusal(&texts.join(", ".as_ref()).to_string_lossy()))
    }

    pub(super) fn refusal(&self, value: &str) -> Error {
        Error::usage(self.field, message![mention(self.field), format!(" must be {}, not '{value:.80}'", self.accepts)])
    }
}
