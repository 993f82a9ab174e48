//! Where a run's results go, under which names and in which formats.

pub mod live_output;
pub mod naming;
pub mod presentation;
pub mod renderer;
