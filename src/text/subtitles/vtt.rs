//! WebVTT.

use anyhow::{Result, bail};

use super::{Cue, Place, lines, seconds};
use crate::text::markup::{Piece, enclosed, single_line};

const OTHER_BLOCKS: [&str; 4] = ["WEBVTT", "NOTE", "STYLE", "REGION"];
const ENTITIES: [(&str, char); 8] = [
    ("amp", '&'),
    ("lt", '<'),
    ("gt", '>'),
    ("quot", '"'),
    ("apos", '\''),
    ("nbsp", '\u{a0}'),
    ("lrm", '\u{200e}'),
    ("rlm", '\u{200f}'),
];

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Nothing,
    Cue,
    OtherBlock,
}

pub(super) fn read(source: &str) -> Result<Vec<Cue>> {
    let (all, mut cues) = (Vec::from_iter(lines(source)), Vec::<Cue>::new());
    let (mut within, mut identifier) = (Within::Nothing, None);
    for (at, &line) in all.iter().enumerate() {
        let first_word = line.text.split_whitespace().next();
        if let Some([start, end]) = line.times() {
            let after = (line.end() + 1).min(source.len());
            let whole = identifier.take().unwrap_or(line.start)..after;
            cues.push(Cue::new(line, Place { whole, start, end: Some(end), text: after..after, name: None }));
            within = Within::Cue;
            continue;
        }
        match (within, cues.last_mut(), first_word) {
            // YouTube opens a cue with a line that holds one space.
            (Within::Cue, Some(Cue { place, .. }), None) if place.text.is_empty() && !line.text.is_empty() => {}
            (.., None) => within = Within::Nothing,
            (Within::OtherBlock, ..) => {}
            (Within::Cue, Some(Cue { place, .. }), _) => {
                (place.text.end, place.whole.end) = (line.end(), (line.end() + 1).min(source.len()));
            }
            (.., Some(word)) if OTHER_BLOCKS.contains(&word) => within = Within::OtherBlock,
            _ if line.text.contains("->") => bail!("line {} does not hold a cue's two times", line.number),
            _ if all.get(at + 1).is_some_and(|next| next.text.contains("->")) => identifier = Some(line.start),
            _ => bail!("line {} is no part of a cue; a blank line ends one", line.number),
        }
    }
    Ok(cues)
}

pub(super) fn markup(text: &str) -> Option<(usize, Piece)> {
    if text.starts_with('&') {
        return entity(text);
    }
    let tag = enclosed(text, "<", '>')?;
    let inside = &tag[1..tag.len() - 1];
    let name = inside.split([' ', '\t', '.']).next()?;
    let piece = match name.trim_start_matches('/') {
        "i" | "b" | "u" => Piece::Markup(format!("<{name}>")),
        // The reading above a ruby's base is not said a second time.
        "rt" if name == "rt" => return Some((text.find("</r").unwrap_or(tag.len()), Piece::Markup(String::new()))),
        "v" => match inside.split_once([' ', '\t']).map(|(_, voice)| single_line(&without_entities(voice))) {
            Some(voice) if !voice.is_empty() => Piece::Voice(voice),
            _ => Piece::Markup(String::new()),
        },
        "c" | "lang" | "ruby" | "rt" | "font" | "span" => Piece::Markup(String::new()),
        _ => Piece::Time(seconds(inside)?),
    };
    Some((tag.len(), piece))
}

fn entity(text: &str) -> Option<(usize, Piece)> {
    let whole = enclosed(text, "&", ';')?;
    let name = &whole[1..whole.len() - 1];
    let character = match name.strip_prefix('#') {
        Some(code) => {
            char::from_u32(code.strip_prefix('x').map_or(code.parse(), |hex| u32::from_str_radix(hex, 16)).ok()?)?
        }
        None => ENTITIES.iter().find(|(known, _)| *known == name)?.1,
    };
    Some((whole.len(), Piece::Character(character)))
}

fn without_entities(text: &str) -> String {
    super::characters(&crate::text::markup::pieces(text, entity)).map(|(_, character)| character).collect()
}
