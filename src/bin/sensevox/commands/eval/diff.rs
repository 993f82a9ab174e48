//! Shows a reference above what was heard, word under word.

use sensevox::Score;
use unicode_width::UnicodeWidthStr;

const LINE_COLUMNS: usize = 100;

/// Errors have a mark beneath them: S for a substitution, D for a deletion and I for an insertion.
pub fn aligned(reference: &str, hypothesis: &str, as_english: bool) -> String {
    let (mut shown, mut rows) = (String::new(), [const { String::new() }; 3]);
    let mut flush = |rows: &mut [String; 3]| {
        for (name, row) in ["said: ", "heard:", "      "].into_iter().zip(std::mem::take(rows)) {
            shown += format!("  {name} {row}").trim_end();
            shown.push('\n');
        }
    };
    for (said, heard) in Score::align(reference, hypothesis, as_english) {
        let mark = match (&said, &heard) {
            (None, _) => "I",
            (_, None) => "D",
            _ if said != heard => "S",
            _ => "",
        };
        let cells = [said.as_deref().unwrap_or("*"), heard.as_deref().unwrap_or("*"), mark];
        let width = cells.iter().map(|cell| cell.width()).fold(0, usize::max) + 1;
        if rows[0].width() + width > LINE_COLUMNS {
            flush(&mut rows);
        }
        rows.iter_mut().zip(cells).for_each(|(row, cell)| *row += &format!("{cell}{:1$}", "", width - cell.width()));
    }
    flush(&mut rows);
    shown
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_kind_of_error_stands_under_its_word() {
        let expected =
            "  said:  the cat  sat on 天 气 *\n  heard: the bats *   on 天 气 now\n             S    D            I\n";
        let found = super::aligned("The cat sat on 天气", "the bats on 天气 now", false);
        assert_eq!(found, expected);
    }
}
