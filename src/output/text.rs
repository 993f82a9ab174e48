//! Plain text: a line a segment, or all on one line.

use super::label::Label;
use super::{Style, escape};
use crate::Segment;
use crate::text::script::space_between;

#[derive(Debug)]
pub(super) struct Text {
    style: Style,
    /// The text and label of the last segment on the unfinished line.
    open_line: Option<(String, String)>,
    last_label: Option<Label>,
}

impl Text {
    pub fn new(style: &Style) -> Self {
        Self { style: style.clone(), open_line: None, last_label: None }
    }

    pub fn segment(&mut self, segment: &Segment) -> String {
        let text = escape::single_line(&segment.text);
        if text.is_empty() {
            return text;
        }
        let own = Label::of(segment);
        let label = own.shown(self.style.speaker_labels, self.last_label.replace(own.clone()).as_ref()).prefix();
        if !self.style.one_line {
            return format!("{label}{text}\n");
        }
        match self.open_line.replace((text.clone(), label.clone())) {
            None => format!("{label}{text}"),
            Some((_, previous)) if previous != label && !label.is_empty() => format!(" {label}{text}"),
            Some((previous, _)) if self.style.verbatim || space_between(&previous, &text) => format!(" {text}"),
            Some(_) => text,
        }
    }

    pub fn close(self) -> String {
        self.open_line.map(|_| "\n".to_owned()).unwrap_or_default()
    }
}
