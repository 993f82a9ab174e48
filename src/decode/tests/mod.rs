//! Reading, from made-up scores and from audio through the segmenter and a model.

mod clips;
mod librispeech;
mod scores;

use super::*;
use crate::segment::tests::cut;
use crate::segment::{Limits, Vad};
use crate::testing::Loaded;

#[derive(Default)]
struct Heard {
    segments: Vec<Segment>,
    warnings: Vec<String>,
}

impl Heard {
    fn text(&self) -> String {
        crate::script::join(self.segments.iter().map(|segment| segment.text.as_str()))
    }
}

pub(crate) fn done(step: Step) -> (Option<Segment>, Option<String>) {
    let Step::Done { segment, warning } = step else { panic!("another reading was asked for") };
    (segment, warning)
}

fn hear_with(loaded: &Loaded, vad: &Vad, limits: Limits, options: ReadOptions, samples: &[f32]) -> Heard {
    let reader = Reader::new(&loaded.model, options).unwrap();
    let mut heard = Heard::default();
    for speech in cut(vad, limits, loaded.model.signal_kind(), samples) {
        let input = loaded.model.input(&speech.signal, true);
        let read = |query, first| reader.read(&speech, &loaded.scores(&[(&input, query)])[0], first).unwrap();
        let step = match read(reader.query(), None) {
            Step::Again(query, first) => read(query, Some(first)),
            done => done,
        };
        let (segment, warning) = done(step);
        heard.segments.extend(segment);
        heard.warnings.extend(warning);
    }
    heard
}

fn hear(loaded: &Loaded, vad: &Vad, samples: &[f32]) -> Heard {
    hear_with(loaded, vad, Limits::default(), ReadOptions::default(), samples)
}
