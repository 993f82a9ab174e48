//! What the decoder makes of a window when a script plays the model, faults included.

use std::ops::Range;
use std::sync::Arc;

use super::{open, seeded_folder};
use crate::Options;
use crate::model::whisper::attention::Attention;
use crate::model::whisper::languages::Verdict;
use crate::model::whisper::mel::HOP;
use crate::model::whisper::pass::{Hypothesis, Outcome, Pass};
use crate::model::whisper::search::{Ending, Text, Written};
use crate::model::whisper::tokenizer::Tokenizer;
use crate::model::{Decoded, EarlierSpeech, Quantization, Recognizer, Response, Step};
use crate::segment::Speech;
use crate::{Warning, WarningCode};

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
            let attention = Attention::of_one_head(&scores);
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
            text: Text { tokens, ending: Ending::EndToken, bonus: 0.0 },
        }
    }

    /// As `writes`, but the text does not come to its end.
    fn breaks_off(&self, ending: Ending, pieces: &[(&str, Range<usize>)]) -> Hypothesis {
        let mut hypothesis = self.writes(pieces);
        hypothesis.text.ending = ending;
        hypothesis
    }

    fn hears(&self, odds: &[(usize, f32)]) -> Option<Verdict> {
        let mut logits = vec![-20.0; self.0.languages.len()];
        odds.iter().for_each(|&(language, probability)| logits[language] = probability.ln());
        self.1.settings.languages.detect(&logits, self.1.audio_frames, &self.1.prior)
    }
}

/// Also gives the frames of each pass.
fn decode(speech: Vec<Speech>, votes: &mut EarlierSpeech, script: impl Fn(Model) -> Outcome) -> (Decoded, Vec<usize>) {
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
    decode(speech, &mut EarlierSpeech::default(), |model| Outcome::Decoded(script(model)))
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
        hypothesis.text.tokens.remove(hypothesis.text.tokens.len() - 2);
        hypothesis
    });
    let segment = &decoded.segments[0];
    assert_eq!(Vec::from_iter(segment.words.iter().map(|word| &word.text[..])), ["你", "好，", "世", "界"]);
    assert_eq!(segment.text, "你好，世界");
    assert!(segment.words.windows(2).all(|pair| pair[0].start < pair[0].end && pair[0].end <= pair[1].start));
}

#[test]
fn chinese_is_prompted_to_punctuate_and_gets_commas_for_spaces() {
    let (decoded, _) = read(vec![stretch(0, 200, &[10..190, 0..0])], |model| {
        assert_eq!(model.1.settings.opening(model.0, Some(CHINESE), false)[0], model.0.previous);
        Hypothesis {
            language: model.hears(&[(CHINESE, 1.0)]), ..model.writes(&[("你好,世界 用 a, b 吗?", 10..190)])
        }
    });
    assert_eq!(texts(&decoded), ["你好,世界，用 a, b 吗?"]);
}

#[test]
fn skipped_speech_is_decoded_again_with_its_neighbours_and_nothing_is_doubled() {
    let speech = vec![stretch(0, 1000, &[10..290, 330..600, 620..990])];
    let (decoded, passes) = read(speech, |model| match model.1.audio_frames {
        1000 => model.writes(&[
            (" Hello to all of you in the world", 10..290),
            (" please", 330..420),
            (" now", 620..700),
            (" the kitchen window and the back door", 700..990),
        ]),
        _ => model.writes(&[
            (" please", 20..110),
            (" go and open", 120..290),
            (" now", 310..390),
            (" the kitchen window and the back door", 390..680),
        ]),
    });
    let expected = "Hello to all of you in the world please go and open now the kitchen window and the back door";
    assert_eq!((texts(&decoded), passes, decoded.warnings.len()), (vec![expected], vec![1000, 690], 0));
}

#[test]
fn a_number_that_was_placed_too_early_is_written_once_and_gets_no_warning() {
    let speech = vec![stretch(0, 300, &[10..130, 0..0]), stretch(5, 300, &[10..130, 0..0])];
    let (decoded, passes) = read(speech, |model| match model.1.audio_frames {
        600 => model.writes(&[(" 5 8 8 7", 10..130)]),
        _ => model.writes(&[(" 8", 10..70), (" 8", 70..130)]),
    });
    assert_eq!((texts(&decoded), passes, decoded.warnings.len()), (vec!["5 8 8 7"], vec![600, 300, 300], 0));
}

#[test]
fn a_word_whose_tokens_lie_on_both_sides_of_skipped_speech_does_not_hide_it() {
    let (decoded, _) = read(vec![stretch(0, 700, &[10..470, 500..690])], |model| match model.1.audio_frames {
        700 => model.writes(&[("Q", 10..30), ("z", 500..530), (" open the kitchen", 530..690)]),
        485 => model.writes(&[(" Hello world, please say all of this too", 10..470)]),
        _ => model.writes(&[(" and open the kitchen", 15..205)]),
    });
    assert_eq!(texts(&decoded), ["Hello world, please say all of this too and open the kitchen"]);
}

