//! What each token id stands for, in one form for all models that write pieces of words.

/// Opens a word, at the start of a piece or as a piece by itself.
pub(crate) const WORD_MARK: char = '▁';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Piece<'a> {
    Text(&'a str),
    /// The name between `<|` and `|>`.
    Tag(&'a str),
    /// The blank, and markers such as `<unk>` that are never written.
    Unwritten,
}

pub(crate) struct Vocabulary {
    /// Empty for a file that has none.
    pieces: Vec<String>,
    size: usize,
    blank: u32,
}

impl Vocabulary {
    pub(crate) fn new(pieces: Vec<String>, size: usize, blank: usize) -> Self {
        Self { pieces, size, blank: blank as u32 }
    }

    pub(crate) fn has_text(&self) -> bool {
        !self.pieces.is_empty()
    }

    pub(crate) fn ids(&self) -> std::ops::Range<u32> {
        0..self.size as u32
    }

    pub(crate) fn blank(&self) -> u32 {
        self.blank
    }

    pub(crate) fn piece(&self, id: u32) -> Piece<'_> {
        let text = self.pieces.get(id as usize).map_or("", String::as_str);
        let between = |open: &str, close: &str| text.strip_prefix(open)?.strip_suffix(close);
        let marker = between("<", ">").or(between("[", "]")).is_some_and(|name| !name.is_empty());
        match between("<|", "|>") {
            Some(name) => Piece::Tag(name),
            None if marker || text.is_empty() || id == self.blank => Piece::Unwritten,
            None => Piece::Text(text),
        }
    }

    /// What the token writes, which may be nothing.
    pub(crate) fn text(&self, id: u32) -> &str {
        if let Piece::Text(text) = self.piece(id) { text } else { "" }
    }

    pub(crate) fn find_tag(&self, name: &str) -> Option<usize> {
        let tag = format!("<|{name}|>");
        self.pieces.iter().rposition(|piece| *piece == tag)
    }
}
