//! What it costs, in nats, to spell a sound otherwise than the model did. A model that does not know a name is often
//! sure of its own spelling, so its scores alone would never allow the right one.

/// More than any phrase earns without a weight.
pub(super) const UNLIKE: f32 = 12.0;
const SAME_SOUND: f32 = 1.0;
const SILENT: f32 = 2.0;
const NEAR_SOUND: f32 = 3.0;
const SYLLABLE: f32 = 5.0;

/// Letters of the Latin alphabet, in groups.
const SAME_SOUNDS: [&str; 3] = ["ckq", "iy", "sz"];
const NEAR_SOUNDS: [&str; 8] = ["aeiouy", "cs", "fpv", "bp", "dt", "gj", "vw", "mn"];

pub(super) fn exchange(one: char, other: char) -> f32 {
    let are_among = |groups: &[&str]| groups.iter().any(|group| group.contains(one) && group.contains(other));
    match () {
        _ if are_among(&SAME_SOUNDS) => SAME_SOUND,
        _ if are_among(&NEAR_SOUNDS) => NEAR_SOUND,
        _ => UNLIKE,
    }
}

/// For a letter that only one of two spellings has.
pub(super) fn omission(letters: &[char], at: usize) -> f32 {
    let is_vowel = |letter: char| NEAR_SOUNDS[0].contains(letter);
    let (letter, before, after) = (letters[at], letters[..at].last().copied(), letters.get(at + 1).copied());
    match letter {
        _ if !letter.is_ascii_alphabetic() => UNLIKE,
        _ if before.is_some_and(|before| exchange(before, letter) == SAME_SOUND || before == letter) => SAME_SOUND,
        'h' if before == Some('p') => 0.0,
        'h' if before.is_some() => SILENT,
        'e' if after.is_none() => SILENT,
        _ if is_vowel(letter) && before.into_iter().chain(after).any(is_vowel) => SILENT,
        _ if is_vowel(letter) => SYLLABLE,
        _ => UNLIKE,
    }
}
