//! Drives the real executable, as users and their scripts do.

mod batches;
mod cases;
mod check;
mod commands;
#[cfg(all(unix, feature = "serve"))]
mod docs;
mod harness;
mod logs;
mod mishaps;
mod models;
mod options;
#[cfg(unix)]
mod scripts;
#[cfg(feature = "serve")]
mod serve;
mod slow;
mod vulkan;
mod wav;
mod worker;
