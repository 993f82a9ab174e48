//! A session of live audio, whose steps run as jobs.

use std::sync::{Arc, Mutex};
use std::{mem, process};

use pyo3::prelude::*;
use sensevox::{Error, Live, Segment, Update};

use crate::errors::{BackendError, as_keyword, exception};
use crate::job::{Job, Link, Value};
use crate::model::check_process;
use crate::output::segment_json;
use crate::source::floats;

#[pyclass(frozen, module = "sensevox._native")]
pub struct Session {
    live: Arc<Mutex<Live>>,
    /// Kept outside the jobs, so that one which is interrupted or fails loses no text.
    found: Arc<Mutex<Vec<Segment>>>,
    sample_rate: u32,
    owner: u32,
}

impl Session {
    pub fn new(live: Live, sample_rate: u32) -> Self {
        Self { live: Arc::new(live.into()), found: Arc::default(), sample_rate, owner: process::id() }
    }

    /// The job gives the JSON of the segment that `work` returns, in a list of one or none.
    fn step(
        &self,
        work: impl FnOnce(&mut Live, &Link, &mut dyn FnMut(Update)) -> Result<Option<Segment>, Error> + Send + 'static,
    ) -> PyResult<Job> {
        check_process(self.owner)?;
        let (live, found) = (self.live.clone(), self.found.clone());
        Job::start(move |link| {
            let mut live = live.lock().map_err(|_| BackendError::new_err("the session has failed; open another"))?;
            let open = work(&mut live, link, &mut |update| match update {
                Update::Segment(segment) if !segment.text.is_empty() => found.lock().unwrap().push(segment),
                Update::Warning(warning) => link.send("warning", warning.message.worded(as_keyword)),
                _ => {}
            });
            Ok(Value::Texts(open.map_err(exception)?.iter().map(segment_json).collect::<Result<_, _>>()?))
        })
    }
}

#[pymethods]
impl Session {
    fn push(&self, f32le: &[u8]) -> PyResult<Job> {
        let (samples, second) = (floats(f32le), self.sample_rate as usize);
        self.step(move |live, link, on_update| {
            let mut pieces = samples.chunks(second).take_while(|_| !link.is_cancelled());
            pieces.try_for_each(|piece| live.push(piece, &mut *on_update)).map(|()| None)
        })
    }

    fn commit(&self) -> PyResult<Job> {
        self.step(|live, _, on_update| live.commit(on_update).map(|()| None))
    }

    fn partial(&self) -> PyResult<Job> {
        self.step(|live, _, _| live.partial())
    }

    /// The JSON of each segment that has ended since the last call.
    fn take_found(&self) -> PyResult<Vec<String>> {
        let found = mem::take(&mut *self.found.lock().unwrap());
        Ok(found.iter().map(segment_json).collect::<Result<_, _>>()?)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // As for an engine.
        if self.owner != process::id() {
            mem::forget(self.live.clone());
        }
    }
}
