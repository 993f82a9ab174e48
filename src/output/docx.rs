//! A Word document: paragraphs, each with its time and speaker. It uses Word's own styles, so a template can restyle it.

use std::io::{self, Cursor};
use std::path::Path;

use docx_rs::{Docx, LineSpacing, Paragraph, Run, RunFonts, Style, StyleType};

use super::escape;
use super::label::Label;
use super::paragraphs::{Joint, Paragraphs};
use super::time::{clock, millis};
use crate::Segment;
use crate::text::script::is_right_to_left;

#[derive(Debug)]
pub(super) struct Document {
    title: String,
    joints: Paragraphs,
    /// The time, name and text of each.
    paragraphs: Vec<(String, Option<String>, String)>,
}

impl Document {
    pub fn new(input_name: &str) -> Self {
        let title = Path::new(input_name).file_stem().filter(|&stem| stem != "-");
        let title = title.map_or("Transcript".into(), |stem| escape::single_line(&stem.to_string_lossy()));
        Self { title, joints: Paragraphs::default(), paragraphs: Vec::new() }
    }

    pub fn segment(&mut self, segment: &Segment) {
        let text = escape::single_line(&segment.text);
        if text.is_empty() {
            return;
        }
        match (self.joints.joint(segment), self.paragraphs.last_mut()) {
            (Joint::Within(space), Some((.., open))) => open.extend([space, &text]),
            _ => self.paragraphs.push((clock(millis(segment.start)), Label::of(segment).name(), text)),
        }
    }

    pub fn close(self) -> io::Result<Vec<u8>> {
        // Sizes are in half points, and spaces in twentieths of a point.
        let style = |name: &str, kind| Style::new(name.replace(' ', ""), kind).name(name);
        let spaced =
            |name| style(name, StyleType::Paragraph).based_on("Normal").line_spacing(LineSpacing::new().after(160));
        let mut document = Docx::new()
            .default_fonts(RunFonts::new().ascii("Calibri").hi_ansi("Calibri"))
            .default_size(22)
            .add_style(spaced("Title").size(48))
            .add_style(spaced("Body Text"))
            .add_style(style("Strong", StyleType::Character).bold())
            .add_style(style("Subtle Emphasis", StyleType::Character).color("595959"))
            .add_paragraph(Paragraph::new().id("00000001").style("Title").add_run(run(&self.title)));
        // The library's own ids count on through the process, so the same text would not give the same bytes.
        for ((time, name, text), id) in self.paragraphs.into_iter().zip(2_u32..) {
            let mut paragraph = Paragraph::new().id(format!("{id:08X}")).style("BodyText");
            paragraph.property.bidi =
                text.chars().find(|own| own.is_alphabetic()).filter(|&own| is_right_to_left(own)).map(|_| true);
            let name = name.map(|name| run(&format!("{name}: ")).style("Strong"));
            let runs = [run(&format!("[{time}] ")).style("SubtleEmphasis")].into_iter().chain(name).chain([run(&text)]);
            document = document.add_paragraph(runs.fold(paragraph, Paragraph::add_run));
        }
        let mut file = Cursor::new(Vec::new());
        document.build().pack(&mut file).map_err(io::Error::other)?;
        Ok(file.into_inner())
    }
}

/// XML cannot hold these two characters, even escaped.
fn run(text: &str) -> Run {
    Run::new().add_text(text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
}
