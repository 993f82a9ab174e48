//! Changes to a finished segment's text, after which its words keep their times.

mod replacements;
mod retime;
mod rules;
#[cfg(test)]
mod tests;

pub use replacements::Replacements;
pub(crate) use retime::fit_words_to_text;
