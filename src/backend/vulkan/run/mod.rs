//! Runs jobs on a device that holds a model.

pub(super) mod backend;
pub(super) mod budget;
pub(super) mod context;
mod plans;
mod stream;
