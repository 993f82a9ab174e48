//! Drives the real executable, as users and their scripts do.

mod align;
mod batches;
mod cases;
mod check;
mod choice;
mod commands;
mod config_file;
mod data_sets;
mod deliverables;
#[cfg(all(unix, feature = "serve"))]
mod docs;
mod eval;
mod harness;
mod hub;
#[cfg(unix)]
mod interruption;
mod live_text;
mod logs;
#[cfg(target_os = "linux")]
mod microphone;
mod mishaps;
mod misread;
mod models;
mod options;
mod parakeet;
mod real_speech;
mod resuming;
mod safety;
#[cfg(unix)]
mod scripts;
#[cfg(feature = "serve")]
mod serve;
mod slow;
mod speakers;
mod spellings;
mod stored;
mod subtitles;
mod vulkan;
mod wav;
mod whisper;
mod worker;
mod writing_systems;
