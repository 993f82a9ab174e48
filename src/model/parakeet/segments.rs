//! Gives a window's tokens back to its stretches of speech, as segments.

use super::decoder::ParakeetDecoder;
use crate::Segment;
use crate::decode::timing::{self, RowTimes};
use crate::decode::{Token, WORD_MARK, lattice, mean_probability, seconds, words};
use crate::model::recognizer::EarlierSpeech;
use crate::model::window::{Window, seconds_in};
use crate::segment::Speech;

/// The tokens' rows are the window's frames.
pub(super) fn build(decoder: &ParakeetDecoder, tokens: &[Token], window: &Window, speech: &[Speech]) -> Vec<Segment> {
    let vocabulary = &decoder.model.vocabulary;
    let text = |token: &Token| vocabulary.text(token.id);
    let (mut shares, mut stretch) = (vec![Vec::new(); speech.len()], 0);
    // A word stays whole, with the punctuation that may come long after it.
    let mut words = Vec::from_iter(tokens.chunk_by(|_, next| !text(next).starts_with(WORD_MARK)));
    // The transducer can stall and write a word again and again, faster than anyone could say it.
    words.dedup_by(|word, before| {
        word[0].rows.start <= before[0].rows.end && word.iter().map(|own| own.id).eq(before.iter().map(|own| own.id))
    });
    for word in words {
        let mut frames = word.iter().filter(|token| words::letters(text(token)) > 0).map(|token| token.rows.end);
        if let Some(first) = frames.next() {
            stretch = stretch.max(window.stretch_at(first.midpoint(frames.next_back().unwrap_or(first))));
        }
        shares[stretch].extend_from_slice(word);
    }
    let segment = |((tokens, speech), first_frame): ((Vec<Token>, &Speech), usize)| {
        let times = RowTimes { first: -seconds_in(first_frame), step: seconds_in(1), marks_open_words: true };
        let ids = Vec::from_iter(tokens.iter().map(|token| token.id));
        let mut segment = Segment {
            start: seconds(speech.start),
            end: seconds(speech.end),
            text: if decoder.ids { words::line_of_ids(&ids) } else { words::line(&tokens, vocabulary, false) },
            ids,
            confidence: mean_probability(&tokens),
            words: timing::place(words::group(tokens.iter().map(|token| (token, text(token)))), times, speech),
            ..Segment::default()
        };
        if let Some(hotwords) = decoder.hotwords.as_ref().filter(|_| !decoder.ids) {
            let slots = Vec::from_iter(lattice::of_words(&segment.words));
            hotwords.spot(&mut segment, &slots);
        }
        segment
    };
    let shares = shares.into_iter().zip(speech).zip(window.stretches.iter().map(|stretch| stretch.frames.start));
    let has_words = |tokens: &[Token]| tokens.iter().any(|token| words::letters(text(token)) > 0);
    shares.filter(|((tokens, _), _)| has_words(tokens)).map(segment).collect()
}

/// The segments are those of one window, which holds this `speech`.
pub(super) fn name_languages(
    decoder: &ParakeetDecoder,
    segments: &mut [Segment],
    speech: &[Speech],
    earlier: &mut EarlierSpeech,
) {
    let detected = speech.iter().find_map(|speech| speech.detected_language.as_deref());
    let text = |segment: &Segment| Vec::from_iter(segment.words.iter().map(|word| &word.text[..])).join(" ");
    let texts = Vec::from_iter(segments.iter().map(text));
    let context = texts.join(" ");
    for (segment, text) in segments.iter_mut().zip(&texts) {
        let usual = earlier.languages.iter().max_by(|left, right| left.1.total_cmp(right.1));
        let expected = usual.map(|usual| &usual.0[..]).or(detected);
        segment.language = decoder.languages.identify(text, &context, expected).map(str::to_owned);
        if let Some(language) = &segment.language {
            *earlier.languages.entry(language.clone()).or_default() += segment.end - segment.start;
        }
    }
}
