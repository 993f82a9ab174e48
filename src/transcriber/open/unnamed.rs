//! What is loaded when the caller names no model: the likeliest one of the table, and the means to choose another.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::fetcher::{Fetcher, Located, first_line, model_error, with_repair_advice};
use crate::error::{mention, message};
use crate::hub::{self, FetchError};
use crate::model::{LanguageDetector, Model};
use crate::pool::Pool;
use crate::transcriber::choice::Shelf;
use crate::transcriber::choice::table::{Candidates, DETECTOR, ROWS};
use crate::transcriber::loaded::{LoadedModel, Observer};
use crate::{Config, Error, ErrorKind, Event, Message, Options, Quantization};

pub(super) struct FirstChoice {
    row: usize,
    needs_detector: bool,
    failed: Vec<(usize, Error)>,
}

/// The first model that can do what the options ask, and is cached or downloads.
pub(super) fn first_choice(
    fetcher: &Fetcher,
    options: &Options,
    observer: &Observer,
) -> Result<(Located, FirstChoice), Error> {
    let Candidates { mut rows, needs_detector, reason } = Candidates::of(options)?;
    if needs_detector {
        // Until the language is known, only the very first is worth a download.
        rows[1..].sort_by_key(|&row| !ROWS[row].is_cached());
    }
    let (mut failed, mut is_hub_there) = (Vec::<(usize, Error)>::new(), true);
    for row in rows.iter().copied() {
        if !(ROWS[row].is_cached() || ROWS[row].may_download && is_hub_there) {
            continue;
        }
        match fetcher.fetch(ROWS[row].entry) {
            Ok(model) => {
                let name = ROWS[row].entry.name();
                match (failed.first(), reason) {
                    (Some((first, cause)), _) => {
                        let line =
                            format!("using {name} in place of {}: {}", ROWS[*first].entry.name(), first_line(cause));
                        observer(Event::Warning(line.into()));
                    }
                    (None, Some(reason)) => observer(Event::Note(format!("using {name} {reason}").into())),
                    (None, None) => {}
                }
                return Ok((model, FirstChoice { row, needs_detector, failed }));
            }
            Err(cause) => {
                is_hub_there = cause.downcast_ref().is_some_and(FetchError::is_about_one_model);
                failed.push((row, model_error(cause)));
            }
        }
    }
    // Whoever must download by hand is best served by the first.
    let ((first, cause), wanted) = (&failed[0], reason.map_or(String::new(), |reason| format!(" {reason}")));
    let advice =
        format!("there is no model{wanted}, and `sensevox models pull {}` fetches one", ROWS[*first].entry.name());
    Err(Error::new(ErrorKind::Model, format!("{advice}: {cause}")))
}

impl FirstChoice {
    pub fn into_shelf(self, fetcher: Fetcher, config: &Config, (observer, pool): (Observer, Arc<Pool>)) -> Shelf {
        let detector = match self.needs_detector {
            true => open_detector(&fetcher).map_err(|cause| Message::from(first_line(&format!("{cause:#}")))),
            false => Err(message!["the model was opened with ", mention("languages"), " or for one task"]),
        };
        let config = config.clone();
        let load = move |row: usize| {
            let entry = ROWS[row].entry;
            let fetch = || {
                ensure!(ROWS[row].may_download || ROWS[row].is_cached(), "{} is not in the cache", entry.name());
                fetcher.fetch(entry)
            };
            let path = fetcher.file_to_load(&fetch().map_err(model_error)?);
            LoadedModel::start(&path, &config, (observer.clone(), pool.clone()), |_| Ok(Vec::new()))
                .map_err(|error| with_repair_advice(error, std::slice::from_ref(entry)))
        };
        Shelf::new(self.row, detector, self.failed, Arc::new(load))
    }
}

fn open_detector(fetcher: &Fetcher) -> Result<Arc<dyn LanguageDetector>> {
    let fetcher = Fetcher { quantization: Quantization::Auto, ..fetcher.clone() };
    let located = fetcher.fetch(hub::find(DETECTOR).expect("the name is in the catalogue"))?;
    let model = Model::open(&fetcher.file_to_load(&located), fetcher.quantization)?;
    model.recognizer.language_detector().with_context(|| format!("{DETECTOR} tells no languages apart"))
}
