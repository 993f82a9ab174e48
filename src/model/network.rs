//! A model as the engine sees it: something that answers batches of requests by running graphs.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;

use crate::graph::{Job, Runner, Weights};

pub(crate) trait Network: Any + Send + Sync {
    fn weights(&self) -> &Arc<Weights>;

    fn id(&self) -> NetworkId {
        NetworkId(std::ptr::from_ref(self).addr())
    }

    /// Takes some requests and answers them all. A decoder may go on taking more as its sequences finish.
    ///
    /// After an error the engine runs the unanswered requests again, from the start and perhaps elsewhere.
    fn run(&self, runner: &dyn Runner, requests: &mut dyn Requests) -> Result<()>;
}

/// Tells a network from every other one that is loaded. It is the network's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NetworkId(usize);

/// Runs one network on its callers' own threads.
pub(crate) trait HostRunner: Send + Sync {
    /// As one batch. `None` if a result is not finite.
    fn run(&self, requests: &[Arc<Request>]) -> Result<Option<Vec<Response>>>;

    /// Whether a batch of this many rows would go to a GPU.
    fn uses_gpu(&self, rows: usize) -> bool;
}

/// The requests that wait for a network.
pub(crate) trait Requests {
    /// Up to `max`, and no more than one graph should hold. Never waits.
    fn take(&mut self, max: usize) -> Vec<Arc<Request>>;

    /// `None` says that the result was not finite.
    fn answer(&mut self, request: &Arc<Request>, response: Option<Response>);

    /// Says what share of the work is done, for a request that stays open long.
    fn report(&mut self, _request: &Arc<Request>, _share: f32) {}

    /// False once its caller has gone. It then needs no answer.
    fn is_wanted(&mut self, _request: &Arc<Request>) -> bool {
        true
    }
}

/// Work for a network, in a form that only its family knows.
pub(crate) struct Request {
    pub size: Size,
    content: Box<dyn Any + Send + Sync>,
}

/// A request's share of a graph. Both figures add up over a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Size {
    /// Rows of the encoder.
    pub rows: usize,
    /// Bytes of the largest value.
    pub value_bytes: usize,
}

impl Request {
    pub(super) fn new(size: Size, content: impl Any + Send + Sync) -> Arc<Self> {
        Arc::new(Self { size, content: Box::new(content) })
    }

    pub(super) fn content<T: Any>(&self) -> &T {
        self.content.downcast_ref().expect("a request goes to the network that made it")
    }
}

/// A network's answer, in a form that only its family knows.
pub(crate) struct Response(Box<dyn Any + Send>);

impl Response {
    pub(super) fn new(content: impl Any + Send) -> Self {
        Self(Box::new(content))
    }

    pub(super) fn into_content<T: Any>(self) -> T {
        *self.0.downcast().expect("a response goes back to the family that gave it")
    }

    /// One segment's part of each graph output, from [`answer_with_outputs`].
    pub(crate) fn into_outputs(self) -> Vec<Output> {
        self.into_content()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Output {
    pub values: Vec<f32>,
    pub columns: usize,
}

/// For a network of one graph, with a segment for each request: answers each with its rows of the graph's outputs.
pub(super) fn answer_with_outputs(
    job: &Job,
    batch: &[Arc<Request>],
    runner: &dyn Runner,
    requests: &mut dyn Requests,
) -> Result<()> {
    let (graph, results) = (job.graph, runner.run(job)?);
    for (index, request) in batch.iter().enumerate() {
        let outputs = job.results.iter().zip(&results).map(|(&value, values)| {
            let (rows, columns) = (&graph.segments(value)[index], graph.columns(value));
            Output { values: values[rows.start * columns..rows.end * columns].to_vec(), columns }
        });
        let outputs: Vec<_> = outputs.collect();
        // A head gives −∞ where it has no candidate left.
        let is_finite = outputs.iter().all(|output| output.values.iter().all(|&value| value < f32::INFINITY));
        requests.answer(request, is_finite.then(|| Response::new(outputs)));
    }
    Ok(())
}

/// Runs these requests on this thread, without a queue. A result that is not finite is `None`.
pub(crate) fn run_directly(
    network: &dyn Network,
    runner: &dyn Runner,
    requests: &[Arc<Request>],
) -> Result<Vec<Option<Response>>> {
    struct List<'a> {
        all: &'a [Arc<Request>],
        waiting: VecDeque<Arc<Request>>,
        responses: Vec<Option<Response>>,
    }
    impl Requests for List<'_> {
        fn take(&mut self, max: usize) -> Vec<Arc<Request>> {
            self.waiting.drain(..max.min(self.waiting.len())).collect()
        }

        fn answer(&mut self, request: &Arc<Request>, response: Option<Response>) {
            let place = self.all.iter().position(|other| Arc::ptr_eq(other, request));
            self.responses[place.expect("it was taken from here")] = response;
        }
    }
    let responses = requests.iter().map(|_| None).collect();
    let mut list = List { all: requests, waiting: requests.iter().cloned().collect(), responses };
    while !list.waiting.is_empty() {
        network.run(runner, &mut list)?;
    }
    Ok(list.responses)
}
