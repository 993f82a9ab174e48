//! Whisper's tokens: byte-level BPE for text, and after those the special ones that steer the decoder.

use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};
use tiktoken_rs::CoreBPE;

use super::config::{GENERATION, Generation};

/// How GPT-2, whose scheme this is, cuts text before it merges bytes.
const PRETOKENIZER: &str = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+";
/// The size of the `.en` models' vocabulary.
const ENGLISH_TOKENS: usize = 51_864;

pub(super) struct Tokenizer {
    /// The bytes of each text token. Special tokens have their names.
    tokens: Vec<Vec<u8>>,
    /// Only prompts need it, and it is slow to build.
    encoder: OnceLock<Result<CoreBPE>>,
    /// Also the number of text tokens.
    pub end: u32,
    pub start: u32,
    pub previous: u32,
    pub transcribe: u32,
    pub translate: u32,
    pub no_speech: u32,
    pub no_timestamps: u32,
    /// The codes of the tokens that follow `start`. Empty for an English-only model.
    pub languages: Vec<String>,
}

impl Tokenizer {
    pub(super) fn new(spelt: &[String], generation: &Generation) -> Result<Self> {
        let find = |name: &str| {
            let id = spelt.iter().rposition(|token| token == name);
            id.map(|id| id as u32).with_context(|| format!("tokenizer.json lacks {name}, so it is not Whisper's"))
        };
        let (end, start, translate) = (find("<|endoftext|>")?, find("<|startoftranscript|>")?, find("<|translate|>")?);
        let no_timestamps = find("<|notimestamps|>")?;
        ensure!(end < start && start < translate, "tokenizer.json has its special tokens out of order");
        for (stated, id) in
            [(generation.decoder_start_token_id, start), (generation.no_timestamps_token_id, no_timestamps)]
        {
            ensure!(
                stated.is_none_or(|stated| stated == id),
                "tokenizer.json and {GENERATION} give {} different ids: they belong to different models",
                spelt[id as usize]
            );
        }
        let is_multilingual = generation.is_multilingual.unwrap_or(spelt.len() != ENGLISH_TOKENS);
        let codes = spelt[start as usize + 1..translate as usize].iter().filter(|_| is_multilingual);
        let (text, special) = spelt.split_at(end as usize);
        let (bytes, mut tokens) = (spelt_bytes(), Vec::with_capacity(spelt.len()));
        for (id, token) in text.iter().enumerate() {
            let token: Option<Vec<u8>> = token.chars().map(|symbol| bytes.get(symbol as usize).copied()).collect();
            // The last one is empty in the multilingual models.
            let token = token.filter(|token| !token.is_empty() || id + 1 == text.len());
            tokens.push(token.with_context(|| format!("tokenizer.json has no byte-level token with the id {id}"))?);
        }
        tokens.extend(special.iter().map(|name| name.clone().into_bytes()));
        Ok(Self {
            tokens,
            encoder: OnceLock::new(),
            end,
            start,
            previous: find("<|startofprev|>")?,
            transcribe: find("<|transcribe|>")?,
            translate,
            no_speech: find("<|nocaptions|>").or_else(|_| find("<|nospeech|>"))?,
            no_timestamps,
            languages: codes.map(|token| token.trim_matches(['<', '|', '>']).into()).collect(),
        })
    }

    pub(super) fn language_token(&self, language: usize) -> u32 {
        self.start + 1 + language as u32
    }

    pub(super) fn is_chinese(&self, language: usize) -> bool {
        ["zh", "yue"].contains(&&self.languages[language][..])
    }

    /// A text token may begin or end within a character.
    pub(super) fn bytes(&self, id: u32) -> &[u8] {
        &self.tokens[id as usize]
    }

    /// Text stays text, even where it spells a special token.
    pub(super) fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let encoder = self.encoder.get_or_init(|| {
            let text_tokens = &self.tokens[..self.end as usize];
            let single_bytes = text_tokens.iter().filter(|token| token.len() == 1).count();
            let ranks = text_tokens.iter().cloned().zip(0..);
            let are_distinct = ranks.clone().collect::<std::collections::HashMap<_, _>>().len() == text_tokens.len();
            ensure!(single_bytes == 256 && are_distinct, "its tokens repeat, or do not hold every byte");
            CoreBPE::new(ranks.collect(), Default::default(), PRETOKENIZER)
        });
        Ok(encoder
            .as_ref()
            .map_err(|cause| anyhow!("tokenizer.json cannot encode text: {cause}"))?
            .encode_ordinary(text))
    }
}

/// The byte that each code point stands for. Printable Latin-1 stands for itself, and the other bytes follow from 256.
fn spelt_bytes() -> Vec<u8> {
    let unprintable = (0..=u8::MAX).filter(|byte| !matches!(byte, b'!'..=b'~' | 0xA1..=0xAC | 0xAE..));
    (0..=u8::MAX).chain(unprintable).collect()
}

/// Removes and returns the whole characters at the start of `pending`. Bytes that no character can hold are dropped.
pub(super) fn take_text(pending: &mut Vec<u8>) -> String {
    let (mut text, mut unfinished) = (String::new(), 0);
    for chunk in pending.utf8_chunks() {
        text.push_str(chunk.valid());
        let may_go_on = str::from_utf8(chunk.invalid()).is_err_and(|error| error.error_len().is_none());
        unfinished = if may_go_on { chunk.invalid().len() } else { 0 };
    }
    pending.drain(..pending.len() - unfinished);
    text
}