#[test]
fn text_that_runs_out_of_tokens_goes_on_from_the_last_pause() {
    let (decoded, passes) = read(vec![stretch(0, 700, &[10..330, 370..690])], |model| match model.1.audio_frames {
        700 => {
            model.breaks_off(Ending::Length, &[(" Hello world, please open the kitchen", 10..330), (" win", 370..400)])
        }
        _ => model.writes(&[(" window, and after that the back door", 20..340)]),
    });
    assert_eq!(texts(&decoded), ["Hello world, please open the kitchen window, and after that the back door"]);
    assert_eq!((passes, decoded.warnings.len()), (vec![700, 350], 0));
}

#[test]
fn a_loop_halves_the_audio_and_one_that_stays_keeps_one_copy_and_gets_a_warning() {
    let (decoded, passes) = read(vec![stretch(10, 700, &[10..330, 374..690])], |model| match model.1.audio_frames {
        352 => model.writes(&[(" Hello world, please open the kitchen", 10..330)]),
        _ => model.breaks_off(Ending::Loop, &[(" door", 22..60)]),
    });
    assert_eq!((texts(&decoded), passes), (vec!["Hello world, please open the kitchen door"], vec![700, 352, 348]));
    let [warning] = &decoded.warnings[..] else { panic!("{decoded:?}") };
    assert!(warning.start > Some(14.0) && warning.end == Some(16.89), "{warning}");
}

#[test]
fn even_a_short_stretch_without_words_gets_a_warning() {
    let speech = vec![stretch(0, 200, &[10..190, 0..0]), stretch(9, 60, &[20..45, 0..0])];
    let (decoded, passes) = read(speech, |model| model.writes(&[(" Hello world, please", 10..190)]));
    let warning = "the VAD heard a voice from 9.20 s to 9.44 s, but the model gave no usable text for it";
    assert_eq!(
        (passes.len(), decoded.warnings),
        (1, vec![Warning::new(WarningCode::MissingText, warning).during(9.2..9.44)])
    );
}

#[test]
fn stock_words_on_a_long_sound_are_dropped_but_unsure_speech_is_kept() {
    let speech = || vec![stretch(0, 600, &[10..590, 0..0])];
    let (decoded, _) =
        read(speech(), |model| Hypothesis { no_speech_probability: 0.85, ..model.writes(&[(" Thank you.", 10..60)]) });
    assert!(decoded.segments.is_empty() && decoded.warnings[0].message.contains("no usable text"), "{decoded:?}");
    let (decoded, _) = read(vec![Speech { is_voice: false, ..speech().remove(0) }], |model| Hypothesis {
        no_speech_probability: 0.85,
        ..model.writes(&[(" Thank you.", 10..60)])
    });
    assert!(decoded.warnings[0].message.contains("has no text"), "{decoded:?}");

    let (decoded, _) = read(speech(), |model| {
        let mut hypothesis =
            model.writes(&[(" Hello world, please open the kitchen window and the door as well", 10..590)]);
        hypothesis.text.tokens.iter_mut().for_each(|token| token.log_probability = -1.3);
        Hypothesis { no_speech_probability: 0.3, ..hypothesis }
    });
    assert_eq!((decoded.segments.len(), decoded.warnings.len()), (1, 0));
}

#[test]
fn a_stretch_in_two_languages_becomes_two_segments() {
    let (decoded, passes) =
        decode(vec![stretch(0, 600, &[10..230, 270..590])], &mut EarlierSpeech::default(), |model| {
            match model.1.audio_frames {
                600 => Outcome::Mixed { overall: ENGLISH, are_foreign: vec![false, true] },
                250 => Outcome::Decoded(model.writes(&[(" Hello world, please open", 10..230)])),
                _ => Outcome::Decoded(Hypothesis {
                    language: model.hears(&[(GERMAN, 0.995), (ENGLISH, 0.005)]),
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
    for (german, expected, count) in [(0.95, "en", 2), (0.9999, "de", 1)] {
        let mut votes = EarlierSpeech { languages: [("en".into(), 60.0)].into(), ..EarlierSpeech::default() };
        let (decoded, passes) = decode(vec![stretch(70, 100, &[20..80, 0..0])], &mut votes, |model| {
            let language = model.hears(&[(GERMAN, german), (ENGLISH, 1.0 - german)]);
            Outcome::Decoded(Hypothesis { language, ..model.writes(&[(" Okay", 20..80)]) })
        });
        assert_eq!((decoded.segments[0].language.as_deref(), passes.len()), (Some(expected), count));
        assert_eq!(votes.languages.values().sum::<f64>(), 61.0);
    }
}
