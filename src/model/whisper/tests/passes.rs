//! What the decoder makes of a window when a script plays the model, faults included.

use std::ops::Range;
use std::sync::Arc;

use super::{open, seeded_folder};
use crate::Options;
use crate::model::whisper::attention::Attention;
use crate::model::whisper::languages::Verdict;
use crate::model::whisper::mel::HOP;
use crate::model::whisper::pass::{Hypothesis, Outcome, Pass};
use crate::model::whisper::search::{Ending, Written};
use crate::model::whisper::tokenizer::Tokenizer;
use crate::model::{Decoded, LanguageVotes, Quantization, Recognizer, Response, Step};
use crate::segment::Speech;

const ENGLISH: usize = 0;
const CHINESE: usize = 1;
const GERMAN: usize = 2;

/// A stretch that starts at this second, and sounds in these frames.
fn stretch(second: u64, frames: usize, sounds: &[Range<usize>]) -> Speech {
    let level = |frame| if sounds.iter().any(|sound| sound.contains(&frame)) { 30.0 } else { 0.0 };
    let (start, loudness) = (second * 16_000, (0..frames).map(level).collect());
    let signal = vec![0.0; frames * HOP];
    Speech { start, signal, loudness, is_voice: true, ..Speech::without_audio(start + (frames * HOP) as u64) }
}

struct Model<'a>(&'a Tokenizer, &'a Pass);

impl Model<'_> {
    /// Each piece of text is heard evenly over its frames of the pass.
    fn writes(&self, pieces: &[(&str, Range<usize>)]) -> Hypothesis {
        let (Self(tokenizer, pass), mut tokens) = (self, Vec::new());
        let mut write = |id, frames: Range<usize>| {
            let score = |row: usize| if frames.contains(&(2 * row)) { 10.0 } else { 0.0 };
            let scores = Vec::from_iter((0..pass.audio_rows()).map(score));
            let attention = Attention::new([&scores[..]].into_iter(), scores.len());
            tokens.push(Written { id, log_probability: -0.1, attention });
        };
        for (text, frames) in pieces {
            let ids = tokenizer.encode(text).unwrap();
            let border = |at: usize| frames.start + at * frames.len() / ids.len();
            ids.iter().enumerate().for_each(|(at, &id)| write(id, border(at)..border(at + 1)));
        }
        write(tokenizer.end, pieces.last().map_or(0, |(_, frames)| frames.end)..pass.audio_frames);
        Hypothesis {
            language: self.hears(&[(ENGLISH, 0.99)]),
            no_speech_probability: 0.01,
            tokens,
            ending: Ending::EndToken,
        }
    }

    fn hears(&self, odds: &[(usize, f32)]) -> Option<Verdict> {
        let mut logits = vec![-20.0; self.0.languages.len()];
        odds.iter().for_each(|&(language, probability)| logits[language] = probability.ln());
        self.1.settings.languages.detect(&logits, self.1.audio_frames, &self.1.prior)
    }
}

/// Also gives the frames of each pass.
fn decode(speech: Vec<Speech>, votes: &mut LanguageVotes, script: impl Fn(Model) -> Outcome) -> (Decoded, Vec<usize>) {
    let model = Arc::new(open(&seeded_folder(), Quantization::None));
    let decoder = model.clone().decoder(&Options::default()).unwrap();
    let ((mut request, mut decoding), mut passes) = (decoder.start(speech, Vec::new()), Vec::new());
    loop {
        let pass = request.content::<Pass>();
        passes.push(pass.audio_frames);
        let step = match decoding.resume(Response::new(script(Model(&model.tokenizer, pass)))).unwrap() {
            Step::Done(decoded) => decoding.review(decoded, votes),
            again => again,
        };
        match step {
            Step::Done(decoded) => return (decoded, passes),
            Step::Again(next) => request = next,
        }
    }
}

fn read(speech: Vec<Speech>, script: impl Fn(Model) -> Hypothesis) -> (Decoded, Vec<usize>) {
    decode(speech, &mut LanguageVotes::new(), |model| Outcome::Decoded(script(model)))
}

