//! The models to choose from, in order, and which of them can do what is asked.

use std::sync::LazyLock;

use crate::hub::{self, Cache, DEFAULT_MODEL, Entry};
use crate::model::family_capabilities;
use crate::text::language::{self, language_name};
use crate::{Capabilities, Error, Options};

pub(crate) const DETECTOR: &str = "whisper-tiny";

/// Each name, whether it may be downloaded, and whether it was trained to translate if its family can.
const NAMES: [(&str, bool, bool); 5] = [
    (DEFAULT_MODEL, true, true),
    ("parakeet", true, true),
    ("whisper-small", true, true),
    ("whisper-turbo", false, false),
    ("whisper-base", false, true),
];

pub(crate) struct Row {
    pub entry: &'static Entry,
    pub may_download: bool,
    pub capabilities: Capabilities,
}

impl Row {
    pub fn is_cached(&self) -> bool {
        Cache::from_env().is_ok_and(|cache| cache.can_run(self.entry))
    }
}

pub(crate) static ROWS: LazyLock<[Row; NAMES.len()]> = LazyLock::new(|| {
    NAMES.map(|(name, may_download, translates)| {
        let entry = hub::find(name).expect("the name is in the catalogue");
        let mut capabilities = entry.family().and_then(family_capabilities).expect("it is a recogniser");
        capabilities.translation &= translates;
        Row { entry, may_download, capabilities }
    })
});

/// What some model of the table can do. Many clients send a prompt out of habit, so that is offered only without a download.
pub(crate) fn capabilities() -> Capabilities {
    let all = ROWS.iter().map(|row| row.capabilities.clone()).fold(Capabilities::default(), Capabilities::or);
    Capabilities { prompts: ROWS.iter().any(|row| row.capabilities.prompts && row.is_cached()), ..all }
}

/// The rows that can do all that some options ask.
pub(crate) struct Candidates {
    /// In order, and never empty.
    pub rows: Vec<usize>,
    /// Whether the choice among them depends on the audio.
    pub needs_detector: bool,
    /// What rules out the rows before the first, as in `for German`.
    pub reason: Option<String>,
}

impl Candidates {
    pub fn of(options: &Options) -> Result<Self, Error> {
        let codes = language::codes();
        let named =
            Vec::from_iter(language::allowed(&options.languages, &codes)?.into_iter().map(|place| codes[place]));
        let lacks = |Row { capabilities: can, .. }: &Row| {
            let unknown = named.iter().find(|&&code| !can.languages.iter().any(|known| known == code));
            let translation = (options.translate && !can.translation).then(|| "to translate".into());
            let prompt = (!options.prompt.trim().is_empty() && !can.prompts).then(|| "to follow a prompt".into());
            translation.or(prompt).or(unknown.map(|code| format!("for {}", proper_name(code))))
        };
        let rows = Vec::from_iter((0..ROWS.len()).filter(|&row| lacks(&ROWS[row]).is_none()));
        let needs_detector = named.is_empty() && ROWS[rows[0]].capabilities.languages.len() < codes.len();
        Ok(Self { reason: ROWS[..rows[0]].last().and_then(lacks), rows, needs_detector })
    }
}

pub(super) fn proper_name(code: &str) -> String {
    let (first, rest) = language_name(code).unwrap_or(code).split_at(1);
    first.to_uppercase() + rest
}
