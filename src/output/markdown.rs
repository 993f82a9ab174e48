//! Markdown: paragraphs, each with its time and speaker.

use super::escape;
use super::label::Label;
use super::paragraphs::{Joint, Paragraphs};
use super::time::{clock, millis};
use crate::Segment;

#[derive(Debug, Default)]
pub(super) struct Markdown(Paragraphs);

impl Markdown {
    pub fn segment(&mut self, segment: &Segment) -> String {
        let text = escape::markdown(&escape::single_line(&segment.text));
        if text.is_empty() {
            return text;
        }
        let name = Label::of(segment).name().map(|name| format!(" {}:", escape::markdown(&name))).unwrap_or_default();
        let opening = format!("**[{}]{name}** ", clock(millis(segment.start)));
        match self.0.joint(segment) {
            Joint::First => opening + &text,
            Joint::Paragraph => format!("\n\n{opening}{text}"),
            Joint::Within(space) => format!("{space}{text}"),
        }
    }

    pub fn close(self) -> String {
        if self.0.is_open() { "\n" } else { "" }.to_owned()
    }
}
