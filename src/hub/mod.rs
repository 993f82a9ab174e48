//! The model catalogue, its cache and downloads.
