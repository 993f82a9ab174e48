//! One way to write English, by the rules of Whisper's normaliser, so that a matter of style is no error.

mod numbers;

use std::collections::HashMap;
use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const FILLERS: [&str; 6] = ["hmm", "mhm", "mm", "mmm", "uh", "um"];

#[rustfmt::skip]
const SHORT_WORDS: [(&str, &str); 35] = [
    ("'d", "would"), ("'ll", "will"), ("'m", "am"), ("'re", "are"), ("'s", "is"), ("'t", "not"), ("'ve", "have"),
    ("coulda", "could have"), ("gonna", "going to"), ("gotta", "got to"), ("imma", "i am going to"),
    ("shoulda", "should have"), ("wanna", "want to"), ("woulda", "would have"),
    ("ald", "alderman"), ("assoc", "associate"), ("asst", "assistant"), ("capt", "captain"), ("col", "colonel"),
    ("dr", "doctor"), ("esq", "esquire"), ("gen", "general"), ("gov", "governor"), ("hon", "honorable"),
    ("jr", "junior"), ("lt", "lieutenant"), ("mr", "mister"), ("mrs", "missus"), ("pres", "president"),
    ("prof", "professor"), ("rep", "representative"), ("rev", "reverend"), ("sen", "senator"), ("sr", "senior"),
    ("st", "saint"),
];

/// Neighbours that mean something else together than apart. `'s done` is not here, as it may be "is" or "has".
#[rustfmt::skip]
const SHORT_PAIRS: [([&str; 2], &str); 13] = [
    (["ain", "'t"], "aint"), (["can", "'t"], "can not"), (["won", "'t"], "will not"), (["let", "'s"], "let us"),
    (["i", "'ma"], "i am going to"), (["ma", "'am"], "madam"), (["y", "'all"], "you all"),
    (["'d", "been"], "had been"), (["'d", "done"], "had done"), (["'d", "gone"], "had gone"),
    (["'s", "been"], "has been"), (["'s", "gone"], "has gone"), (["'s", "got"], "has got"),
];

/// American spellings by their British ones. The list is from OpenAI's Whisper (MIT licence, copyright 2022 OpenAI).
///
/// A line holds the two spellings of a word, or of a stem and then its endings, where `-` is the bare stem.
static SPELLINGS: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    let mut spellings = HashMap::new();
    for line in include_str!("spellings.txt").lines() {
        let mut fields = line.splitn(3, ' ');
        let [british, american, endings] = std::array::from_fn(|_| fields.next().unwrap_or_default());
        for ending in endings.split(' ').map(|ending| ending.trim_matches('-')) {
            spellings.insert(format!("{british}{ending}"), format!("{american}{ending}"));
        }
    }
    spellings
});

/// Lower-case words between single spaces: `mister gray will not pay $25` for "Mr. Grey won't pay twenty-five dollars".
pub(super) fn normalize(text: &str) -> String {
    let text = without_asides(&plain_letters(text), &['[', '<'], &[']', '>']);
    let text = without_punctuation(&without_asides(&text, &['('], &[')']));
    let words = numbers::in_digits(&apart_from_digits(&in_full(&text)));
    words.iter().map(|word| SPELLINGS.get(word).unwrap_or(word).as_str()).collect::<Vec<_>>().join(" ")
}

/// In lower case, without diacritics or ligatures, and with straight apostrophes.
fn plain_letters(text: &str) -> String {
    let mut plain = String::new();
    for character in text.nfkd().flat_map(char::to_lowercase).filter(|&character| !is_combining_mark(character)) {
        match character {
            '’' | '‘' | 'ʼ' => plain.push('\''),
            // Unicode does not decompose these.
            'æ' => plain.push_str("ae"),
            'œ' => plain.push_str("oe"),
            'ß' => plain.push_str("ss"),
            'þ' => plain.push_str("th"),
            'đ' | 'ð' => plain.push('d'),
            'ł' => plain.push('l'),
            'ø' => plain.push('o'),
            _ => plain.push(character),
        }
    }
    plain
}

/// A bracket that is never closed hides nothing.
fn without_asides(mut text: &str, opening: &[char], closing: &[char]) -> String {
    let mut kept = String::new();
    while let Some((before, aside)) = text.split_once(opening)
        && let Some((_, after)) = aside.split_once(closing)
    {
        kept.push_str(before);
        text = after;
    }
    kept + text
}