fn texts(decoded: &Decoded) -> Vec<&str> {
    decoded.segments.iter().map(|segment| &segment.text[..]).collect()
}

#[test]
fn each_stretch_keeps_its_own_place_on_the_timeline() {
    let speech = vec![stretch(3, 150, &[20..60, 90..130]), stretch(25, 100, &[20..80, 0..0])];
    let (decoded, passes) =
        read(speech, |model| model.writes(&[(" Hello,", 0..60), (" world.", 60..130), (" Please", 130..230)]));
    assert_eq!((texts(&decoded), passes), (vec!["Hello, world.", "Please"], vec![250]));
    let words = decoded.segments.iter().flat_map(|segment| &segment.words);
    let times = Vec::from_iter(words.map(|word| [word.start, word.end].map(|time| (100.0 * time).round())));
    assert_eq!(times, [[320.0, 360.0], [390.0, 430.0], [2520.0, 2580.0]]);
    let segment = &decoded.segments[1];
    assert_eq!((segment.start, segment.end, segment.no_speech_prob), (25.0, 26.0, Some(0.01)));
    assert!((segment.avg_logprob.unwrap() + 0.1).abs() < 1e-5);
}

#[test]
fn a_word_that_lands_just_past_the_last_sound_shares_it_and_a_faint_one_further_on_does_not() {
    for (last, expected) in [(112..130, 0.75..0.9), (140..160, 1.39..1.5)] {
        let (decoded, _) = read(vec![stretch(0, 200, &[20..100, 112..114])], |model| {
            model.writes(&[(" Thank", 20..60), (" you", 60..70), (",", 70..last.start), (" sir.", last.clone())])
        });
        let [_, you, sir] = &decoded.segments[0].words[..] else { panic!("{decoded:?}") };
        assert!(expected.contains(&sir.start) && you.start < you.end && you.end <= sir.start, "{decoded:?}");
    }
}

#[test]
fn a_character_that_spans_tokens_stays_whole_and_half_of_one_is_dropped() {
    let (decoded, _) = read(vec![stretch(0, 140, &[10..130, 0..0])], |model| {
        let mut hypothesis = model.writes(&[("你好，世界", 10..130), ("界", 130..136)]);
        hypothesis.tokens.remove(hypothesis.tokens.len() - 2);
        hypothesis
    });
    let segment = &decoded.segments[0];
    assert_eq!(Vec::from_iter(segment.words.iter().map(|word| &word.text[..])), ["你", "好，", "世", "界"]);
    assert_eq!(segment.text, "你好，世界");
    assert!(segment.words.windows(2).all(|pair| pair[0].start < pair[0].end && pair[0].end <= pair[1].start));
}

#[test]
fn chinese_is_prompted_to_punctuate_and_gets_its_own_marks() {
    let (decoded, _) = read(vec![stretch(0, 200, &[10..190, 0..0])], |model| {
        assert_eq!(model.1.settings.opening(model.0, Some(CHINESE))[0], model.0.previous);
        Hypothesis {
            language: model.hears(&[(CHINESE, 1.0)]), ..model.writes(&[("你好,世界 用 a, b 吗?", 10..190)])
        }
    });
    assert_eq!(texts(&decoded), ["你好，世界，用 a, b 吗？"]);
}

#[test]
fn skipped_speech_gets_a_pass_of_its_own() {
    let speech = vec![stretch(0, 500, &[10..100, 130..300, 330..490])];
    let (decoded, passes) = read(speech, |model| match model.1.audio_frames {
        500 => model.writes(&[(" Hello world", 10..100), (" the kitchen window", 330..490)]),
        _ => model.writes(&[(" please open it", 30..200)]),
    });
    assert_eq!((texts(&decoded), passes), (vec!["Hello world please open it the kitchen window"], vec![500, 230]));
    assert!(decoded.warnings.is_empty());
}

