//! Language codes, and the other ways that people write them.

use oxilangtag::LanguageTag;

use crate::{Error, Message};

/// The codes and names are Whisper's, which include SenseVoice's.
#[rustfmt::skip]
const NAMES: [(&str, &str); 100] = [
    ("af", "afrikaans"), ("am", "amharic"), ("ar", "arabic"), ("as", "assamese"), ("az", "azerbaijani"),
    ("ba", "bashkir"), ("be", "belarusian"), ("bg", "bulgarian"), ("bn", "bengali"), ("bo", "tibetan"),
    ("br", "breton"), ("bs", "bosnian"), ("ca", "catalan"), ("cs", "czech"), ("cy", "welsh"), ("da", "danish"),
    ("de", "german"), ("el", "greek"), ("en", "english"), ("es", "spanish"), ("et", "estonian"), ("eu", "basque"),
    ("fa", "persian"), ("fi", "finnish"), ("fo", "faroese"), ("fr", "french"), ("gl", "galician"), ("gu", "gujarati"),
    ("ha", "hausa"), ("haw", "hawaiian"), ("he", "hebrew"), ("hi", "hindi"), ("hr", "croatian"),
    ("ht", "haitian creole"), ("hu", "hungarian"), ("hy", "armenian"), ("id", "indonesian"), ("is", "icelandic"),
    ("it", "italian"), ("ja", "japanese"), ("jw", "javanese"), ("ka", "georgian"), ("kk", "kazakh"), ("km", "khmer"),
    ("kn", "kannada"), ("ko", "korean"), ("la", "latin"), ("lb", "luxembourgish"), ("ln", "lingala"), ("lo", "lao"),
    ("lt", "lithuanian"), ("lv", "latvian"), ("mg", "malagasy"), ("mi", "maori"), ("mk", "macedonian"),
    ("ml", "malayalam"), ("mn", "mongolian"), ("mr", "marathi"), ("ms", "malay"), ("mt", "maltese"), ("my", "myanmar"),
    ("ne", "nepali"), ("nl", "dutch"), ("nn", "nynorsk"), ("no", "norwegian"), ("oc", "occitan"), ("pa", "punjabi"),
    ("pl", "polish"), ("ps", "pashto"), ("pt", "portuguese"), ("ro", "romanian"), ("ru", "russian"), ("sa", "sanskrit"),
    ("sd", "sindhi"), ("si", "sinhala"), ("sk", "slovak"), ("sl", "slovenian"), ("sn", "shona"), ("so", "somali"),
    ("sq", "albanian"), ("sr", "serbian"), ("su", "sundanese"), ("sv", "swedish"), ("sw", "swahili"), ("ta", "tamil"),
    ("te", "telugu"), ("tg", "tajik"), ("th", "thai"), ("tk", "turkmen"), ("tl", "tagalog"), ("tr", "turkish"),
    ("tt", "tatar"), ("uk", "ukrainian"), ("ur", "urdu"), ("uz", "uzbek"), ("vi", "vietnamese"), ("yi", "yiddish"),
    ("yo", "yoruba"), ("yue", "cantonese"), ("zh", "chinese"),
];

#[rustfmt::skip]
const OTHER_NAMES: [(&str, &str); 15] = [
    ("my", "burmese"), ("es", "castilian"), ("fa", "farsi"), ("tl", "fil"), ("tl", "filipino"), ("nl", "flemish"),
    ("ht", "haitian"), ("he", "iw"), ("jw", "jv"), ("zh", "mandarin"), ("zh", "cmn"), ("no", "nb"), ("pa", "panjabi"),
    ("si", "sinhalese"), ("ca", "valencian"),
];

/// A language's English name in lower case, as OpenAI's API gives it: `german` for `de`.
pub fn language_name(code: &str) -> Option<&'static str> {
    NAMES.iter().find(|(known, _)| *known == code).map(|(_, name)| *name)
}

pub(crate) fn codes() -> [&'static str; NAMES.len()] {
    NAMES.map(|(code, _)| code)
}

/// The code that models know a language by, from its English name, a BCP 47 tag or a POSIX locale.
///
/// ```
/// assert_eq!(["English", "en_US.UTF-8", "zh-TW", "zh-HK"].map(sensevox::language_code), ["en", "en", "zh", "yue"]);
/// ```
pub fn language_code(text: &str) -> String {
    let text = text.trim().to_lowercase();
    let locale = text.split(['.', '@']).next().unwrap_or_default().replace('_', "-");
    let tag = LanguageTag::parse(&*locale);
    let spoken = match tag.as_ref().map(|tag| (tag.extended_language(), tag.primary_language(), tag.region())) {
        Ok((Some("yue"), "zh", _) | (None, "zh", Some("hk"))) => "yue",
        Ok((_, language, _)) => language,
        // Windows has locales such as `English_Australia`.
        Err(_) => locale.split('-').next().unwrap_or_default(),
    };
    NAMES.iter().chain(&OTHER_NAMES).find(|(_, name)| *name == spoken).map_or(spoken, |(code, _)| code).to_owned()
}

/// Whether a tag or locale of Chinese asks for traditional characters, if it says: `zh-TW` does, and `zh-Hans` does not.
pub(crate) fn is_traditional(text: &str) -> Option<bool> {
    let locale = text.trim().to_lowercase().split(['.', '@']).next()?.replace('_', "-");
    let tag = LanguageTag::parse(&*locale).ok().filter(|_| ["zh", "yue"].contains(&&*language_code(text)))?;
    match tag.script().or(tag.region())? {
        "hant" | "tw" | "hk" | "mo" => Some(true),
        "hans" | "cn" | "sg" | "my" => Some(false),
        _ => None,
    }
}

/// The places among a model's `known` codes of those that were asked for. None means that any is allowed.
pub(crate) fn allowed(wanted: &[String], known: &[&str]) -> Result<Vec<usize>, Error> {
    let codes: Vec<String> = wanted.iter().map(|text| language_code(text)).collect();
    if let Some((_, text)) =
        codes.iter().zip(wanted).find(|(code, _)| *code != "auto" && !known.contains(&code.as_str()))
    {
        let problem = format!("the model does not know the language {text:?}: choose from auto, {}", known.join(", "));
        return Err(Error::usage("languages", problem));
    }
    let names = |code: &str| codes.iter().any(|named| named == code);
    Ok((0..known.len()).filter(|&place| names(known[place]) && !names("auto")).collect())
}

/// For a model that knows only English, if another language was asked for.
pub(crate) fn english_only_warning(wanted: &[String]) -> Option<Message> {
    let other = wanted.iter().find(|language| !["en", "auto"].contains(&&*language_code(language)))?;
    Some(format!("this model knows only English, so it cannot transcribe {other:?}; choose another").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_regions_and_capitals_give_the_code() {
        let written = ["English", "en-US", " ZH", "zh_CN.UTF-8", "Haitian Creole", "nb-NO", "zh-yue", "tlh"];
        assert_eq!(
            ["zh-HK", "zh_Hant_HK", "zh-cmn-HK", "English_Australia"].map(language_code),
            ["yue", "yue", "zh", "en"]
        );
        assert_eq!(written.map(language_code), ["en", "en", "zh", "zh", "ht", "no", "yue", "tlh"]);
        assert_eq!([language_name("yue"), language_name("english")], [Some("cantonese"), None]);
    }
}
