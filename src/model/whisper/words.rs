//! Joins a pass's tokens into words, and places those in its window.

use std::ops::Range;

use super::align::{Span, align};
use super::network::ROW_FRAMES;
use super::pass::Hypothesis;
use super::search::Written;
use super::tokenizer::{Tokenizer, take_text};
use crate::audio::features::CLICK_FRAMES;
use crate::decode::timing::longest_piece_frames;
use crate::decode::words::{group, letters};
use crate::decode::{Token, mean_probability};
use crate::model::window::Window;
use crate::text::script::Script;

/// Longer than the closure of a consonant.
const PAUSE_FRAMES: usize = 12;

pub(super) struct PlacedWord {
    pub text: String,
    /// Its part of the line, with the space before it.
    pub written: String,
    /// The tokens that begin in that part.
    pub tokens: Vec<Token>,
    pub probability: f32,
    pub frames: Range<usize>,
    /// The frame that is most surely its own.
    pub anchor: usize,
}

/// `frames` are those of the window that the pass heard.
pub(super) fn place(
    hypothesis: &Hypothesis,
    tokenizer: &Tokenizer,
    window: &Window,
    frames: &Range<usize>,
) -> Vec<PlacedWord> {
    let (written, language) = (&hypothesis.text.tokens, hypothesis.language.as_ref());
    let mut pieces = spell(written, tokenizer);
    if language.is_some_and(|verdict| tokenizer.is_chinese(verdict.chosen)) {
        punctuate_clauses(&mut pieces);
    }
    let frame = |row: usize| (frames.start + row * ROW_FRAMES).min(frames.end);
    let spans = align(written, frames.len().div_ceil(ROW_FRAMES)).into_iter();
    let spans: Vec<_> =
        spans.map(|Span { rows, peak }| Span { rows: frame(rows.start)..frame(rows.end), peak: frame(peak) }).collect();

    let spellings = group(pieces.iter().map(|(token, text)| (token, &text[..])));
    // Each character with the token that it begins in. A token that only completes one has a place but no character.
    let mut line = pieces
        .iter()
        .flat_map(|(token, text)| {
            let mut characters = text.chars();
            [(Some(token), characters.next())].into_iter().chain(characters.map(|character| (None, Some(character))))
        })
        .peekable();
    let mut words: Vec<PlacedWord> = Vec::new();
    for spelling in spellings {
        let (mut part, mut tokens) = (String::new(), Vec::new());
        let mut unseen = spelling.text.chars().filter(|character| !character.is_whitespace()).count();
        while let Some((token, character)) = line.next_if(|(_, character)| unseen > 0 || character.is_none()) {
            tokens.extend(token.cloned());
            part.extend(character);
            unseen -= usize::from(character.is_some_and(|character| !character.is_whitespace()));
        }
        let [first, last] = [0, spelling.tokens.len() - 1].map(|at| spelling.tokens[at].rows.start);
        let [first, last] = untorn(&spans, first, last, letters(&spelling.text), window);
        let start = onset(&spans[first], letters(&pieces[first].1), spans[last].rows.end, window);
        let last_start = if last == first {
            start
        } else {
            onset(&spans[last], spelling.last_letters, spans[last].rows.end, window)
        };
        let end = fading(&spans[last], last_start.max(start), spelling.last_letters, window, frames.end);
        // Words are put in order by their anchors, and two may share a token.
        let anchor =
            spans[first].peak.max(start).max(words.last().map_or(0, |before| before.anchor)).min(frames.end - 1);
        let probability = mean_probability(&spelling.tokens);
        let mut word =
            PlacedWord { text: spelling.text, written: part, tokens, probability, frames: start..end, anchor };
        if let Some(before) = words.last_mut() {
            before.frames.end = before.frames.end.min(start).max(before.frames.start);
            share_last_sound(before, &mut word, window);
        }
        words.push(word);
    }
    words
}

