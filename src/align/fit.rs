//! Fits the old times of cues to the speech: by one rate, and a shift for each piece between two cuts.
//!
//! Each cue scores each shift by the logarithm of its likelihood there, over its mean at all shifts. So the scores of
//! another recording's cues rarely add up to much, and their sum says whether a fit is real. A Viterbi search then takes
//! the cues in order. It may change the shift at a price, and skips those cues that would overlap the next piece.

use std::ops::Range;

use super::activity::{Activity, CELL, Shape, Tracks};
use crate::pool::Pool;

const FILM: f64 = 24_000.0 / 1001.0;
const NTSC: f64 = 30_000.0 / 1001.0;
/// Frame rates that subtitles are converted between, either way, and how often.
const CONVERSIONS: [(f64, f64, f32); 5] =
    [(25.0, FILM, 0.1), (25.0, 24.0, 0.02), (24.0, FILM, 0.04), (NTSC, 25.0, 0.01), (NTSC, FILM, 0.01)];
/// In seconds: how far beyond matching the first speech or the last a shift is looked for.
const REACH: f64 = 600.0;
/// How exactly one shift is told from the next.
const RESOLUTION: f64 = 0.3;
/// How long before its speech grows loud a cue comes: a frame or two.
const USUAL_LEAD: f64 = 0.05;
/// A cue that is skipped loses a little more than one that fits badly.
const SKIP_COST: f32 = 1.5;

pub(super) struct TimedCue {
    /// In seconds, by the old times.
    pub shown: Range<f64>,
    pub has_end: bool,
    pub has_speech: bool,
    /// Where its first words were heard.
    pub heard: Option<f64>,
}

pub(super) struct Fit {
    /// Two frame rates. The old times are multiplied by the second, and divided by the first.
    pub rates: (f64, f64),
    pub pieces: Vec<Piece>,
    /// In nats, beyond the price of all its choices.
    pub evidence: f32,
}

pub(super) struct Piece {
    pub cues: Range<usize>,
    /// In seconds, added after the rate.
    pub shift: f64,
}

/// The best way to place the cues so far, of those with one shift for the last of them or one time for its end.
#[derive(Clone, Copy)]
struct Path {
    score: f32,
    /// The first cue of its last piece.
    first: usize,
    /// In the list of closed pieces: that before its last, or for a path that has ended, its last.
    link: Option<usize>,
}

struct Closed {
    cues: Range<usize>,
    shift: isize,
    before: Option<usize>,
}

impl Fit {
    pub fn rate(&self) -> f64 {
        self.rates.1 / self.rates.0
    }
}

/// The cues are in order of their start. `None` without speech or cues.
pub(super) fn best(cues: &[TimedCue], activity: &Activity, audio: &Range<f64>, pool: &Pool) -> Option<Fit> {
    let speech = activity.runs.first()?.start..activity.runs.last()?.end;
    let tracks = activity.tracks(audio);
    let both_ways =
        CONVERSIONS.into_iter().flat_map(|(one, other, prior)| [((one, other), prior), ((other, one), prior)]);
    let fits = pool.map([((1.0, 1.0), 0.64)].into_iter().chain(both_ways), |(rates, prior)| {
        let mut fit = Fit { rates, pieces: Vec::new(), evidence: 0.0 };
        let ends =
            [speech.start - cues.first()?.shown.start * fit.rate(), speech.end - cues.last()?.shown.end * fit.rate()];
        let [lowest, highest] =
            [ends[0].min(ends[1]) - REACH, ends[0].max(ends[1]) + REACH].map(|shift| (shift / CELL) as isize);
        // Stray times must not make the search endless.
        let highest = highest.min(lowest + (tracks.cells() as isize).max(1 << 17) + (2.0 * REACH / CELL) as isize);
        (fit.pieces, fit.evidence) = search(cues, fit.rate(), lowest..highest, &tracks, audio.start);
        Some(Fit { evidence: fit.evidence + f32::ln(prior), ..fit })
    });
    let mut fit = fits.into_iter().flatten().max_by(|one, other| one.evidence.total_cmp(&other.evidence))?;
    let rate = fit.rate();
    fit.pieces.iter_mut().for_each(|piece| refine(piece, cues, rate, activity));
    Some(fit)
}

