//! What the loaded models can do, so that the page and Home Assistant offer nothing else.

use sensevox::{Options, Transcriber, language_name};

pub struct Abilities {
    /// Codes, in the model's order.
    pub languages: Vec<String>,
    pub speakers: bool,
}

impl Abilities {
    pub fn of(transcriber: &Transcriber, options: &Options) -> Self {
        let mut languages = transcriber.languages();
        if languages.is_empty() {
            // A model of one language does not say which, so the user's word counts.
            let named = options.languages.iter().find(|code| language_name(code).is_some());
            languages.push(named.map_or("en", String::as_str));
        }
        let mut with_speakers = options.clone();
        with_speakers.diarize = true;
        Self {
            languages: languages.into_iter().map(str::to_owned).collect(),
            speakers: transcriber.with_options(&with_speakers).is_ok(),
        }
    }
}
