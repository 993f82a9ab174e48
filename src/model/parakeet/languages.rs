//! Parakeet is never told a language, and names none. So it is held to the scripts of those that are allowed, and a
//! segment's language is told from its text.

use unicode_script::{Script, UnicodeScript};
use whatlang::{Detector, Info, Lang};

use super::network::Class;
use crate::Error;
use crate::text::language;

/// Each with its name in the detector, which lacks Maltese. Those with more speakers come first.
#[rustfmt::skip]
const LANGUAGES: [(&str, Option<Lang>); 25] = [
    ("en", Some(Lang::Eng)), ("es", Some(Lang::Spa)), ("fr", Some(Lang::Fra)), ("pt", Some(Lang::Por)),
    ("ru", Some(Lang::Rus)), ("de", Some(Lang::Deu)), ("it", Some(Lang::Ita)), ("pl", Some(Lang::Pol)),
    ("uk", Some(Lang::Ukr)), ("ro", Some(Lang::Ron)), ("nl", Some(Lang::Nld)), ("el", Some(Lang::Ell)),
    ("hu", Some(Lang::Hun)), ("sv", Some(Lang::Swe)), ("cs", Some(Lang::Ces)), ("bg", Some(Lang::Bul)),
    ("hr", Some(Lang::Hrv)), ("sk", Some(Lang::Slk)), ("da", Some(Lang::Dan)), ("fi", Some(Lang::Fin)),
    ("lt", Some(Lang::Lit)), ("sl", Some(Lang::Slv)), ("lv", Some(Lang::Lav)), ("et", Some(Lang::Est)),
    ("mt", None),
];
/// With less of the detector's confidence, its guess yields to a language that has more speakers.
const MIN_LEAD: f64 = 0.25;
/// No other of the languages has these.
const MALTESE_LETTERS: [char; 6] = ['ħ', 'ġ', 'ċ', 'Ħ', 'Ġ', 'Ċ'];

pub(super) fn codes() -> [&'static str; LANGUAGES.len()] {
    let mut codes = LANGUAGES.map(|(code, _)| code);
    codes.sort_unstable();
    codes
}

/// The classes of a text's letters.
pub(super) fn scripts(text: &str) -> u32 {
    let of_letter = |letter: char| match letter.script() {
        Script::Latin => Class::LATIN,
        Script::Cyrillic => Class::CYRILLIC,
        Script::Greek => Class::GREEK,
        _ => 0,
    };
    text.chars().map(of_letter).fold(0, |all, class| all | class)
}

fn script_of(code: &str) -> u32 {
    match code {
        "bg" | "ru" | "uk" => Class::CYRILLIC,
        "el" => Class::GREEK,
        _ => Class::LATIN,
    }
}

/// Those that are allowed. A model of one language has none.
pub(super) struct Languages(Vec<(&'static str, Option<Lang>)>);

impl Languages {
    pub(super) const NONE: Self = Self(Vec::new());

    pub(super) fn new(wanted: &[String]) -> Result<Self, Error> {
        let named = Vec::from_iter(language::allowed(wanted, &codes())?.into_iter().map(|place| codes()[place]));
        Ok(Self(LANGUAGES.into_iter().filter(|(code, _)| named.is_empty() || named.contains(code)).collect()))
    }

    /// The scripts that none of them is written in.
    pub(super) fn foreign_scripts(&self) -> u32 {
        let all = if self.0.is_empty() { 0 } else { Class::LATIN | Class::CYRILLIC | Class::GREEK };
        self.0.iter().fold(all, |foreign, (code, _)| foreign & !script_of(code))
    }

    /// A few words seldom show their language, so `context`, the text around them, and the `expected` one also count.
    pub(super) fn identify(&self, text: &str, context: &str, expected: Option<&str>) -> Option<&'static str> {
        let written = scripts(text);
        let fitting = self.0.iter().filter(|(code, _)| written == 0 || script_of(code) & written != 0);
        let fitting = Vec::from_iter(if self.0.len() == 1 { self.0.clone() } else { fitting.copied().collect() });
        let find = |code: &str| fitting.iter().map(|own| own.0).find(|own| *own == code);
        if fitting.len() < 2 {
            return fitting.first().map(|own| own.0);
        }
        let detect = |text: &str, among: Vec<Lang>| Detector::with_allowlist(among).detect(text);
        let guess = |text: &str| detect(text, fitting.iter().filter_map(|own| own.1).collect());
        let sure = |text: &str| {
            find("mt").filter(|_| text.contains(MALTESE_LETTERS)).or_else(|| {
                let language = guess(text).filter(Info::is_reliable)?.lang();
                Some(fitting.iter().find(|own| own.1 == Some(language))?.0)
            })
        };
        sure(text).or_else(|| sure(context)).or(expected.and_then(find)).or_else(|| {
            let best = guess(context).map(|info| info.lang());
            let is_close = |other: Lang| {
                best.is_none_or(|best| {
                    other == best || detect(context, vec![other, best]).is_some_and(|info| info.confidence() < MIN_LEAD)
                })
            };
            Some(fitting.iter().find(|own| own.1.is_some_and(is_close))?.0)
        })
    }
}