/// `shifts` are in cells.
fn search(cues: &[TimedCue], rate: f64, shifts: Range<isize>, tracks: &Tracks, origin: f64) -> (Vec<Piece>, f32) {
    let cell_of = |seconds: f64| ((seconds * rate - origin) / CELL).round() as isize;
    let places = (shifts.len().min(tracks.cells()) as f64 * CELL / RESOLUTION).max(1.0);
    let cut_cost = (cues.len() as f64 * places).ln() as f32;
    let opening = |shift: isize| {
        let size = (shift as f64 * CELL).abs();
        // Many files are right already, and of the others, most are not far off.
        let cost = if size < RESOLUTION && rate == 1.0 { 2.0 } else { (12.0 * (size + 5.0) / RESOLUTION).ln() };
        Path { score: -cost as f32, first: 0, link: None }
    };
    let (mut paths, mut closed) = (Vec::from_iter(shifts.clone().map(opening)), Vec::<Closed>::new());
    // By the new time from which the next piece may start, counted from the latest cue's start at the lowest shift.
    let mut ended = vec![Path { score: f32::MIN, first: 0, link: None }; shifts.len()];
    let mut scores = vec![0.0; shifts.len()];
    for (index, cue) in cues.iter().enumerate() {
        let start = cell_of(cue.shown.start);
        scores.fill(0.0);
        if cue.has_speech {
            let heard = cue.heard.map(|heard| (heard - origin) / CELL);
            score(&shape(cues, index, rate), heard, start + shifts.start, tracks, &mut scores);
        }
        for ((path, earlier), score) in paths.iter_mut().zip(&ended).zip(&scores) {
            if earlier.score - cut_cost > path.score {
                *path = Path { score: earlier.score - cut_cost, first: index, link: earlier.link };
            }
            path.score += score + SKIP_COST;
        }

        let Some(next) = cues.get(index + 1) else { break };
        let advance = ((cell_of(next.shown.start) - start) as usize).min(ended.len());
        let gap = (cell_of(next.shown.start) - cell_of(cue.shown.end)).max(0) as usize;
        let latest = ended[ended.len() - 1];
        ended.drain(..advance);
        ended.resize(shifts.len(), latest);
        // The best of the paths whose cue ends in time, which becomes a closed piece only once it is of use.
        let (mut best, mut link, mut considered) = (0, None, 0);
        for (at, earlier) in ended.iter_mut().enumerate() {
            while considered < paths.len().min(at + gap + 1) {
                if paths[considered].score > paths[best].score {
                    (best, link) = (considered, None);
                }
                considered += 1;
            }
            let Path { score, first, link: before } = paths[best];
            if score > earlier.score {
                let link = *link.get_or_insert_with(|| {
                    closed.push(Closed { cues: first..index + 1, shift: shifts.start + best as isize, before });
                    closed.len() - 1
                });
                *earlier = Path { score, first, link: Some(link) };
            }
        }
    }

    let (shift, path) =
        shifts.zip(paths).max_by(|one, other| one.1.score.total_cmp(&other.1.score)).expect("there is a reach");
    let last = Closed { cues: path.first..cues.len(), shift, before: path.link };
    let chain = std::iter::successors(Some(&last), |piece| piece.before.map(|before| &closed[before]));
    let mut pieces = Vec::from_iter(chain.map(|own| Piece { cues: own.cues.clone(), shift: own.shift as f64 * CELL }));
    pieces.reverse();
    let placed: usize = pieces.iter().map(|piece| piece.cues.len()).sum();
    (pieces, path.score - SKIP_COST * placed as f32)
}

fn shape(cues: &[TimedCue], index: usize, rate: f64) -> Shape {
    let TimedCue { shown, has_end, .. } = &cues[index];
    let before = cues[..index].iter().rev().take(8).find(|cue| cue.has_speech);
    let after =
        cues[index + 1..].iter().take(8).find(|cue| cue.has_speech).map_or(f64::INFINITY, |next| next.shown.start);
    // A line without an end may be followed by a long pause.
    let seconds = (shown.end - shown.start).min(if *has_end { f64::INFINITY } else { 2.0 });
    Shape {
        length: ((seconds * rate / CELL).round() as usize).max(1),
        gap_before: before.map_or(f64::INFINITY, |before| shown.start - before.shown.end),
        gap_after: if *has_end { after - shown.end } else { 0.0 },
    }
}

/// Scores the cells from `first` on. Those outside the audio say nothing either way.
fn score(cue: &Shape, heard_cell: Option<f64>, first: isize, tracks: &Tracks, scores: &mut [f32]) {
    let [from, to] = [-first, tracks.cells() as isize - first].map(|at| at.clamp(0, scores.len() as isize) as usize);
    let (first, scores) = ((first + from as isize) as usize, &mut scores[from..to]);
    scores.iter_mut().zip(first..).for_each(|(score, cell)| *score = tracks.likelihood(cue, cell));
    let scale = scores.len() as f32 / scores.iter().sum::<f32>();
    scores.iter_mut().for_each(|score| *score = (*score * scale).ln());
    if let Some(heard) = heard_cell {
        let width = RESOLUTION / CELL;
        let near = scores.iter_mut().zip(first..).filter(|(_, cell)| (*cell as f64 - heard).abs() < 10.0 * width);
        for (score, cell) in near {
            *score +=
                (tracks.cells() as f64 / (2.0 * width) * (-(cell as f64 - heard).abs() / width).exp()).ln_1p() as f32;
        }
    }
}

/// Takes the shift to within a frame, by the cues that start with their speech. A file that is right stays as it is.
fn refine(piece: &mut Piece, cues: &[TimedCue], rate: f64, activity: &Activity) {
    let starts =
        cues[piece.cues.clone()].iter().filter(|cue| cue.has_speech).map(|cue| cue.shown.start * rate + piece.shift);
    let errors = starts.filter_map(|start| Some(activity.onset_near(start)? - start));
    piece.shift += median(errors.filter(|error| error.abs() < RESOLUTION)).map_or(0.0, |error| error - USUAL_LEAD);
    if rate == 1.0 && piece.shift.abs() < RESOLUTION {
        piece.shift = 0.0;
    }
}

pub(super) fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}
