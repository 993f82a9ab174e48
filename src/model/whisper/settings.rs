//! The options as Whisper takes them: allowed languages, the tokens that open a sequence, and the beam.

use anyhow::{Result, ensure};

use super::languages::AllowedLanguages;
use super::network::Whisper;
use super::search::WIDEST_BEAM;
use super::tokenizer::Tokenizer;
use crate::Options;
use crate::decode::Hotwords;
use crate::language::{allowed, code_of, english_only_warning};
use crate::model::Recognizer;
use crate::options::Unsupported;

/// A phrase must stay in the beam until its last letter pays for it.
const HOTWORD_BEAM: usize = 4;
/// In tokens. A longer list is left to the beam alone.
const LONGEST_GLOSSARY: usize = 100;
/// Whisper punctuates Chinese only if the text before it has punctuation: "Hello, everyone. Let us begin now."
const CHINESE_PROMPT: &str = " 大家好,我们现在开始。";

pub(super) struct Settings {
    pub languages: AllowedLanguages,
    pub translate: bool,
    pub beam: usize,
    pub hotwords: Option<Hotwords>,
    pub keep_tags: bool,
    pub ids: bool,
    pub warnings: Vec<String>,
    /// The hotwords as text, which brings their spelling within the beam's reach.
    glossary: Vec<u32>,
    prompt: Vec<u32>,
}

impl Settings {
    pub(super) fn new(model: &Whisper, options: &Options) -> Result<Self> {
        let (tokenizer, beam, mut warnings) = (&model.tokenizer, options.beam_size, Vec::new());
        ensure!(
            (1..=WIDEST_BEAM).contains(&beam),
            Unsupported(format!("`Options::beam_size` must be 1 to {WIDEST_BEAM}, not {beam}"))
        );
        let languages = allowed_languages(model, options, &mut warnings)?;
        ensure!(
            !options.translate || !tokenizer.languages.is_empty(),
            Unsupported("an English-only model cannot do `Options::translate`: use whisper-small".into())
        );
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
        let most = model.positions() / 2 - 1;
        if prompt.len() > most {
            warnings.push(format!("the prompt has {} tokens, and only its last {most} are used", prompt.len()));
            prompt.drain(..prompt.len() - most);
        }
        let is_one_token = |phrase: &str| tokenizer.encode(&format!(" {phrase}")).is_ok_and(|tokens| tokens.len() == 1);
        let hotwords =
            (!options.hotwords.is_empty()).then(|| Hotwords::of_any_spelling(&options.hotwords, is_one_token));
        let room = LONGEST_GLOSSARY.min(most / 2).min(most - prompt.len());
        let listed = hotwords.iter().map(Hotwords::phrases).find(|phrases| (1..=room).contains(&phrases.len()));
        let glossary = listed.map(|phrases| tokenizer.encode(&format!(" {}.", phrases.join(", ")))).transpose()?;
        let glossary = glossary.filter(|tokens| tokens.len() <= room).unwrap_or_default();
        let beam = if hotwords.is_some() { beam.max(HOTWORD_BEAM) } else { beam };
        let Options { translate, keep_tags, ids, .. } = *options;
        Ok(Self { languages, translate, beam, hotwords, keep_tags, ids, warnings, glossary, prompt })
    }

    /// The tokens before a window's text. No text of an earlier window is among them, since that is what feeds loops.
    pub(super) fn opening(&self, tokenizer: &Tokenizer, language: Option<usize>) -> Vec<u32> {
        let is_chinese = !self.translate && language.is_some_and(|language| tokenizer.is_chinese(language));
        let prompt = match is_chinese && self.prompt.is_empty() {
            true => tokenizer.encode(CHINESE_PROMPT).unwrap_or_default(),
            false => self.prompt.clone(),
        };
        let prompt = [&self.glossary[..], &prompt].concat();
        let previous = (!prompt.is_empty()).then_some(tokenizer.previous);
        previous.into_iter().chain(prompt).chain(self.tags(tokenizer, language)).collect()
    }

    /// The opening's special tokens, from the start token on.
    pub(super) fn tags(&self, tokenizer: &Tokenizer, language: Option<usize>) -> Vec<u32> {
        let task = if self.translate { tokenizer.translate } else { tokenizer.transcribe };
        let choices = language.into_iter().flat_map(|language| [tokenizer.language_token(language), task]);
        [tokenizer.start].into_iter().chain(choices).chain([tokenizer.no_timestamps]).collect()
    }
}

fn allowed_languages(model: &Whisper, options: &Options, warnings: &mut Vec<String>) -> Result<AllowedLanguages> {
    let known = model.languages();
    if known.is_empty() {
        warnings.extend(english_only_warning(&options.languages));
        return Ok(AllowedLanguages(Vec::new()));
    }
    let mut wanted = options.languages.clone();
    for language in wanted.iter_mut().filter(|language| code_of(language) == "yue" && !known.contains(&"yue")) {
        warnings.push("this model takes Cantonese for Chinese; whisper-turbo tells them apart".into());
        *language = "zh".into();
    }
    let mut places = allowed(&wanted, &known)?;
    if places.is_empty() {
        let own = model.own_language.as_deref().map(|language| code_of(language.trim_matches(['<', '|', '>'])));
        let own = known.iter().position(|&code| Some(code) == own.as_deref());
        places = own.map_or_else(|| (0..known.len()).collect(), |own| vec![own]);
    }
    Ok(AllowedLanguages(places))
}
