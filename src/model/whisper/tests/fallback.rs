//! Which searches follow each other in a pass, and whose text stands.

use std::sync::Arc;

use super::batches::pass;
use super::{open, seeded_folder};
use crate::Options;
use crate::Quantization;
use crate::model::whisper::attention::Attention;
use crate::model::whisper::fallback::Attempt::{self, *};
use crate::model::whisper::fallback::Fallback;
use crate::model::whisper::pass::Pass;
use crate::model::whisper::scripts::{self, ALL_BUT_LATIN};
use crate::model::whisper::search::{Ending, Limits, Text, Written};
use crate::model::whisper::settings::Settings;

/// Each attempt finds the next of the `texts`, with its log-probability and its hotwords' bonus.
fn attempts(options: &Options, texts: &[(&str, f32, f32)]) -> (Vec<Attempt>, String) {
    let model = open(&seeded_folder(), Quantization::None);
    let (tokenizer, settings) = (&model.tokenizer, Arc::new(Settings::new(&model, options).unwrap()));
    let limits = Limits { beam: 1, min_tokens: 0, max_tokens: 99, loop_tokens: 24 };
    let pass = Pass { falls_back: true, ..pass(&model, &[0.0; 1600], &settings, limits) };
    let language = settings.languages.detect(&vec![0.0; tokenizer.languages.len()], 100, &Vec::new());
    let (mut fallback, mut attempts) = (Fallback::new(&pass), Vec::new());
    let last = texts.iter().find_map(|&(text, log_probability, bonus)| {
        attempts.push(fallback.attempt);
        let written = |id| Written { id, log_probability, attention: Attention::of_one_head(&[0.0]) };
        let tokens = tokenizer.encode(text).unwrap().into_iter().map(written).collect();
        fallback.conclude(Text { tokens, ending: Ending::EndToken, bonus }, &pass, tokenizer, language.as_ref(), 0.0)
    });
    let bytes = last.unwrap().tokens.into_iter().flat_map(|token| tokenizer.bytes(token.id).to_vec());
    (attempts, String::from_utf8(bytes.collect()).unwrap())
}

fn speaking(language: &str) -> Options {
    Options { languages: vec![language.into()], ..Options::default() }
}

#[test]
fn only_unsure_text_gets_a_beam_and_the_likelier_stands() {
    let english = speaking("en");
    assert_eq!(attempts(&english, &[("one", -0.1, 0.0)]), (vec![Plain], "one".into()));
    assert_eq!(attempts(&english, &[("one", -0.6, 0.0), ("two", -0.5, 0.0)]), (vec![Plain, Wider], "two".into()));
    assert_eq!(attempts(&english, &[("one", -0.6, 0.0), ("two", -0.7, 0.0)]).1, "one");
}

#[test]
fn hotwords_change_only_text_that_holds_one() {
    let options = Options { hotwords: vec!["Elcho".into()], ..speaking("en") };
    assert_eq!(attempts(&options, &[("Elcho", -0.9, 3.0)]), (vec![WithHotwords], "Elcho".into()));
    let found = attempts(&options, &[("one", -0.1, 0.0), ("two", -0.2, 0.0)]);
    assert_eq!(found, (vec![WithHotwords, Plain], "two".into()));
}

#[test]
fn a_language_is_held_to_its_script_but_may_quote_latin_words() {
    let chinese = speaking("zh");
    let found = attempts(&chinese, &[("ni hao", -0.1, 0.0), ("你好", -0.9, 0.0)]);
    assert_eq!(found, (vec![Plain, WithoutLatin], "你好".into()));
    assert_eq!(attempts(&chinese, &[("用 Visual Studio", -0.1, 0.0)]).0, [Plain]);

    let model = open(&seeded_folder(), Quantization::None);
    let masked =
        |options, language| Settings::new(&model, &options).unwrap().foreign_scripts(&model.tokenizer, Some(language));
    assert_eq!([masked(speaking("en"), 0), masked(Options::default(), 0)], [ALL_BUT_LATIN, 0]);
    let with_russian = Options { hotwords: vec!["Москва".into()], ..chinese };
    assert_eq!(masked(with_russian, 1), ALL_BUT_LATIN & !scripts::of_text("字я"));
}
