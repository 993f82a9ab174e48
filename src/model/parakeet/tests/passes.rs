//! What the decoder makes of a window when a script plays the model, faults included.

use std::ops::Range;
use std::sync::Arc;

use super::{open, seeded_folder};
use crate::audio::features::FRAME_SHIFT;
use crate::decode::Token;
use crate::model::parakeet::languages::Languages;
use crate::model::parakeet::network::{Class, Pass};
use crate::model::parakeet::pending::PADDING;
use crate::model::{Decoded, EarlierSpeech, Quantization, Recognizer, Response, Step};
use crate::segment::Speech;
use crate::{ErrorKind, Options, WarningCode};

/// A stretch that starts at this second, and sounds in these frames.
fn stretch(second: u64, frames: usize, sound: Range<usize>) -> Speech {
    let loudness = (0..frames).map(|frame| if sound.contains(&frame) { 30.0 } else { 0.0 }).collect();
    let (start, signal) = (second * 16_000, vec![0.0; frames * FRAME_SHIFT]);
    Speech { start, signal, loudness, is_voice: true, ..Speech::without_audio(start + (frames * FRAME_SHIFT) as u64) }
}

/// What the model writes in one pass: pieces, the rows over which they are spread, and their probability.
type Answer<'a> = (&'a str, Range<usize>, f32);

fn decode(languages: &[&str], speech: Vec<Speech>, answers: &[Answer]) -> (Decoded, Vec<(usize, u32)>) {
    let options = Options { languages: languages.iter().map(|&code| code.into()).collect(), ..Options::default() };
    decode_with(&options, speech, answers)
}

/// Also gives each pass's frames and forbidden classes.
fn decode_with(options: &Options, speech: Vec<Speech>, answers: &[Answer]) -> (Decoded, Vec<(usize, u32)>) {
    let model = Arc::new(open(&seeded_folder(), Quantization::None));
    let decoder = model.clone().decoder(options).unwrap();
    let ((mut request, mut decoding), mut passes) = (decoder.start(speech, Vec::new()), Vec::new());
    loop {
        let (pieces, rows, probability) = answers.get(passes.len()).cloned().unwrap_or(("", 0..0, 1.0));
        let pass = request.content::<Pass>();
        passes.push((pass.features.len() / model.mel.bins(), pass.forbidden));
        let tokens = pieces.split_whitespace().enumerate().map(|(index, piece)| {
            let id = model.vocabulary.ids().find(|&id| model.vocabulary.text(id) == piece).unwrap();
            let row = rows.start + index * rows.len() / pieces.split_whitespace().count();
            Token { id, rows: row..row + 1, log_probability: probability.ln() }
        });
        let step = match decoding.resume(Response::new(Vec::from_iter(tokens))).unwrap() {
            Step::Done(decoded) => decoding.review(decoded, &mut EarlierSpeech::default()),
            again => again,
        };
        match step {
            Step::Done(decoded) => return (decoded, passes),
            Step::Again(next) => request = next,
        }
    }
}

fn texts(decoded: &Decoded) -> Vec<&str> {
    decoded.segments.iter().map(|segment| &segment.text[..]).collect()
}

#[test]
fn each_stretch_keeps_its_own_place_on_the_timeline() {
    let speech = vec![stretch(3, 96, 16..80), stretch(25, 96, 16..80)];
    let (decoded, passes) = decode(&[], speech, &[("▁h e y . ▁y o u", 2..23, 0.9)]);
    assert_eq!((texts(&decoded), passes.len()), (vec!["hey.", "you"], 1));
    for (segment, second) in decoded.segments.iter().zip([3.0, 25.0]) {
        assert!(segment.start == second && (second..second + 0.3).contains(&segment.words[0].start), "{segment:?}");
    }
}

#[test]
fn long_quiet_around_speech_is_left_out_of_the_features() {
    let (decoded, passes) = decode(&[], vec![stretch(0, 2000, 1000..1250)], &[("▁a ▁b ▁c ▁d ▁e ▁f ▁g", 13..44, 0.9)]);
    assert_eq!(passes, [(450, Class::CONTROL)]);
    assert!((10.0..10.2).contains(&decoded.segments[0].words[0].start), "{:?}", decoded.segments);
}

#[test]
fn a_second_look_that_hotwords_made_doubtful_is_taken_again_without_them() {
    let options = Options { hotwords: vec!["hay".into()], ..Options::default() };
    let answers = [("", 0..0, 1.0), ("▁h a y ▁y o u", 3..15, 0.4), ("▁h e y ▁y o u", 3..15, 0.9)];
    let (decoded, passes) = decode_with(&options, vec![stretch(4, 200, 50..150)], &answers);
    assert_eq!((texts(&decoded), passes.len(), passes[1]), (vec!["hey you"], 3, passes[2]));
}