/// Keeps the signs that belong to a number. An apostrophe starts a word, so that `he's` and `he 's` are alike.
fn without_punctuation(text: &str) -> String {
    let mut kept = String::new();
    for (place, character) in text.char_indices() {
        let after_digit = text[..place].ends_with(is_digit);
        let before_digit = text[place + character.len_utf8()..].starts_with(is_digit);
        match character {
            '\'' => kept.push_str(" '"),
            ',' if after_digit && before_digit => {}
            '%' if after_digit => kept.push('%'),
            _ if before_digit && (character == '.' || numbers::CURRENCIES.contains(&character)) => kept.push(character),
            _ => kept.push(if character.is_alphanumeric() { character } else { ' ' }),
        }
    }
    kept
}

/// Spells out contractions and titles, and drops fillers.
fn in_full(text: &str) -> String {
    let mut full = Vec::new();
    let mut words = text.split_whitespace().peekable();
    while let Some(word) = words.next() {
        let next = words.peek().copied().unwrap_or_default();
        let bare = word.trim_start_matches('\'');
        if let Some((_, long)) = SHORT_PAIRS.iter().find(|(pair, _)| *pair == [word, next] || *pair == [bare, next]) {
            full.push(*long);
            words.next();
        } else if let Some((_, long)) = SHORT_WORDS.iter().find(|(short, _)| [word, bare].contains(short)) {
            full.push(long);
        } else if !FILLERS.contains(&bare) {
            full.push(bare.strip_suffix('n').filter(|_| next == "'t").unwrap_or(bare));
        }
    }
    full.join(" ")
}

/// `10 am` for `10am`, but `4th` for both `4th` and `4 th`.
fn apart_from_digits(text: &str) -> String {
    let mut apart = String::new();
    let text: Vec<char> = text.chars().collect();
    let touch = |letter: &char, digit: &char| letter.is_ascii_lowercase() && digit.is_ascii_digit();
    for run in text.chunk_by(|left, right| !touch(left, right) && !touch(right, left)) {
        for word in String::from_iter(run).split_whitespace() {
            if !(apart.ends_with(is_digit) && ["st", "nd", "rd", "th", "s"].contains(&word)) {
                apart.push(' ');
            }
            apart.push_str(word);
        }
    }
    apart
}

fn is_digit(character: char) -> bool {
    character.is_ascii_digit()
}

#[cfg(test)]
mod tests {
    use super::*;

    pub(super) fn check(cases: &[(&str, &str)]) {
        for (text, normal) in cases {
            assert_eq!(normalize(text), *normal, "for {text:?}");
        }
    }

    #[test]
    fn contractions_and_titles_are_spelled_out() {
        check(&[
            ("I won't, can't and shouldn't've", "i will not can not and should not have"),
            ("He's been told she's here; they'd gone", "he has been told she is here they had gone"),
            ("Let’s say ‘don’t’, ma’am", "let us say do not madam"),
            ("'Y'all ain't gonna stop', he 'd say", "you all aint going to stop he would say"),
            ("Mr. and Mrs. Lee Jr. of St. Ives, 1st", "mister and missus lee junior of saint ives 1st"),
        ]);
    }

    #[test]
    fn asides_fillers_and_punctuation_go() {
        check(&[
            ("Um, well [laughs] it <unk> is (I think)… uh, mine.", "well it is mine"),
            ("'Hmm,' an umbrella", "an umbrella"),
            ("never (closed [at all", "never closed at all"),
            ("love-making\t&\n$ % .", "love making"),
            (" [music] ", ""),
            ("", ""),
        ]);
    }

    #[test]
    fn letters_lose_their_diacritics() {
        check(&[("Café NAÏVE Œuvre Straße Łódź ﬁne", "cafe naive oeuvre strasse lodz fine")]);
    }

    #[test]
    fn british_spellings_become_american() {
        check(&[
            ("Colour, colourful, organising, theatre's, aluminium", "color colorful organizing theater is aluminum"),
            ("our tour of archaeology", "our tour of archaeology"),
        ]);
    }

    #[test]
    fn each_spelling_is_a_plain_word_and_final() {
        for (british, american) in &*SPELLINGS {
            assert!(british.bytes().chain(american.bytes()).all(|letter| letter.is_ascii_lowercase()), "{british}");
            assert!(!SPELLINGS.contains_key(american), "{british}");
        }
    }
}
