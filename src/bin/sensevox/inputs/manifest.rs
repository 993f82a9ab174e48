//! The rows of a data set's manifest: NeMo's JSON lines, or Kaldi's `wav.scp`.

use std::collections::HashMap;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use sensevox::{Transcript, Warning};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::listed_path::path_in;

const AUDIO_KEY: &str = "audio_filepath";
pub const TEXT_KEY: &str = "pred_text";
const LANGUAGE_KEYS: [&str; 3] = ["lang", "language", "source_lang"];
/// What a run adds to a row, and so replaces in a row that was written before.
const ADDED_KEYS: [&str; 4] = [TEXT_KEY, "warnings", "warning_details", "error"];

/// A JSON object whose values stay as they were written, and in their order.
#[derive(Clone, Default)]
pub struct Row(Vec<(String, Box<RawValue>)>);

/// What a row asks for.
pub struct Clip {
    pub path: PathBuf,
    /// In seconds.
    pub span: Range<f64>,
    /// What its own output files are named after: its id, or its path as written with any offset.
    pub name: PathBuf,
}

impl Row {
    /// A row that cannot be used is still written back, as far as it could be read.
    pub fn read(line: &[u8], folder: &Path) -> (Self, Result<Clip>) {
        let Ok(line) = str::from_utf8(line).map(str::trim) else {
            return (Self::default(), Err(anyhow!("it is not UTF-8; save the manifest as that")));
        };
        if line.starts_with(['{', '[']) {
            return match Self::parse(line.as_bytes()) {
                Ok(row) => (row.clone(), row.clip(folder)),
                Err(cause) => (Self::default(), Err(anyhow!("it is not one whole JSON object: {cause}"))),
            };
        }
        let (id, path) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let mut row = Self::default();
        row.push("id", &json!(id));
        row.push(AUDIO_KEY, &json!(path.trim_start()));
        let clip = match path {
            "" => Err(anyhow!("it is neither JSON nor an id and a path")),
            _ if path.ends_with('|') => Err(anyhow!("it holds a command, and those are never run; give a file's path")),
            _ => row.clip(folder).map(|clip| Clip { name: format!("{id}.wav").into(), ..clip }),
        };
        (row, clip)
    }

    pub fn parse(line: &[u8]) -> serde_json::Result<Self> {
        let mut pairs = Vec::from_iter(serde_json::from_slice::<HashMap<String, &RawValue>>(line)?);
        // The values point into the line.
        pairs.sort_by_key(|(_, value)| value.get().as_ptr());
        Ok(Self(pairs.into_iter().map(|(key, value)| (key, value.to_owned())).collect()))
    }

    pub fn is_one(line: &[u8]) -> bool {
        Self::parse(line).is_ok_and(|row| row.get(AUDIO_KEY).is_some())
    }

    /// `None` for a null too.
    pub fn get(&self, key: &str) -> Option<Value> {
        serde_json::from_str(self.0.iter().find(|(own, _)| own == key)?.1.get()).ok()?
    }

    fn push(&mut self, key: &str, value: &Value) {
        self.0.push((key.into(), serde_json::value::to_raw_value(value).expect("a value is valid JSON")));
    }

    fn clip(&self, folder: &Path) -> Result<Clip> {
        let Some(Value::String(path)) = self.get(AUDIO_KEY) else { bail!("it needs \"{AUDIO_KEY}\", with a path") };
        ensure!(!path.is_empty(), "its \"{AUDIO_KEY}\" is empty");
        let here = path_in(path.as_bytes());
        let beside = path_in(folder.join(&here).as_os_str().as_encoded_bytes());
        let seconds = |key: &str| {
            let number = |value: Value| value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
            let seconds = self.get(key).map_or(Some(0.0), number).filter(|seconds| (0.0..1e9).contains(seconds));
            seconds.with_context(|| format!("its \"{key}\" is not a number of seconds"))
        };
        let (offset, duration) = (seconds("offset")?, seconds("duration")?);
        let stem = here.file_stem().unwrap_or_default().to_string_lossy();
        Ok(Clip {
            name: self.get("offset").map_or(here.clone(), |_| here.with_file_name(format!("{stem}-{offset}.wav"))),
            path: if !here.exists() && beside.exists() { beside } else { here },
            // NeMo takes a duration of 0 for all the rest.
            span: offset..if duration > 0.0 { offset + duration } else { f64::INFINITY },
        })
    }

    /// The languages that it names, if any.
    pub fn languages(&self) -> Result<Vec<String>> {
        let named = |key| Some((key, self.get(key).filter(|value| value != "")?));
        let Some((key, value)) = LANGUAGE_KEYS.into_iter().find_map(named) else {
            return Ok(Vec::new());
        };
        let list = value.as_str().with_context(|| format!("its \"{key}\" is not a language's code or name"))?;
        Ok(list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect())
    }

    /// As it is written, and so perhaps relative to the manifest.
    pub fn audio_path(&self) -> Option<PathBuf> {
        Some(path_in(self.get(AUDIO_KEY)?.as_str()?.as_bytes()))
    }

    /// Its identity, whether or not its path has `./` or a doubled slash.
    pub fn key(&self) -> String {
        let others = Self(self.0.iter().filter(|(key, _)| key != AUDIO_KEY).cloned().collect());
        let path = self.audio_path().unwrap_or_default();
        format!(
            "{:?} {}",
            Vec::from_iter(path.components().filter(|part| *part != Component::CurDir)),
            others.identity()
        )
    }

    /// Its own keys, as one line.
    fn identity(&self) -> String {
        let own = self.0.iter().filter(|(key, _)| !ADDED_KEYS.contains(&key.as_str()));
        Vec::from_iter(own.map(|(key, value)| format!("{}:{value}", json!(key)))).join(",")
    }

    pub fn write(
        &self,
        result: Result<&Transcript, &str>,
        warnings: &[Warning],
        out: &mut impl Write,
    ) -> io::Result<()> {
        let added = match result {
            Ok(transcript) => format!("\"{TEXT_KEY}\":{}", json!(transcript.text())),
            Err(cause) => format!("\"error\":{}", json!(cause)),
        };
        let messages = Vec::from_iter(warnings.iter().map(|warning| &warning.message));
        let warnings = match warnings {
            [] => String::new(),
            _ => format!("\"warnings\":{},\"warning_details\":{}", json!(messages), json!(warnings)),
        };
        let parts = Vec::from_iter([self.identity(), added, warnings].into_iter().filter(|part| !part.is_empty()));
        out.write_all(format!("{{{}}}\n", parts.join(",")).as_bytes())
    }
}