/// A comma can take the rows of the word after it. If that pushes the word just past its stretch's last sound, the two
/// words divide that sound by their letters.
fn share_last_sound(before: &mut PlacedWord, word: &mut PlacedWord, window: &Window) {
    let rest = word.frames.start..window.stretches[window.stretch_at(word.anchor)].frames.end;
    // A recording that is cut off ends in a click, which is no word.
    if rest.start <= before.frames.end + longest_piece_frames(0) && window.sounding_frames(&rest) <= CLICK_FRAMES {
        let [own, next] = [&before.text, &word.text].map(|text| letters(text).max(1));
        let cut = before.frames.start + before.frames.len() * own / (own + next);
        word.frames = cut..std::mem::replace(&mut before.frames.end, cut);
    }
}

/// The text tokens, each with the characters that begin in it. A token's `rows` give its place in `written`.
fn spell(written: &[Written], tokenizer: &Tokenizer) -> Vec<(Token, String)> {
    let (mut pieces, mut pending, mut owner) = (Vec::<(Token, String)>::new(), Vec::new(), 0);
    for (at, &Written { id, log_probability, .. }) in
        written.iter().enumerate().filter(|(_, token)| token.id != tokenizer.end)
    {
        pieces.push((Token { id, rows: at..at + 1, log_probability }, String::new()));
        for &byte in tokenizer.bytes(id) {
            if pending.is_empty() {
                owner = at;
            }
            pending.push(byte);
            let text = take_text(&mut pending);
            let shown = text.chars().map(|character| if character.is_whitespace() { ' ' } else { character });
            pieces[owner].1.extend(shown.filter(|character| !character.is_control()));
        }
    }
    pieces
}

/// Whisper learnt Chinese from subtitles, which may have only a space between clauses.
fn punctuate_clauses(pieces: &mut [(Token, String)]) {
    let line: Vec<char> = pieces.iter().flat_map(|(_, text)| text.chars()).collect();
    let is_han =
        |at: Option<usize>| at.and_then(|at| line.get(at)).is_some_and(|&found| Script::of(found) == Script::Han);
    let mut marked = line.iter().enumerate().map(|(at, &character)| match character {
        ' ' if is_han(at.checked_sub(1)) && is_han(Some(at + 1)) => '，',
        _ => character,
    });
    pieces.iter_mut().for_each(|(_, text)| *text = marked.by_ref().take(text.chars().count()).collect());
}

/// A word's first and last token. If too much sound lies between them, speech was skipped there, and the word must not
/// hide that: it shrinks to the one that is nearer its neighbour.
fn untorn(spans: &[Span], first: usize, last: usize, letters: usize, window: &Window) -> [usize; 2] {
    let distance = |from: Option<usize>, to: usize| Some(spans.get(to)?.peak - spans[from?].peak);
    if window.sounding_frames(&(spans[first].peak..spans[last].peak)) <= 2 * longest_piece_frames(letters) {
        return [first, last];
    }
    let [before, after] = [distance(first.checked_sub(1), first), distance(Some(last), last + 1)];
    [if before.unwrap_or(usize::MAX) < after.unwrap_or(usize::MAX) { first } else { last }; 2]
}

/// A word starts with its span, unless that begins with a pause or with something that was not written.
fn onset(span: &Span, letters: usize, word_end: usize, window: &Window) -> usize {
    let earliest = span.rows.start.max(span.peak.saturating_sub(longest_piece_frames(letters)));
    let leads =
        |pause: &Range<usize>| pause.start == earliest || (pause.len() >= PAUSE_FRAMES && pause.start <= span.peak);
    let pauses = window.pauses(earliest..word_end, 1).filter(|pause| leads(pause) && pause.end < word_end);
    pauses.last().map_or(earliest, |pause| pause.end)
}

/// A word ends at the first pause after its last piece, and the next word may cut it shorter.
fn fading(span: &Span, start: usize, letters: usize, window: &Window, limit: usize) -> usize {
    let from = span.rows.start.max(start);
    let latest = (span.peak.max(from) + longest_piece_frames(letters)).min(limit);
    window.pauses(from..latest, PAUSE_FRAMES).find(|pause| pause.start > from).map_or(latest, |pause| pause.start)
}
