//! Decides on the model for one piece of speech, and words the reason.

use std::task::{Poll, ready};

use super::evidence::Evidence;
use super::table::ROWS;
use crate::error::{mention, message};
use crate::transcriber::pipeline::{Pipeline, ResolvedOptions, Route};
use crate::transcriber::update::Update;
use crate::{Error, ErrorKind, Warning, WarningCode};

/// Where an input stands.
#[derive(Clone, Copy, Default)]
pub(super) struct Standing {
    /// The row of the table that speech went to last.
    pub current: Option<usize>,
    /// Whether that was chosen on enough speech to stay while it will do.
    pub is_settled: bool,
    /// Whether speech goes on to that model while a better one downloads.
    pub is_impatient: bool,
}

/// The first model that suits the evidence and can be had. `start` is the speech's, in seconds.
pub(super) fn choose<'a>(
    pipeline: &'a Pipeline,
    options: &'a ResolvedOptions,
    Standing { current, is_settled, is_impatient }: Standing,
    evidence: Option<&Evidence>,
    start: f64,
) -> Poll<Result<(Route<'a>, Vec<Update>), Error>> {
    let route = |row, news| options.route(pipeline, row).map_ok(|route| (route, Vec::from_iter(news)));
    let (Some(shelf), Some(candidates)) = (&pipeline.shelf, &options.candidates) else { return route(0, None) };
    // Where the language is open and nothing is known of it, no other model is worth a download.
    let at_hand =
        current.or(Some(shelf.first).filter(|first| candidates.needs_detector && candidates.rows.contains(first)));
    if let Some(row) = at_hand.filter(|&row| evidence.is_none_or(|evidence| is_settled && evidence.keeps(row))) {
        return route(row, None);
    }
    let doubt = |row: usize, problem| {
        let text =
            message!["the speech may be in a language that ", ROWS[row].entry.name(), " does not know, and ", problem];
        route(row, Some(Update::Warning(Warning::new(WarningCode::Language, text).at(start))))
    };

    let mut rows = candidates.rows.clone();
    if let Some(evidence) = evidence {
        rows.retain(|&row| evidence.suits(row) && (!evidence.is_brief() || at_hand.is_none() || shelf.has(row)));
        rows.sort_by_key(|&row| row != shelf.first && !evidence.favours(row));
    }
    let mut failure = None;
    for row in rows {
        let (name, attempt) = (ROWS[row].entry.name(), route(row, None));
        if let Some(meanwhile) = at_hand.filter(|_| is_impatient && attempt.is_pending() && !shelf.has(row)) {
            return doubt(meanwhile, message![name, " has yet to be downloaded"]);
        }
        let Err(error) = ready!(attempt) else {
            let heard = evidence.map(|evidence| format!("for speech that seems to be {}", evidence.language()));
            let reason = heard.or(candidates.reason.clone().filter(|_| row != shelf.first));
            let note = reason.filter(|_| current != Some(row)).and_then(|reason| match current {
                Some(_) => Some(format!("from {start:.1} s on, using {name} {reason}")),
                None if row != shelf.first => Some(format!("using {name} {reason}")),
                None => {
                    pipeline.first.engine.reporter.stage_with("model chosen", format_args!("using {name} {reason}"));
                    None
                }
            });
            return route(row, note.map(|note| Update::Note(note.into())));
        };
        failure = failure.or(ROWS[row].may_download.then_some((name, error)));
    }

    let wanted = evidence.map(|evidence| format!("for {}", evidence.language())).or(candidates.reason.clone());
    let problem = match failure {
        Some((name, error)) => message![format!(
            "there is no model {}: {}; `sensevox models pull {name}` fetches one",
            wanted.as_deref().unwrap_or("for this speech"),
            error.message().lines().next().unwrap_or_default()
        )],
        None => message!["it is too short to download another for; if it is, give ", mention("languages")],
    };
    match at_hand.filter(|_| evidence.is_some_and(|evidence| !evidence.is_sure())) {
        Some(row) => doubt(row, problem),
        None => Poll::Ready(Err(Error::new(ErrorKind::Model, problem))),
    }
}
