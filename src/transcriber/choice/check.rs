//! One piece of speech on its way through the language detector.

use std::task::Poll;

use crossbeam::channel::Select;

use super::evidence::Evidence;
use crate::engine::{Caller, Ticket};
use crate::error::OfKind;
use crate::transcriber::in_flight::PATIENCE;
use crate::transcriber::pipeline::Pipeline;
use crate::{Error, ErrorKind};

pub(super) enum Check {
    /// With each channel's samples to check it by.
    None(Vec<Vec<f32>>),
    /// With the number of those.
    Running(Vec<(usize, Ticket)>),
    Done(Option<Evidence>),
}

impl Check {
    pub fn is_begun(&self) -> bool {
        !matches!(self, Self::None(_))
    }

    pub fn start(&mut self, pipeline: &Pipeline) {
        if let (Self::None(channels), Some(detector)) = (&*self, pipeline.detector()) {
            let requests = Vec::from_iter(channels.iter().map(|samples| detector.language_request(samples)));
            let tickets = pipeline.first.engine.scheduler.submit(detector.id(), Caller::new(), requests);
            *self = Self::Running(channels.iter().map(Vec::len).zip(tickets).collect());
        }
    }

    pub fn poll(&mut self, pipeline: &Pipeline) -> Poll<Result<Option<&Evidence>, Error>> {
        if self.awaited().is_some() {
            return Poll::Pending;
        }
        if let (Self::Running(tickets), Some(detector)) = (&*self, pipeline.detector()) {
            let heard = tickets.iter().map(|(samples, ticket)| {
                let response = ticket.response.recv().of_kind(ErrorKind::Backend).flatten()?;
                Ok((*samples, detector.languages(response)))
            });
            *self = Self::Done(Evidence::of(heard.collect::<Result<_, Error>>()?));
        }
        Poll::Ready(Ok(if let Self::Done(evidence) = self { evidence.as_ref() } else { None }))
    }

    /// Waits a short while for the detector. False if that has nothing left to do.
    pub fn wait(&self) -> bool {
        self.awaited().map(|mut select| select.ready_timeout(PATIENCE)).is_some()
    }

    fn awaited(&self) -> Option<Select<'_>> {
        let Self::Running(tickets) = self else { return None };
        tickets.iter().find_map(|(_, ticket)| {
            let mut select = Select::new();
            select.recv(&ticket.response);
            select.try_ready().is_err().then_some(select)
        })
    }
}
