//! Reads one line of a list of replacements as its writer meant it, or says why that cannot be told.

const QUOTES: [(char, char); 10] = [
    ('"', '"'),
    ('\'', '\''),
    ('`', '`'),
    ('“', '”'),
    ('‘', '’'),
    ('„', '“'),
    ('«', '»'),
    ('»', '«'),
    ('「', '」'),
    ('『', '』'),
];
/// A word may begin with these.
const APOSTROPHES: [char; 2] = ['\'', '‘'];
const COMMENT_MARKS: [&str; 3] = ["#", "//", ";"];

/// The wrong phrase and the right one, or `None` for a comment. An error goes after "line N".
pub(super) fn parse(line: &str) -> Result<Option<(&str, &str)>, &'static str> {
    let line = line.trim();
    if let Some(rest) = COMMENT_MARKS.iter().find_map(|mark| line.strip_prefix(mark)) {
        let is_comment = !rest.starts_with(char::is_alphanumeric) || !line.contains("=>");
        return if is_comment { Ok(None) } else { Err(COMMENT_OR_RULE) };
    }
    // A spreadsheet puts a whole cell in quotes if it holds a comma.
    let line = line
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
        .filter(|inner| !inner.contains('"'))
        .unwrap_or(line);
    let (wrong, right) = line.split_once("=>").ok_or(NO_RULE)?;
    let (wrong, right) = (wrong.trim_end_matches('=').trim(), without_comment(right.trim_start_matches('>'))?.trim());
    if right.contains("=>") {
        return Err("has two arrows; put each rule on a line of its own");
    }
    if [r"\n", r"\r", r"\t"].iter().any(|escape| wrong.contains(escape) || right.contains(escape)) {
        return Err("holds an escape such as `\\n`, but a segment is one line; write a space");
    }
    if wrong.contains(r#"\""#) || right.contains(r#"\""#) {
        return Err("holds `\\\"`; leave out the backslash, and put another kind of quotes around the phrase");
    }
    // A list that was copied from a program ends each entry with a mark.
    let (wrong, right) = match (unquoted(wrong), unquoted(right.trim_end_matches([',', ';']))) {
        (Some(wrong), Some(right)) => (wrong, right),
        (None, Some("")) => (wrong, ""),
        (None, Some(_)) => return Err(QUOTES_OR_TEXT),
        _ if has_open_quote(wrong) || has_open_quote(right) => return Err("has a quote that is not closed"),
        (inner, None) => (inner.unwrap_or(wrong), right),
    };
    if wrong.trim().is_empty() { Err(NO_RULE) } else { Ok(Some((wrong, right.trim()))) }
}

const NO_RULE: &str = "is not `wrong => right`";
const COMMENT_OR_RULE: &str = "may be a comment or a rule; put a space after its first mark, or the phrases in quotes";
const COMMENT_OR_TEXT: &str = "may end in a comment or not; put both phrases in quotes";
const QUOTES_OR_TEXT: &str =
    "has quotes on its right side only; put both sides in quotes, and any that are to be written within those";

fn unquoted(side: &str) -> Option<&str> {
    QUOTES.iter().find_map(|&(open, close)| side.strip_prefix(open)?.strip_suffix(close))
}

fn has_open_quote(side: &str) -> bool {
    let is_open = |&(open, close): &(char, char)| side.strip_prefix(open).is_some_and(|rest| !rest.contains(close));
    !side.starts_with(APOSTROPHES) && QUOTES.iter().any(is_open)
}

/// After a phrase without quotes, a comment has a space on both sides of its mark, which `C#` and `#1` do not.
fn without_comment(right: &str) -> Result<&str, &'static str> {
    let is_comment = |rest: &str| COMMENT_MARKS.iter().any(|mark| rest.starts_with(mark));
    let ends = right.char_indices().map(|(at, character)| at + character.len_utf8());
    let ends_quote = |&end: &usize| {
        let rest = right[end..].trim_start_matches(',').trim_start();
        unquoted(right[..end].trim_start()).is_some() && (rest.is_empty() || is_comment(rest))
    };
    if let Some(end) = ends.clone().find(ends_quote) {
        return Ok(&right[..end]);
    }
    for (phrase, rest) in
        ends.map(|end| right.split_at(end)).filter(|(phrase, _)| phrase.ends_with(char::is_whitespace))
    {
        let is_first = phrase.trim().is_empty();
        match ["# ", "// "].iter().find_map(|mark| rest.strip_prefix(mark)) {
            Some(comment) if !comment.starts_with(char::is_numeric) => return Ok(phrase),
            Some(_) => return Err(COMMENT_OR_TEXT),
            None if !is_first && is_comment(rest) && rest.contains(char::is_alphabetic) => return Err(COMMENT_OR_TEXT),
            None => {}
        }
    }
    Ok(right)
}
