//! Gives each row of a manifest the language that it names.

use std::collections::HashMap;
use std::sync::Mutex;

use anyhow::Result;
use sensevox::{Options, Transcriber};

use crate::inputs::Found;
use crate::inputs::manifest::Row;

pub struct ByLanguage<'a> {
    /// The run's own.
    pub options: &'a Options,
    /// Kept, since a long list of hotwords is slow to prepare.
    made: Mutex<HashMap<Vec<String>, Transcriber>>,
}

impl<'a> ByLanguage<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, made: Mutex::default() }
    }

    pub fn for_input(&self, usual: &Transcriber, input: &Found) -> Result<Transcriber> {
        let languages = input.row.as_ref().map_or(Ok(Vec::new()), Row::languages)?;
        if languages.is_empty() {
            return Ok(usual.clone());
        }
        let mut made = self.made.lock().unwrap();
        if !made.contains_key(&languages) {
            let mut options = self.options.clone();
            options.languages.clone_from(&languages);
            made.insert(languages.clone(), usual.with_options(&options)?);
        }
        Ok(made[&languages].clone())
    }
}
