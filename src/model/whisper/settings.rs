//! The options as Whisper takes them: allowed languages, the tokens that open a sequence, and the beam.

use anyhow::Result;

use super::languages::AllowedLanguages;
use super::network::Whisper;
use super::scripts;
use super::tokenizer::Tokenizer;
use crate::decode::Hotwords;
use crate::text::language::{allowed, english_only_warning, language_code};
use crate::{ChineseScript, Message, Options};

/// In tokens. A longer list is left to the beam alone.
const MAX_GLOSSARY: usize = 100;
/// Whisper punctuates Chinese only if the text before it has punctuation, and keeps to that text's script. These say
/// "Hello, everyone. Let us begin now."
const SIMPLIFIED_PROMPT: &str = " 大家好,我们现在开始。";
const TRADITIONAL_PROMPT: &str = " 大家好,我們現在開始。";
/// "Right, yes." Its one simplified character decides most Mandarin, and leaves Cantonese traditional.
const OPEN_PROMPT: &str = " 对,是的。";

pub(super) struct Settings {
    pub languages: AllowedLanguages,
    /// By the user or by a fine-tune, rather than left to detection among all.
    pub is_language_named: bool,
    pub translate: bool,
    pub beam: usize,
    pub hotwords: Option<Hotwords>,
    pub keep_tags: bool,
    pub ids: bool,
    pub warnings: Vec<Message>,
    /// The hotwords as text, which brings their spelling within the beam's reach.
    glossary: Vec<u32>,
    prompt: Vec<u32>,
    chinese: Option<ChineseScript>,
    /// Those of the named languages, the prompt and the hotwords.
    wanted_scripts: u32,
}

impl Settings {
    pub(super) fn new(model: &Whisper, options: &Options) -> Result<Self> {
        let (tokenizer, beam, mut warnings) = (&model.tokenizer, options.beam_size, Vec::new());
        let languages = allowed_languages(model, options, &mut warnings)?;
        if options.translate && !model.learnt_to_translate {
            warnings.push("this model was not trained to translate, and may not: whisper-small was".into());
        }
        if !options.itn {
            warnings.push("Whisper always writes punctuation, capitals and digits".into());
        }
        let mut prompt = match options.prompt.trim() {
            "" => Vec::new(),
            text => tokenizer.encode(&format!(" {text}"))?,
        };
        // Half the positions stay for the text.
        let max = model.positions() / 2 - 1;
        if prompt.len() > max {
            warnings.push(format!("the prompt has {} tokens, and only its last {max} are used", prompt.len()).into());
            prompt.drain(..prompt.len() - max);
        }
        let is_one_token = |phrase: &str| tokenizer.encode(&format!(" {phrase}")).is_ok_and(|tokens| tokens.len() == 1);
        let hotwords =
            (!options.hotwords.is_empty()).then(|| Hotwords::of_any_spelling(&options.hotwords, is_one_token));
        let capacity = MAX_GLOSSARY.min(max / 2).min(max - prompt.len());
        let listed = hotwords.iter().map(Hotwords::phrases).find(|phrases| (1..=capacity).contains(&phrases.len()));
        let glossary = listed.map(|phrases| tokenizer.encode(&format!(" {}.", phrases.join(", ")))).transpose()?;
        let glossary = glossary.filter(|tokens| tokens.len() <= capacity).unwrap_or_default();
        let is_language_named = languages.0.len() < tokenizer.languages.len().max(1);
        let named = languages.0.iter().filter(|_| is_language_named).map(|&language| &tokenizer.languages[language]);
        let written = options.hotwords.iter().chain([&options.prompt]).map(|text| scripts::of_text(text));
        let names = |code: &str| options.languages.iter().any(|language| language_code(language) == code);
        Ok(Self {
            wanted_scripts: named.map(|code| scripts::of_language(code)).chain(written).fold(0, |all, bits| all | bits),
            chinese: options.chinese.or(match (names("zh"), names("yue")) {
                (true, false) => Some(ChineseScript::Simplified),
                (false, true) => Some(ChineseScript::Traditional),
                _ => None,
            }),
            translate: options.translate || model.always_translates,
            keep_tags: options.keep_tags,
            ids: options.ids,
            languages,
            is_language_named,
            beam,
            hotwords,
            warnings,
            glossary,
            prompt,
        })
    }

    /// The tokens before a window's text. No text of an earlier window is among them, since that spreads faults.
    pub(super) fn opening(&self, tokenizer: &Tokenizer, language: Option<usize>, with_glossary: bool) -> Vec<u32> {
        let code =
            language.filter(|_| !self.translate && self.prompt.is_empty()).map(|at| &tokenizer.languages[at][..]);
        let chinese_prompt = match (code, self.chinese) {
            (Some("zh" | "yue"), Some(ChineseScript::Simplified)) => Some(SIMPLIFIED_PROMPT),
            (Some("zh"), None) => Some(OPEN_PROMPT),
            (Some("zh" | "yue"), _) => Some(TRADITIONAL_PROMPT),
            _ => None,
        };
        let prompt = chinese_prompt.and_then(|text| tokenizer.encode(text).ok()).unwrap_or_else(|| self.prompt.clone());
        let prompt = [if with_glossary { &self.glossary[..] } else { &[] }, &prompt].concat();
        let previous = (!prompt.is_empty()).then_some(tokenizer.previous);
        previous.into_iter().chain(prompt).chain(self.tags(tokenizer, language)).collect()
    }

    /// Whether nothing that the user gave shows how Chinese is to be written.
    pub(super) fn leaves_chinese_open(&self) -> bool {
        self.chinese.is_none() && self.prompt.is_empty() && self.hotwords.is_none()
    }

    /// The token classes to mask. Latin letters are always allowed, and text that was only detected as being in them
    /// may quote any script.
    pub(super) fn foreign_scripts(&self, tokenizer: &Tokenizer, language: Option<usize>) -> u32 {
        match language.map_or(0, |language| scripts::of_language(&tokenizer.languages[language])) {
            0 if !self.is_language_named => 0,
            own => scripts::ALL_BUT_LATIN & !own & !self.wanted_scripts,
        }
    }

    /// The opening's special tokens, from the start token on.
    pub(super) fn tags(&self, tokenizer: &Tokenizer, language: Option<usize>) -> Vec<u32> {
        let task = if self.translate { tokenizer.translate } else { tokenizer.transcribe };
        let choices = language.into_iter().flat_map(|language| [tokenizer.language_token(language), task]);
        [tokenizer.start].into_iter().chain(choices).chain([tokenizer.no_timestamps]).collect()
    }
}

fn allowed_languages(model: &Whisper, options: &Options, warnings: &mut Vec<Message>) -> Result<AllowedLanguages> {
    let known = Vec::from_iter(model.tokenizer.languages.iter().map(String::as_str));
    if known.is_empty() {
        warnings.extend(english_only_warning(&options.languages));
        return Ok(AllowedLanguages(Vec::new()));
    }
    let mut wanted = options.languages.clone();
    for language in wanted.iter_mut().filter(|language| language_code(language) == "yue" && !known.contains(&"yue")) {
        warnings.push("this model takes Cantonese for Chinese; whisper-turbo tells them apart".into());
        *language = "zh".into();
    }
    let mut places = allowed(&wanted, &known)?;
    if places.is_empty() {
        places = model.own_language.map_or_else(|| (0..known.len()).collect(), |own| vec![own]);
    }
    Ok(AllowedLanguages(places))
}
