//! Reads the files that the recognition flags name, and starts the transcriber.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::Encoding;
use sensevox::settings::Settings;
use sensevox::{Input, KnownText, Opener, Options, Replacements, Transcriber};

use super::download;
use crate::args::SpeechArgs;
use crate::files::text_file;
use crate::log::{Log, shown};

pub struct Setup {
    pub settings: Settings,
    /// Whether to load the speaker model even though the options ask for no speakers.
    pub keeps_speaker_model: bool,
    voices: Vec<(String, PathBuf)>,
}

impl Setup {
    pub fn new(mut settings: Settings, speech: &SpeechArgs, log: &Log) -> Result<Self> {
        for path in &speech.hotwords {
            settings.options.hotwords.extend(read_hotwords(path, speech.encoding, log)?);
        }
        settings.options.replacements = read_replacements(&speech.replace, speech.encoding)?;
        for (_, path) in &speech.voice {
            ensure!(path.exists(), "{}: no such file for --voice", shown(path));
        }
        settings.options.diarize |= !speech.voice.is_empty();
        Ok(Self { settings, keeps_speaker_model: false, voices: speech.voice.clone() })
    }

    /// Returns while the devices still get ready, unless there are voices to learn. Those join the options.
    pub fn start(&mut self, log: &Log) -> Result<Transcriber> {
        let opener = opener(&self.settings, log);
        let Settings { config, options, .. } = &mut self.settings;
        config.speaker_model.take_if(|_| !options.diarize && !self.keeps_speaker_model);
        let transcriber = opener.open(config, options)?;
        if self.voices.is_empty() {
            return Ok(transcriber);
        }
        for (name, path) in &self.voices {
            let voice = transcriber.voice(name, Input::path(path));
            options.voices.push(voice.with_context(|| format!("cannot learn a voice from {}", shown(path)))?);
        }
        Ok(transcriber.with_options(options)?)
    }
}

fn read_hotwords(path: &Path, encoding: Option<&'static Encoding>, log: &Log) -> Result<Vec<String>> {
    let list = fs::read(path).with_context(|| format!("cannot read the hotwords in {}", shown(path)))?;
    let mut options = Options::default();
    if let Err(cause) = text_file::parse(&list, encoding, |list| options.add_hotword_list(list)) {
        bail!("{}: {cause}", shown(path));
    }
    // FunASR's lists give a weight after a space, which cannot be told from the end of `Windows 11`.
    let is_number = |text: &str| text.parse().is_ok_and(f32::is_finite);
    let numbered: Option<Vec<_>> =
        options.hotwords.iter().map(|entry| entry.rsplit_once(' ').filter(|(_, last)| is_number(last))).collect();
    if let Some([(phrase, number), ..]) = numbered.as_deref() {
        log.warn(format_args!(
            "{}: every line ends in a number, which looks like a weight but is read as part of the phrase; \
             write a weight as \"{phrase} :{number}\"",
            shown(path)
        ));
    }
    Ok(options.hotwords)
}

pub fn read_replacements(paths: &[PathBuf], encoding: Option<&'static Encoding>) -> Result<Replacements> {
    let mut replacements = Replacements::default();
    for path in paths {
        let list = fs::read(path).with_context(|| format!("cannot read the replacements in {}", shown(path)))?;
        if let Err(cause) = text_file::parse(&list, encoding, |list| replacements.add_list(list)) {
            bail!("{}: {cause}", shown(path));
        }
    }
    Ok(replacements)
}

pub fn read_known_text(path: &Path, encoding: Option<&'static Encoding>) -> Result<KnownText> {
    let read = || text_file::parse(&fs::read(path)?, encoding, KnownText::parse);
    read().with_context(|| format!("cannot read the text in {}", shown(path)))
}

/// Opens what `-m` names, and reports to the log.
pub fn opener(settings: &Settings, log: &Log) -> Opener {
    let (opener, log) = (Opener::from(settings.models.clone()).on_download(download::observer(log)), log.clone());
    opener.on_event(move |event| log.event(event))
}
