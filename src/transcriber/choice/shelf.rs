//! The table's other models. Each is fetched and loaded once, on a thread of its own, so that a caller can still cancel.

use std::sync::{Arc, Mutex, OnceLock};
use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

use super::table::{self, ROWS};
use crate::error::{OfKind, guarded};
use crate::model::LanguageDetector;
use crate::transcriber::loaded::LoadedModel;
use crate::{Capabilities, Error, ErrorKind, Message};

/// So that a batch does not ask the hub for each input, and a server does ask again.
const RETRY_AFTER: Duration = Duration::from_secs(600);

/// Takes a row of the table.
type Load = dyn Fn(usize) -> Result<LoadedModel, Error> + Send + Sync;

pub(crate) struct Shelf {
    /// The row of the model that the pipeline started with.
    pub first: usize,
    /// On that model's engine, or else why there is none.
    pub detector: Result<Arc<dyn LanguageDetector>, Message>,
    pub capabilities: Capabilities,
    load: Arc<Load>,
    slots: Vec<Arc<Slot>>,
}

#[derive(Default)]
struct Slot {
    model: OnceLock<LoadedModel>,
    attempt: Mutex<Attempt>,
}

#[derive(Default)]
enum Attempt {
    #[default]
    None,
    Begun,
    Failed(Instant, Error),
}

impl Shelf {
    /// `failed` are the rows that could not be had just now.
    pub fn new(
        first: usize,
        detector: Result<Arc<dyn LanguageDetector>, Message>,
        failed: Vec<(usize, Error)>,
        load: Arc<Load>,
    ) -> Self {
        let slots = Vec::from_iter(ROWS.iter().map(|_| Arc::<Slot>::default()));
        for (row, error) in failed {
            *slots[row].attempt.lock().unwrap() = Attempt::Failed(Instant::now(), error);
        }
        Self { first, detector, capabilities: table::capabilities(), load, slots }
    }

    /// Whether a row needs no download.
    pub fn has(&self, row: usize) -> bool {
        row == self.first || self.slots[row].model.get().is_some() || ROWS[row].is_cached()
    }

    /// Starts to load a row other than the first, if that has not been done. Never waits.
    pub fn poll(&self, row: usize) -> Poll<Result<&LoadedModel, Error>> {
        if let Some(model) = self.slots[row].model.get() {
            return Poll::Ready(Ok(model));
        }
        let attempt = &mut *self.slots[row].attempt.lock().unwrap();
        match attempt {
            Attempt::Begun => return Poll::Pending,
            Attempt::Failed(when, error) if when.elapsed() < RETRY_AFTER => return Poll::Ready(Err(error.clone())),
            _ => {}
        }
        let (slot, load) = (self.slots[row].clone(), self.load.clone());
        let work = move || match guarded(|| Ok(load(row))).of_kind(ErrorKind::Model).flatten() {
            Ok(model) => _ = slot.model.set(model),
            Err(error) => *slot.attempt.lock().unwrap() = Attempt::Failed(Instant::now(), error),
        };
        thread::Builder::new().name("shelf".into()).spawn(work).of_kind(ErrorKind::Backend)?;
        *attempt = Attempt::Begun;
        Poll::Pending
    }
}
