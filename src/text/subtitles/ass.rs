//! Advanced SubStation Alpha, and the older SSA.

use anyhow::{Context, Result};

use super::{Cue, Line, Place, lines};
use crate::text::markup::{Piece, enclosed};

const USUAL_FIELDS: &str = "Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text";

pub(super) fn is_one(text: &str) -> bool {
    text.lines().any(|line| ["[Script Info]", "[Events]"].iter().any(|own| line.trim().eq_ignore_ascii_case(own)))
}

pub(super) fn read(source: &str) -> Result<Vec<Cue>> {
    let (mut cues, mut fields, mut is_in_events) = (Vec::new(), USUAL_FIELDS, false);
    for line in lines(source) {
        match line.text.trim().split_once(':') {
            None if line.text.trim().starts_with('[') => {
                is_in_events = line.text.trim().eq_ignore_ascii_case("[Events]")
            }
            Some(("Format", names)) if is_in_events => fields = names,
            Some(("Dialogue", values)) => {
                let place = event(line, fields, values, source.len());
                cues.push(Cue::new(line, place.with_context(|| format!("line {} is not a whole event", line.number))?));
            }
            Some(("Comment" | "Picture" | "Sound" | "Movie" | "Command", values)) if is_in_events => {
                let place = event(line, fields, values, source.len());
                cues.extend(place.map(|place| Cue::new(line, Place { text: 0..0, ..place })));
            }
            _ => {}
        }
    }
    Ok(cues)
}

fn event<'a>(line: Line<'a>, fields: &str, values: &'a str, source_len: usize) -> Option<Place> {
    let names = Vec::from_iter(fields.split(',').map(str::trim));
    let values = Vec::from_iter(values.splitn(names.len(), ',').map(str::trim));
    let value = |wanted: &str| values.get(names.iter().position(|name| name.eq_ignore_ascii_case(wanted))?).copied();
    Some(Place {
        whole: line.start..(line.end() + 1).min(source_len),
        start: line.stamp(value("Start")?)?,
        end: Some(line.stamp(value("End")?)?),
        text: line.bytes_of(value("Text")?),
        name: value("Name").or(value("Actor")).map(|name| line.bytes_of(name)),
    })
}

/// After `\p1`, the text is a drawing's commands.
pub(super) fn markup(text: &str, is_drawing: &mut bool) -> Option<(usize, Piece)> {
    let Some(block) = enclosed(text, "{", '}') else {
        return match text.get(..2) {
            _ if *is_drawing => {
                Some((text.find('{').filter(|&at| at > 0).unwrap_or(text.len()), Piece::Markup(String::new())))
            }
            Some("\\N") => Some((2, Piece::Character('\n'))),
            Some("\\n" | "\\h") => Some((2, Piece::Character(' '))),
            _ => None,
        };
    };
    let mut markup = String::new();
    for tag in block[1..block.len() - 1].split('\\').skip(1) {
        let (name, value) = tag.trim().split_at(tag.trim().find(|own: char| own.is_ascii_digit()).unwrap_or(0));
        match (name, value) {
            ("i" | "b" | "u" | "s", "0") => markup += &format!("</{name}>"),
            ("i" | "b" | "u" | "s", _) => markup += &format!("<{name}>"),
            ("an", _) => markup += &format!("{{\\an{value}}}"),
            ("p", _) => *is_drawing = value != "0",
            _ => {}
        }
    }
    Some((block.len(), Piece::Markup(markup)))
}
