//! What a client may ask of recognition, on top of the server's own options.

use sensevox::{Options, Transcriber, Warning, WarningCode};

use super::Server;
use super::error::ApiError;
use crate::message::with_flags;

/// Of all the text in a form, or in a live session's settings.
pub const MOST_TEXT_BYTES: usize = 256 << 10;

#[derive(Clone, Default, PartialEq)]
pub struct RequestOptions {
    pub languages: Vec<String>,
    pub hotwords: Vec<String>,
    pub prompt: String,
    pub translate: bool,
}

impl RequestOptions {
    /// Clients often send a locale, such as `en-US`.
    pub fn add_languages(&mut self, list: &str) {
        self.languages.extend(items(list).map(
            |locale| match locale.to_lowercase().split(['-', '_']).collect::<Vec<_>>()[..] {
                ["zh", "yue", ..] | ["zh", .., "hk"] => "yue".into(),
                ref parts => parts[0].into(),
            },
        ));
    }

    pub fn add_hotwords(&mut self, list: &str) {
        self.hotwords.extend(items(list).map(str::to_owned));
    }

    /// Languages and a prompt replace the server's, and hotwords join them.
    pub fn merged(&self, server: &Server) -> Options {
        let mut options = server.options.clone();
        if !self.languages.is_empty() {
            options.languages.clone_from(&self.languages);
        }
        // Clients send a prompt to any model, and have no use for a warning that it is ignored.
        if !self.prompt.is_empty() && server.transcriber.family() == "whisper" {
            options.prompt.clone_from(&self.prompt);
        }
        options.translate |= self.translate;
        options.hotwords.extend_from_slice(&self.hotwords);
        options
    }
}

/// Blocks while it indexes the hotwords.
pub fn transcriber(server: &Server, options: &Options) -> Result<Transcriber, ApiError> {
    if *options == server.options {
        return Ok(server.transcriber.clone());
    }
    // The rest was checked at the start, or cannot be wrong.
    server.transcriber.with_options(options).map_err(|cause| match cause.to_string() {
        message if message.contains("`Options::translate`") => {
            ApiError::invalid("model", "this server's model cannot translate; start it with -m whisper-small")
        }
        message => ApiError::invalid("language", message),
    })
}

/// Those of the warnings that a client's options caused. The server's own are in its log.
pub fn client_warnings(server: &Server, warnings: &[String]) -> Vec<Warning> {
    let own = warnings.iter().filter(|text| !server.transcriber.warnings().contains(text));
    own.map(|text| Warning::new(WarningCode::Options, with_flags(text))).collect()
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(['\n', '\r', ',', '，', '、']).map(str::trim).filter(|item| !item.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_locale_names_the_language_that_is_spoken_there() {
        let mut options = RequestOptions::default();
        options.add_languages("en_US, zh-TW, zh-yue, zh-Hant-HK");
        assert_eq!(options.languages, ["en", "zh", "yue", "yue"]);
    }
}
