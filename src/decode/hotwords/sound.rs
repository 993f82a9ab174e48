//! What it costs, in nats, to spell a sound otherwise than the model did. A model that does not know a name is often
//! sure of its own spelling, so its scores alone would never allow the right one.

/// More than any phrase earns without a weight.
pub(super) const UNLIKE: f32 = 12.0;
const SAME_SOUND: f32 = 1.0;
const SILENT: f32 = 2.0;
const REDUCED_VOWEL: f32 = 2.0;
const NEAR_SOUND: f32 = 3.0;
const SYLLABLE: f32 = 5.0;

/// Letters of the Latin alphabet, in groups.
const VOWELS: &str = "aeiouy";
const SAME_SOUNDS: [&str; 3] = ["ckq", "iy", "sz"];
const NEAR_SOUNDS: [&str; 8] = [VOWELS, "cs", "fpv", "bp", "dt", "gj", "vw", "mn"];

fn is_vowel(letter: char) -> bool {
    VOWELS.contains(letter)
}

/// In three syllables or more, most vowels are unstressed and sound alike.
pub(super) fn reduces_vowels(letters: &[char]) -> bool {
    let sounded = letters.strip_suffix(&['e']).unwrap_or(letters);
    sounded.split(|&letter| !is_vowel(letter)).filter(|run| !run.is_empty()).count() >= 3
}

/// The letter that stands for the sound at this place.
pub(super) fn spoken(letters: &[char], at: usize) -> char {
    if letters[at..].starts_with(&['p', 'h']) { 'f' } else { letters[at] }
}

pub(super) fn exchange(one: char, other: char, reduces_vowels: bool) -> f32 {
    let are_among = |groups: &[&str]| groups.iter().any(|group| group.contains(one) && group.contains(other));
    match () {
        _ if one == other || are_among(&SAME_SOUNDS) => SAME_SOUND,
        _ if reduces_vowels && are_among(&[VOWELS]) => REDUCED_VOWEL,
        _ if are_among(&NEAR_SOUNDS) => NEAR_SOUND,
        _ => UNLIKE,
    }
}

/// For a letter that only one of two spellings has.
pub(super) fn omission(letters: &[char], at: usize) -> f32 {
    let (letter, before, rest) = (letters[at], letters[..at].last().copied(), &letters[at + 1..]);
    match letter {
        _ if !letter.is_ascii_alphabetic() => UNLIKE,
        _ if before.is_some_and(|before| exchange(before, letter, false) == SAME_SOUND) => SAME_SOUND,
        'h' if before == Some('p') => 0.0,
        'h' if before.is_some() => SILENT,
        'e' if rest.is_empty() || (rest == ['d'] && !matches!(before, Some('d' | 't'))) => SILENT,
        _ if is_vowel(letter) && before.iter().chain(rest.first()).copied().any(is_vowel) => SILENT,
        _ if is_vowel(letter) => SYLLABLE,
        _ => UNLIKE,
    }
}
