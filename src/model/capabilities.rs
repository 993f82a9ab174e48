//! What a model can do, so that nothing outside its folder needs to know its name.

use crate::error::{mention, message};
use crate::{Error, Message, Options};

/// What a model can do.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Capabilities {
    /// The codes that [`Options::languages`] can choose from. A model of one language has none.
    pub languages: Vec<String>,
    /// Whether it can do [`Options::translate`].
    pub translation: bool,
    /// Whether it heeds [`Options::prompt`].
    pub prompts: bool,
    /// Whether it heeds [`Options::beam_size`].
    pub beam_search: bool,
    /// Whether it heeds [`Options::cmvn`].
    pub cmvn: bool,
    /// For a model that reads windows of a limited length: their samples at 16 kHz. Speech is packed into them.
    pub window_samples: Option<usize>,
    /// Whether a window costs only what it holds, so that speech is packed for the sake of context alone.
    pub(crate) packs_for_context: bool,
}

impl Capabilities {
    /// What one or the other can do, with the shorter of their windows.
    pub(crate) fn or(mut self, other: Self) -> Self {
        self.languages.extend(other.languages);
        self.languages.sort_unstable();
        self.languages.dedup();
        Self {
            translation: self.translation || other.translation,
            prompts: self.prompts || other.prompts,
            beam_search: self.beam_search || other.beam_search,
            cmvn: self.cmvn || other.cmvn,
            window_samples: self.window_samples.into_iter().chain(other.window_samples).min(),
            ..self
        }
    }

    /// Refuses options that would give a wrong result, and warns of those that change nothing.
    pub(crate) fn check(&self, options: &Options) -> Result<Vec<Message>, Error> {
        if options.translate && !self.translation {
            let problem = message!["this model cannot do ", mention("translate"), ": use whisper-small"];
            return Err(Error::usage("translate", problem));
        }
        let ignored = [
            (!options.prompt.is_empty() && !self.prompts).then_some("prompt"),
            (options.beam_size != 1 && !self.beam_search).then_some("beam_size"),
        ];
        let warning = |field| message![mention(field), " is for Whisper, and this model ignores it"];
        Ok(ignored.into_iter().flatten().map(warning).collect())
    }
}
