//! What the loaded models can do, so that the page and Home Assistant offer nothing else.

use sensevox::{Options, Transcriber, language_code, language_name};

pub struct Abilities {
    /// Codes, in the model's order.
    pub languages: Vec<String>,
    pub speakers: bool,
}

impl Abilities {
    pub fn of(transcriber: &Transcriber, options: &Options) -> Self {
        let mut languages = transcriber.capabilities().languages.clone();
        if languages.is_empty() {
            // A model of one language does not say which, so the user's word counts.
            let named =
                options.languages.iter().map(|text| language_code(text)).find(|code| language_name(code).is_some());
            languages.push(named.unwrap_or("en".into()));
        }
        let mut with_speakers = options.clone();
        with_speakers.diarize = true;
        Self { languages, speakers: transcriber.with_options(&with_speakers).is_ok() }
    }
}
