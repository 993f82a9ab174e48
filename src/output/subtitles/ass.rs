//! Advanced SubStation Alpha, with one style.

use crate::output::cue::Cue;
use crate::output::escape;
use crate::output::time::{Millis, centis};
use crate::text::script::is_right_to_left;

/// Without this tag, libass takes every line for left-to-right and sets each styled run apart, as VSFilter does.
pub(super) const BIDIRECTIONAL: &str = r"\fe-1";

/// Karaoke turns each word from the secondary colour to the primary, here from white to yellow.
pub(super) fn header(highlights: bool) -> String {
    let primary = if highlights { "&H0000E6FF" } else { "&H00FFFFFF" };
    format!(
        "[Script Info]\nScriptType: v4.00+\nPlayResX: 1920\nPlayResY: 1080\nScaledBorderAndShadow: yes\n\n\
         [V4+ Styles]\n\
         Format: Name, Fontname, Fontsize, PrimaryColour, SecondaryColour, OutlineColour, BackColour, Bold, Italic, \
         Underline, StrikeOut, ScaleX, ScaleY, Spacing, Angle, BorderStyle, Outline, Shadow, Alignment, MarginL, \
         MarginR, MarginV, Encoding\n\
         Style: Default,Arial,60,{primary},&H00FFFFFF,&H00000000,&H80000000,0,0,0,0,100,100,0,0,1,3,0,2,60,60,50,1\n\n\
         [Events]\nFormat: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n"
    )
}

pub(super) fn event(cue: &Cue) -> String {
    let text = if cue.words.is_empty() { cue.marked_up(escape::ass, block) } else { karaoke(cue) };
    // A comma would end the field.
    let name = cue.label.voice().unwrap_or_default().replace(',', ";");
    let [start, end] = [cue.shown.start, cue.shown.end].map(time);
    let direction = if cue.text.contains(is_right_to_left) { format!("{{{BIDIRECTIONAL}}}") } else { String::new() };
    format!(
        "Dialogue: 0,{start},{end},Default,{name},0,0,0,,{direction}{}{text}\n",
        escape::ass(&cue.shown_label.prefix())
    )
}

/// For some of SRT's markup.
fn block(markup: &str) -> String {
    match markup.to_ascii_lowercase().trim_matches(['<', '/', '>']) {
        name @ ("i" | "b" | "u" | "s") => format!("{{\\{name}{}}}", u8::from(!markup.starts_with("</"))),
        _ if markup.starts_with('{') => markup.into(),
        _ => String::new(),
    }
}

/// Each word lasts until the next, and the lengths add up to the cue's.
fn karaoke(cue: &Cue) -> String {
    let starts = cue.words.iter().map(|word| word.spoken.start.min(cue.shown.end));
    let edges = Vec::from_iter(starts.chain([cue.shown.end]).map(centis));
    let wait = Some(edges[0] - centis(cue.shown.start)).filter(|&wait| wait > 0).map(|wait| format!("{{\\k{wait}}}"));
    let words = cue.words.iter().zip(edges.windows(2)).map(|(word, edges)| {
        format!("{}{{\\k{}}}{}", escape::ass(word.before), edges[1] - edges[0], escape::ass(&word.text))
    });
    wait.into_iter().chain(words).collect()
}

fn time(time: Millis) -> String {
    let (time, seconds) = (centis(time), centis(time) / 100);
    format!("{}:{:02}:{:02}.{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60, time % 100)
}
