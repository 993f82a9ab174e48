//! Reads the text of a cue that was written as SRT.

use super::script::join;

const TAGS: [&str; 5] = ["i", "b", "u", "s", "font"];

/// On one line, without markup.
pub(crate) fn cue_text(written: &str) -> String {
    join(plain_lines(written).iter().map(String::as_str))
}

pub(crate) fn plain_lines(written: &str) -> Vec<String> {
    written.lines().map(|line| single_line(&without_markup(line))).filter(|line| !line.is_empty()).collect()
}

/// The text on one line: each run of spaces and control characters becomes a space, and none is left at either end.
pub(crate) fn single_line(text: &str) -> String {
    let parts = text.split(|character: char| character.is_whitespace() || character.is_control());
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

fn without_markup(mut line: &str) -> String {
    let mut plain = String::new();
    while let Some(character) = line.chars().next() {
        line = after_markup(line).unwrap_or_else(|| {
            plain.push(character);
            &line[character.len_utf8()..]
        });
    }
    plain
}

/// What follows the HTML tag or ASS block that the text starts with.
fn after_markup(text: &str) -> Option<&str> {
    if let Some(block) = text.strip_prefix("{\\") {
        return Some(block.split_once('}')?.1);
    }
    let (tag, rest) = text.strip_prefix('<')?.split_once('>')?;
    let name = tag.trim_start_matches('/').split(' ').next()?;
    TAGS.iter().any(|known| known.eq_ignore_ascii_case(name)).then_some(rest)
}