#[test]
fn a_word_whose_tokens_lie_on_both_sides_of_skipped_speech_does_not_hide_it() {
    let (decoded, passes) = read(vec![stretch(0, 700, &[10..470, 500..690])], |model| match model.1.audio_frames {
        700 => model.writes(&[("Q", 10..30), ("z", 500..530), (" open the kitchen", 530..690)]),
        _ => model.writes(&[(" Hello world, please say all of this too", 10..470)]),
    });
    assert_eq!(
        (texts(&decoded), passes.len()),
        (vec!["Hello world, please say all of this too Qz open the kitchen"], 2)
    );
}

#[test]
fn a_loop_halves_the_audio_and_one_that_stays_is_left_out_with_a_warning() {
    let (decoded, passes) = read(vec![stretch(10, 700, &[10..330, 370..690])], |model| {
        let hypothesis = model.writes(&[(" Hello world, please open the kitchen", 10..330)]);
        let loops = model.1.audio_frames == 700 || model.1.audio_frames > 350;
        Hypothesis { ending: if loops { Ending::CutOff } else { Ending::EndToken }, ..hypothesis }
    });
    assert_eq!((texts(&decoded).len(), passes), (1, vec![700, 340, 360, 360]));
    assert_eq!(
        decoded.warnings,
        ["the model only repeated itself from 13.40 s to 16.99 s, so there is no text for that"]
    );
}

#[test]
fn stock_words_on_a_long_sound_are_dropped_but_unsure_speech_is_kept() {
    let speech = || vec![stretch(0, 600, &[10..590, 0..0])];
    let (decoded, _) =
        read(speech(), |model| Hypothesis { no_speech_probability: 0.55, ..model.writes(&[(" Thank you.", 10..60)]) });
    assert!(decoded.segments.is_empty() && decoded.warnings[0].contains("wrote nothing"), "{decoded:?}");
    let (decoded, _) = read(vec![Speech { is_voice: false, ..speech().remove(0) }], |model| Hypothesis {
        no_speech_probability: 0.55,
        ..model.writes(&[(" Thank you.", 10..60)])
    });
    assert!(decoded.warnings[0].contains("has no text"), "{decoded:?}");

    let (decoded, _) = read(speech(), |model| {
        let mut hypothesis =
            model.writes(&[(" Hello world, please open the kitchen window and the door as well", 10..590)]);
        hypothesis.tokens.iter_mut().for_each(|token| token.log_probability = -1.3);
        Hypothesis { no_speech_probability: 0.3, ..hypothesis }
    });
    assert_eq!((decoded.segments.len(), decoded.warnings.len()), (1, 0));
}

#[test]
fn a_stretch_in_two_languages_becomes_two_segments() {
    let (decoded, passes) = decode(vec![stretch(0, 600, &[10..230, 270..590])], &mut LanguageVotes::new(), |model| {
        match model.1.audio_frames {
            600 => Outcome::Mixed(vec![Some(ENGLISH), None]),
            250 => Outcome::Decoded(model.writes(&[(" Hello world, please open", 10..230)])),
            _ => Outcome::Decoded(Hypothesis {
                language: model.hears(&[(GERMAN, 0.9), (ENGLISH, 0.1)]),
                ..model.writes(&[(" Guten Morgen, meine Damen", 20..340)])
            }),
        }
    });
    let labels =
        Vec::from_iter(decoded.segments.iter().map(|each| (each.language.as_deref().unwrap(), each.start, each.end)));
    assert_eq!((labels, passes), (vec![("en", 0.0, 2.56), ("de", 2.56, 6.0)], vec![600, 250, 350]));
}

#[test]
fn earlier_speech_overrules_a_weak_guess_but_not_a_sure_one() {
    for (german, expected, count) in [(0.6, "en", 2), (0.99, "de", 1)] {
        let mut votes = LanguageVotes::from([("en".into(), 60.0)]);
        let (decoded, passes) = decode(vec![stretch(70, 100, &[20..80, 0..0])], &mut votes, |model| {
            let language = model.hears(&[(GERMAN, german), (ENGLISH, 1.0 - german)]);
            Outcome::Decoded(Hypothesis { language, ..model.writes(&[(" Okay", 20..80)]) })
        });
        assert_eq!((decoded.segments[0].language.as_deref(), passes.len()), (Some(expected), count));
        assert_eq!(votes.values().sum::<f64>(), 61.0);
    }
}
