//! The limits of subtitle cues that a client may set. They have the names of the command line's flags.

use sensevox::output::Style;

use super::error::ApiError;
use super::form::switch;

pub const FIELDS: [&str; 5] = ["max_line_width", "max_lines", "max_cue_seconds", "max_cps", "highlight_words"];

/// `field` is one of [`FIELDS`]. An empty value, as from a blank box of a form, changes nothing.
pub fn set(style: &mut Style, field: &'static str, value: &str) -> Result<(), ApiError> {
    let count = || {
        let count = value.parse().ok().filter(|&count: &usize| count > 0);
        count.ok_or_else(|| ApiError::not_among(field, value, "a whole number of at least 1"))
    };
    let positive = || {
        let number = value.parse().ok().filter(|&number: &f64| number > 0.0 && number.is_finite());
        number.ok_or_else(|| ApiError::not_among(field, value, "a number above 0"))
    };
    match field {
        _ if value.is_empty() => {}
        "max_line_width" => style.max_line_width = count()?,
        "max_lines" => style.max_lines = count()?,
        "max_cue_seconds" => style.max_cue_seconds = positive()?,
        "max_cps" => style.max_cps = Some(positive()?),
        _ => style.highlight_words = switch(field, value)?,
    }
    Ok(())
}
