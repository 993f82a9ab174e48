//! The outcome of one test.

use std::fmt::Display;

use serde::Serialize;

use crate::Message;
use crate::backend::verify::Divergence;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Ok,
    Info,
    Fault,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Finding {
    pub(super) status: Status,
    pub(super) test: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) target: Option<String>,
    pub(super) detail: Message,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub divergence: Option<Divergence>,
}

impl Finding {
    fn new(status: Status, test: &'static str, detail: impl Into<Message>) -> Self {
        Self { status, test, target: None, detail: detail.into(), divergence: None }
    }

    pub(super) fn pass(test: &'static str, detail: impl Into<Message>) -> Self {
        Self::new(Status::Ok, test, detail)
    }

    /// Something for a person to judge.
    pub(super) fn info(test: &'static str, detail: impl Into<Message>) -> Self {
        Self::new(Status::Info, test, detail)
    }

    pub(super) fn fault(test: &'static str, detail: impl Into<Message>) -> Self {
        Self::new(Status::Fault, test, detail)
    }

    pub(super) fn divergence(test: &'static str, divergence: Divergence) -> Self {
        let finding = Self::fault(test, divergence.to_string());
        Self { divergence: Some(divergence), ..finding }
    }

    pub(super) fn on(self, target: &impl Display) -> Self {
        Self { target: Some(target.to_string()), ..self }
    }

    pub(crate) fn is_fault(&self) -> bool {
        self.status == Status::Fault
    }
}
