//! From audio through the segmenter and a model to text.

mod clips;
mod librispeech;

use crate::model::EarlierSpeech;
use crate::segment::tests::cut;
use crate::segment::{EnergyVad, Limits, NoVad, Vad};
use crate::testing::Loaded;
use crate::{Options, Segment};

#[derive(Default)]
struct Recognized {
    segments: Vec<Segment>,
    warnings: Vec<String>,
}

impl Recognized {
    fn text(&self) -> String {
        crate::text::script::join(self.segments.iter().map(|segment| segment.text.as_str()))
    }
}

fn recognize_with(loaded: &Loaded, vad: &dyn Vad, limits: Limits, options: Options, samples: &[f32]) -> Recognized {
    let (decoder, mut found) = (loaded.decoder(&options).unwrap(), Recognized::default());
    for speech in cut(vad, limits, loaded.model.recognizer.signal_kind(), samples) {
        let decoded = loaded.recognize(&*decoder, vec![speech], &mut EarlierSpeech::default()).unwrap();
        found.segments.extend(decoded.segments);
        found.warnings.extend(decoded.warnings.into_iter().map(|warning| warning.to_string()));
    }
    found
}

fn recognize(loaded: &Loaded, vad: &dyn Vad, samples: &[f32]) -> Recognized {
    recognize_with(loaded, vad, Limits::default(), Options::default(), samples)
}
