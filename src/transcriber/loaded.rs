//! A recogniser on an engine of its own.

use std::path::Path;
use std::sync::Arc;

use crate::engine::{Engine, Reporter, StartingEngine};
use crate::error::OfKind;
use crate::model::{Model, Network};
use crate::pool::Pool;
use crate::{Config, Error, ErrorKind, Event};

pub(super) type Observer = Arc<dyn Fn(Event) + Send + Sync>;

pub(crate) struct LoadedModel {
    pub engine: Engine,
    pub model: Model,
}

impl LoadedModel {
    /// Returns once the files are read. Meanwhile and afterwards, another thread gets the devices ready.
    ///
    /// `others` reads any further networks that are to share them.
    pub(super) fn start(
        path: &Path,
        config: &Config,
        (observer, pool): (Observer, Arc<Pool>),
        others: impl FnOnce(&StartingEngine) -> anyhow::Result<Vec<Arc<dyn Network>>>,
    ) -> Result<Self, Error> {
        let reporter = Reporter::new(Model::family_of(path), Box::new(move |event| observer(event)));
        let starting = StartingEngine::new(config, reporter, pool)?;
        let mut networks = others(&starting).of_kind(ErrorKind::Model)?;
        let model = Model::open(path, config.quantize).of_kind(ErrorKind::Model)?;
        networks.insert(0, model.recognizer.clone());
        Ok(Self { engine: starting.load(networks, path.display().to_string(), model.tensor_count)?, model })
    }
}
