//! Keeps text from being read as a format's structure or markup. Nothing here changes the width on screen.

use crate::text::markup::WORD_JOINER;
pub(super) use crate::text::markup::{escape_srt as srt, single_line};

pub(super) fn vtt(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub(super) fn html(text: &str) -> String {
    vtt(text).replace('"', "&quot;")
}

/// For text within a line. `$` opens mathematics in many viewers.
pub(super) fn markdown(text: &str) -> String {
    text.chars().flat_map(|own| "\\`*_[]<>&~|$".contains(own).then_some('\\').into_iter().chain([own])).collect()
}

/// A line break becomes ASS's own.
pub(super) fn ass(text: &str) -> String {
    text.replace('{', "❴").replace('}', "❵").replace('\\', &format!("\\{WORD_JOINER}")).replace('\n', "\\N")
}

/// A spreadsheet would take some cells for formulas, even within quotes.
pub(super) fn cell(text: &str) -> String {
    let is_formula = text.trim_start_matches(['"', ' ']).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    is_formula.then_some(WORD_JOINER).into_iter().chain(text.chars()).collect()
}

/// Excel also turns `007` into 7, and `3/4` into a date. In many countries it starts a cell after each semicolon.
pub(super) fn csv_cell(text: &str) -> String {
    let is_number = text.contains(char::is_numeric) && !text.contains(char::is_alphabetic);
    if is_number { format!("{WORD_JOINER}{text}") } else { Vec::from_iter(text.split(';').map(cell)).join(";") }
}

/// Players take a bracket before a digit for a time, wherever it stands.
pub(super) fn lrc(text: &str) -> String {
    let opens_time = |at: usize| {
        text[at..]
            .strip_prefix(['[', '<'])
            .is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit() || next == '-'))
    };
    text.char_indices().flat_map(|(at, own)| [own].into_iter().chain(opens_time(at).then_some(WORD_JOINER))).collect()
}

/// For a cue that was written as SRT. Its markup stays, and only what would end the cue is defused.
pub(super) fn srt_cue(written: &str) -> String {
    let lines = Vec::from_iter(written.lines().map(single_line).filter(|line| !line.is_empty()));
    lines.join("\n").replace("-->", &format!("-{WORD_JOINER}->"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn breaks_and_controls_become_spaces() {
        assert_eq!(single_line(" a\r\n\r\nb\tc\0d\u{1b}e\u{2028}f\u{85}"), "a b c d e f");
    }

    #[test]
    fn vtt_uses_entities() {
        assert_eq!(vtt("<b>R&D</b> --> &lt;"), "&lt;b&gt;R&amp;D&lt;/b&gt; --&gt; &amp;lt;");
    }

    #[test]
    fn srt_defuses_markup_and_leaves_the_rest() {
        let shown = |text| srt(text).replace(WORD_JOINER, "·");
        assert_eq!(shown(r"<i>a</i> ---> {\an8} \N &amp; &#60;"), r"<·i>a<·/i> --·-> ❴\·an8❵ \·N &·amp; &·#60;");
        assert_eq!(shown("<|en|>AT&T -- well-known, 5 > 3"), "<|en|>AT&T -- well-known, 5 > 3");
    }
}