#[test]
fn speech_without_tokens_gets_another_look_and_then_a_warning() {
    let speech = || vec![stretch(4, 200, 50..150)];
    let (decoded, _) = decode(&[], speech(), &[("", 0..0, 1.0), ("▁h e y ▁y o u", 3..15, 0.9)]);
    assert!(texts(&decoded) == ["hey you"] && decoded.warnings.is_empty());

    let (decoded, _) = decode(&[], speech(), &[("", 0..0, 1.0), ("▁h e y ▁y o u", 3..15, 0.4)]);
    assert!(decoded.segments.is_empty() && decoded.warnings[0].code == WarningCode::MissingText);
    assert!(decoded.warnings[0].to_string().contains("from 4.50 s to 5.49 s"), "{:?}", decoded.warnings);
}

#[test]
fn a_dropped_sentence_is_heard_again_and_takes_its_place() {
    let speech = vec![stretch(0, 200, 20..180), stretch(3, 200, 20..180)];
    let answers = [("▁s ▁t ▁u ▁v ▁w ▁x", 27..48, 0.9), ("▁a ▁b ▁c ▁d ▁e ▁f", 2..23, 0.9)];
    let (decoded, passes) = decode(&[], speech, &answers);
    assert_eq!((texts(&decoded), passes.len()), (vec!["a b c d e f", "s t u v w x"], 2));
}

#[test]
fn speech_that_is_cut_off_is_padded() {
    for (end, frames) in [(80, 100), (100, 100 + PADDING)] {
        let (decoded, passes) = decode(&[], vec![stretch(0, 100, 30..end)], &[("▁a ▁b ▁c", 4..15, 0.9)]);
        assert_eq!((texts(&decoded), passes[0].0), (vec!["a b c"], frames));
        assert!(decoded.segments[0].words[2].end <= 1.0);
    }
}

#[test]
fn a_named_language_holds_the_text_to_its_script_but_for_names() {
    let speech = || vec![stretch(0, 100, 20..80)];
    assert_eq!(decode(&["de"], speech(), &[]).1[0].1, Class::CONTROL | Class::CYRILLIC | Class::GREEK);

    let (decoded, passes) = decode(&["ru"], speech(), &[("▁д в ж ▁a b", 2..10, 0.9)]);
    assert_eq!((texts(&decoded), passes), (vec!["двж ab"], vec![(100, Class::CONTROL | Class::GREEK)]));

    let (decoded, passes) = decode(&["ru"], speech(), &[("▁d a ▁n o", 2..10, 0.9), ("▁д в ▁ж", 2..10, 0.9)]);
    assert_eq!((texts(&decoded), passes[1].1 & Class::LATIN), (vec!["дв ж"], Class::LATIN));
    assert_eq!(decoded.segments[0].language.as_deref(), Some("ru"));
}

#[test]
fn no_control_token_can_be_chosen() {
    let model = open(&seeded_folder(), Quantization::None);
    assert_eq!(model.weights.table(model.token_classes)[..4], [Class::CONTROL as f32; 4]);
    let (_, passes) = decode(&[], vec![stretch(0, 200, 50..150)], &[]);
    assert!(passes.len() > 1 && passes.iter().all(|(_, forbidden)| forbidden & Class::CONTROL != 0));
}

#[test]
fn a_stall_writes_its_word_once() {
    let (decoded, _) = decode(&[], vec![stretch(0, 100, 20..80)], &[("▁n o ▁n o ▁n o", 3..4, 0.9)]);
    assert_eq!(texts(&decoded), ["no"]);
    let (decoded, _) = decode(&[], vec![stretch(0, 100, 20..80)], &[("▁n ▁n ▁n", 2..11, 0.9)]);
    assert_eq!(texts(&decoded), ["n n n"]);
}

#[test]
fn a_language_that_it_lacks_is_refused() {
    for languages in [&["ja".into()][..], &["de".into(), "Turkish".into()]] {
        assert_eq!(Languages::new(languages).err().map(|error| error.kind()), Some(ErrorKind::Usage));
    }
}

#[test]
fn a_segment_s_language_is_told_from_its_text_or_else_from_its_neighbours() {
    let (all, german) =
        (Languages::new(&[]).unwrap(), "Der Zug fährt morgen früh ab, und die Kinder freuen sich darauf.");
    for (text, code) in [
        (german, "de"),
        ("Le train part demain matin, et les enfants sont très contents de voyager.", "fr"),
        ("Поезд уходит завтра утром, и дети этому очень рады.", "ru"),
        ("Το τρένο φεύγει αύριο.", "el"),
        ("Il-ferrovija titlaq għada filgħodu.", "mt"),
    ] {
        assert_eq!(all.identify(text, text, Some("en")), Some(code));
    }
    assert_eq!(all.identify("Okay.", german, None), Some("de"));
    assert_eq!(all.identify("Okay.", "Okay.", Some("nl")), Some("nl"));
}
