//! The scheduler against backends that fail on cue.
