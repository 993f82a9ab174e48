//! Plain text: languages and their scripts, lists as people save them, subtitle files and their markup, and errors against a reference.

pub(crate) mod language;
pub(crate) mod list;
pub(crate) mod markup;
pub(crate) mod score;
pub(crate) mod script;
pub(crate) mod subtitles;
