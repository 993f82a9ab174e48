//! Reads one line of a list of replacements as its writer meant it, or says why that cannot be told.

const QUOTES: [(char, char); 5] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’'), ('«', '»')];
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
    let (wrong, right) = (wrong.trim_end_matches('=').trim(), without_comment(right.trim_start_matches('>')).trim());
    if right.contains("=>") {
        return Err("has two arrows; put each rule on a line of its own");
    }
    if [r"\n", r"\r", r"\t"].iter().any(|escape| wrong.contains(escape) || right.contains(escape)) {
        return Err("holds an escape such as `\\n`, but a segment is one line; write a space");
    }
    // A list that was copied from a program ends each entry with a mark.
    let (wrong, right) = match (unquoted(wrong), unquoted(right.trim_end_matches([',', ';']))) {
        (Some(wrong), Some(right)) => (wrong, right),
        (None, Some("")) => (wrong, ""),
        (None, Some(_)) => return Err(QUOTES_OR_TEXT),
        _ if [wrong, right].iter().any(|side| side.matches('"').count() == 1 && side.starts_with('"')) => {
            return Err("has a quote that is not closed");
        }
        (inner, None) => (inner.unwrap_or(wrong), right),
    };
    if wrong.trim().is_empty() { Err(NO_RULE) } else { Ok(Some((wrong, right.trim()))) }
}

const NO_RULE: &str = "is not `wrong => right`";
const COMMENT_OR_RULE: &str = "may be a comment or a rule; put a space after its first mark, or the phrases in quotes";
const QUOTES_OR_TEXT: &str =
    "has quotes on its right side only; put both sides in quotes, and any that are to be written within those";

fn unquoted(side: &str) -> Option<&str> {
    QUOTES.iter().find_map(|&(open, close)| side.strip_prefix(open)?.strip_suffix(close))
}

/// A comment after a rule has a space on both sides of its mark, which `C#` and `#1` do not.
fn without_comment(right: &str) -> &str {
    let is_comment = |&(at, _): &(usize, char)| {
        let (before, after) = (&right[..at], right[at..].trim_start());
        let is_quoted = before.matches('"').count() % 2 == 1;
        !is_quoted && ["# ", "// "].iter().any(|mark| after.starts_with(mark))
    };
    right
        .char_indices()
        .filter(|(_, character)| character.is_whitespace())
        .find(is_comment)
        .map_or(right, |(at, _)| &right[..at])
}
