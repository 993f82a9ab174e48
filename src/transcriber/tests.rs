//! The public API as a server uses it: from several threads, with uploads, limits, cancellation and live audio.

use std::ops::ControlFlow;
use std::sync::LazyLock;

use crate::testing::{clip, data};
use crate::{Backend, Config, ErrorKind, Input, Live, Options, Transcriber, Update};

const ENGLISH: &str = "Hello world, please open the kitchen window.";
const HAPPY: &str = "Good morning, thank you very much.";

static TINY: LazyLock<Transcriber> = LazyLock::new(|| {
    let config = Config { backend: Backend::Cpu, ..Config::default() };
    Transcriber::load(data("standin-tiny-q8.gguf"), &config, &Options::default()).unwrap()
});

fn text(transcriber: &Transcriber, input: Input) -> String {
    transcriber.transcribe(input).unwrap().text()
}

/// Pushes 20 ms at a time, as a microphone gives them.
fn speak(live: &mut Live, samples: &[f32]) -> Vec<Update> {
    let mut updates = Vec::new();
    samples.chunks(320).for_each(|piece| live.push(piece, |update| updates.push(update)).unwrap());
    updates
}

#[test]
fn every_kind_of_input_gives_the_same_text() {
    let path = data("clips/en.flac");
    let doubled: Vec<f32> = clip("en").into_iter().flat_map(|sample| [sample; 2]).collect();
    let inputs = [
        Input::path(&path),
        Input::bytes(std::fs::read(&path).unwrap()),
        Input::reader(std::fs::File::open(&path).unwrap()),
        Input::samples(clip("en"), 16_000),
        Input::samples(doubled, 32_000),
    ];
    inputs.into_iter().for_each(|input| assert_eq!(text(&TINY, input), ENGLISH));
    assert_eq!(text(&TINY, Input::samples([], 16_000)), "");
}

#[test]
fn threads_get_their_own_results_whatever_their_neighbours_ask() {
    let spoken = TINY.with_options(&Options { itn: false, ..Options::default() }).unwrap();
    let request = |number: usize| match number % 5 {
        0 => assert_eq!(text(&TINY, Input::path(data("clips/en.flac"))), ENGLISH),
        1 => assert_eq!(text(&TINY, Input::samples(vec![0.0; 32_000], 16_000)), ""),
        2 => assert_eq!(text(&spoken, Input::path(data("clips/en-happy.flac"))), "good morning thank you very much"),
        3 => assert_eq!(TINY.transcribe(Input::bytes(*b"RIFF")).unwrap_err().kind(), ErrorKind::Input),
        _ => assert_eq!(text(&TINY, Input::path(data("clips/en-happy.flac"))), HAPPY),
    };
    std::thread::scope(|scope| {
        for first in 0..8 {
            scope.spawn(move || (first..first + 10).for_each(request));
        }
    });
}

#[test]
fn a_cancelled_input_stops_and_leaves_the_model_usable() {
    let mut segments = 0;
    let outcome = TINY.stream(Input::path(data("clips/mixed.flac")), |update| {
        segments += usize::from(matches!(update, Update::Segment(_)));
        if segments > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    assert_eq!((outcome.unwrap_err().kind(), segments), (ErrorKind::Cancelled, 1));
    assert_eq!(text(&TINY, Input::path(data("clips/en.flac"))), ENGLISH);
}

#[test]
fn a_pipe_that_stays_silent_can_be_cancelled() {
    let (reader, _writer) = std::io::pipe().unwrap();
    let mut updates = 0;
    let outcome = TINY.stream(Input::reader(reader), |_| {
        updates += 1;
        if updates == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn errors_say_where_they_lie() {
    let kind = |input| TINY.transcribe(input).unwrap_err().kind();
    assert_eq!(kind(Input::path(data("clips/en.flac")).max_seconds(4.0)), ErrorKind::Limit);
    assert_eq!(kind(Input::samples([0.0, f32::NAN], 16_000)), ErrorKind::Input);
    assert_eq!(kind(Input::samples([0.0], 0)), ErrorKind::Input);
    assert_eq!(kind(Input::features([0.0; 561])), ErrorKind::Input);
    let klingon = Options { languages: vec!["tlh".into()], ..Options::default() };
    assert_eq!(TINY.with_options(&klingon).unwrap_err().kind(), ErrorKind::Usage);
    let config = Config { backend: Backend::Cpu, ..Config::default() };
    let not_a_model = Transcriber::load(data("clips/en.flac"), &config, &Options::default());
    assert_eq!(not_a_model.unwrap_err().kind(), ErrorKind::Model);
}

#[test]
fn live_speech_is_announced_read_in_part_and_closed_by_silence() {
    let (mut live, samples) = (TINY.live(16_000).unwrap(), clip("en"));
    assert_eq!(live.partial().unwrap(), None);
    let opening = speak(&mut live, &samples[..28_000]);
    assert!(matches!(opening[..], [Update::SpeechStarted(start)] if start <= 0.5), "{opening:?}");
    assert!(live.partial().unwrap().unwrap().text.starts_with("Hello world"));

    let closing = speak(&mut live, &[&samples[28_000..], &[0.0; 24_000]].concat());
    let [Update::SpeechStopped(end), Update::Segment(segment)] = &closing[..] else { panic!("{closing:?}") };
    assert_eq!((segment.text.as_str(), segment.end), (ENGLISH, *end));
}

#[test]
fn live_audio_can_be_cleared_and_committed_and_keeps_its_timeline() {
    let mut live = TINY.live(16_000).unwrap();
    speak(&mut live, &clip("en-happy")[..32_000]);
    live.clear();
    let mut updates = speak(&mut live, &clip("en"));
    live.commit(|update| updates.push(update)).unwrap();
    let [Update::SpeechStarted(_), Update::SpeechStopped(_), Update::Segment(segment)] = &updates[..] else {
        panic!("{updates:?}")
    };
    assert_eq!(segment.text, ENGLISH);
    assert!((segment.words[0].start - 2.5).abs() < 0.12, "{segment:?}");
    std::thread::spawn(move || live.commit(|update| panic!("{update:?}")).unwrap()).join().unwrap();
}
