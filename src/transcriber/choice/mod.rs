//! Chooses the model for some speech, when the caller names none.
//!
//! The `table` says which models can do what was asked, and the `shelf` loads each when it is first wanted. A `router`
//! gathers one input's speech into pieces, a `check` of a piece gives `evidence` of its language, and the `decision` follows.

mod check;
mod decision;
mod evidence;
mod router;
mod shelf;
pub(super) mod table;

pub(super) use router::{Routed, Router};
pub(super) use shelf::Shelf;
