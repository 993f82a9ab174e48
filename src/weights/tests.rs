//! Damaged model files get a quick error that names the cause.
