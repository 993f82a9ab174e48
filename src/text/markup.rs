//! SRT's markup, in which a cue that the user wrote is held, whatever file it came from.

use std::ops::Range;

use super::script::join;

/// Invisible, and enough to stop a player from recognising a tag, an entity or an arrow.
pub(crate) const WORD_JOINER: char = '\u{2060}';
const TAGS: [&str; 5] = ["i", "b", "u", "s", "font"];

/// The smallest part of a cue's text.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Piece {
    /// It may be a line break.
    Character(char),
    /// As SRT writes it. Empty if SRT has no such thing.
    Markup(String),
    /// The seconds at which the next word is reached.
    Time(f64),
    Voice(String),
}

/// Each piece with its bytes. `special` reads the start of a text, and gives the length of anything but a plain character.
pub(crate) fn pieces(
    text: &str,
    mut special: impl FnMut(&str) -> Option<(usize, Piece)>,
) -> Vec<(Range<usize>, Piece)> {
    let (mut pieces, mut at) = (Vec::new(), 0);
    while let Some(character) = text[at..].chars().next() {
        let (length, piece) = special(&text[at..]).unwrap_or_else(|| (character.len_utf8(), unescaped(character)));
        pieces.push((at..at + length, piece));
        at += length;
    }
    pieces
}

/// An HTML tag or an ASS block.
pub(crate) fn srt_markup(text: &str) -> Option<(usize, Piece)> {
    let markup = enclosed(text, "{\\", '}').or_else(|| {
        let tag = enclosed(text, "<", '>')?;
        let name = tag.trim_matches(['<', '/', '>']).split(' ').next()?;
        TAGS.iter().any(|known| known.eq_ignore_ascii_case(name)).then_some(tag)
    })?;
    Some((markup.len(), Piece::Markup(markup.into())))
}

/// The start of a text, if that opens and then closes on the same line.
pub(crate) fn enclosed<'a>(text: &'a str, opening: &str, closing: char) -> Option<&'a str> {
    let end = opening.len() + text.strip_prefix(opening)?.find([closing, '\n'])?;
    Some(&text[..=end]).filter(|whole| whole.ends_with(closing))
}

/// On one line, without markup.
pub(crate) fn cue_text(written: &str) -> String {
    join(plain_lines(written).iter().map(String::as_str))
}

pub(crate) fn plain_lines(written: &str) -> Vec<String> {
    let plain = pieces(written, srt_markup).into_iter().filter_map(|(_, piece)| match piece {
        Piece::Character(character) => Some(character),
        _ => None,
    });
    String::from_iter(plain).lines().map(single_line).filter(|line| !line.is_empty()).collect()
}

/// The text on one line: each run of spaces and control characters becomes a space, and none is left at either end.
pub(crate) fn single_line(text: &str) -> String {
    let parts = text.split(|character: char| character.is_whitespace() || character.is_control());
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

/// SRT has no escapes, yet players read HTML tags and entities in it, and ASS's `{…}` blocks and `\N`.
pub(crate) fn escape_srt(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        let after = &text[at + character.len_utf8()..];
        // ASS hides whatever lies between braces, so they give way to lookalikes.
        safe.push(match character {
            '{' => '❴',
            '}' => '❵',
            other => other,
        });
        let opens_markup = match character {
            // The model's own `<|…|>` tags are not HTML, and scripts search for them.
            '<' => !after.starts_with('|'),
            '&' => after.trim_start_matches(|next: char| next.is_ascii_alphanumeric() || next == '#').starts_with(';'),
            '-' => after.starts_with("->"),
            '\\' => true,
            _ => false,
        };
        if opens_markup {
            safe.push(WORD_JOINER);
        }
    }
    safe
}

fn unescaped(character: char) -> Piece {
    match character {
        WORD_JOINER => Piece::Markup(String::new()),
        '❴' => Piece::Character('{'),
        '❵' => Piece::Character('}'),
        other => Piece::Character(other),
    }
}
