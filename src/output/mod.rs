//! Text, JSON and subtitles.
