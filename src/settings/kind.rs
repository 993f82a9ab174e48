//! The types of settings: how each is read from text and written as text, and the values that it takes.

use std::ffi::OsString;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;

/// The form of a setting's value, for front ends that have types of their own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `true` or `false`.
    Switch,
    /// A whole number.
    Integer,
    /// Any number.
    Number,
    /// Seconds, or a time with colons.
    Time,
    /// One whole number, or the two ends of a range.
    Range,
    /// Any text.
    Text,
    /// A path, or a name in its place.
    Path,
    /// One of these words.
    Choice(Vec<String>),
    /// Any number of texts.
    Texts,
    /// Any number of whole numbers.
    Integers,
}

impl Shape {
    /// Whether it may be given several times over, and then holds all the values.
    pub fn is_list(&self) -> bool {
        matches!(self, Self::Texts | Self::Integers)
    }
}

type Parse<T> = dyn Fn(&[OsString]) -> Option<T> + Send + Sync;
type Show<T> = dyn Fn(&T) -> Vec<String> + Send + Sync;

pub(super) struct Kind<T> {
    pub form: Form,
    pub parse: Box<Parse<T>>,
    pub show: Box<Show<T>>,
}

pub(super) struct Form {
    pub shape: Shape,
    pub placeholder: &'static str,
    pub accepts: String,
    /// Left out, it is the field's.
    pub name: Option<&'static str>,
    /// Left out, it follows from the name.
    pub flag: Option<&'static str>,
    pub short: Option<char>,
}

impl<T: 'static> Kind<T> {
    fn new(
        (shape, placeholder, accepts): (Shape, &'static str, &str),
        parse: impl Fn(&[OsString]) -> Option<T> + Send + Sync + 'static,
        show: impl Fn(&T) -> Vec<String> + Send + Sync + 'static,
    ) -> Self {
        let form = Form { shape, placeholder, accepts: accepts.into(), name: None, flag: None, short: None };
        Self { form, parse: Box::new(parse), show: Box::new(show) }
    }

    fn scalar(form: (Shape, &'static str, &str), parse: impl Fn(&str) -> Option<T> + Send + Sync + 'static) -> Self
    where
        T: Display,
    {
        Self::new(form, move |texts| parse(only(texts)?.to_str()?.trim()), |value| vec![value.to_string()])
    }

    pub fn optional(self) -> Kind<Option<T>> {
        let Self { form, parse, show } = self;
        let show = move |value: &Option<T>| value.as_ref().map(&show).unwrap_or_default();
        Kind { form, parse: Box::new(move |texts| parse(texts).map(Some)), show: Box::new(show) }
    }

    /// Also takes `text`, which means `value`.
    pub fn or(self, text: &'static str, value: T) -> Self
    where
        T: Copy + Send + Sync,
    {
        let parse = self.parse;
        Self { parse: Box::new(move |texts| if texts == [text] { Some(value) } else { parse(texts) }), ..self }
    }

    pub fn shown_as(self, placeholder: &'static str) -> Self {
        Self { form: Form { placeholder, ..self.form }, ..self }
    }

    pub fn named(self, name: &'static str) -> Self {
        Self { form: Form { name: Some(name), ..self.form }, ..self }
    }

    pub fn flag(self, flag: &'static str) -> Self {
        Self { form: Form { flag: Some(flag), ..self.form }, ..self }
    }

    pub fn short(self, letter: char) -> Self {
        Self { form: Form { short: Some(letter), ..self.form }, ..self }
    }
}

pub(super) fn switch() -> Kind<bool> {
    Kind::scalar((Shape::Switch, "", "true or false"), |text| match text.to_ascii_lowercase().as_str() {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    })
}

/// `max` may be left open.
pub(super) fn integer<T: FromStr + Display + 'static>(min: u64, max: impl Into<Option<u64>>) -> Kind<T> {
    let max = max.into();
    let accepts = match max {
        Some(max) => format!("a whole number from {min} to {max}"),
        None => format!("a whole number of at least {min}"),
    };
    let is_allowed = move |number| (min..=max.unwrap_or(u64::MAX)).contains(&number);
    Kind::scalar((Shape::Integer, "N", &accepts), move |text| {
        text.parse().ok().filter(|_| text.parse().is_ok_and(is_allowed))
    })
}

pub(super) fn positive() -> Kind<f64> {
    let parse = |text: &str| text.parse().ok().filter(|&number: &f64| number > 0.0 && number.is_finite());
    Kind::scalar((Shape::Number, "N", "a number above 0"), parse)
}

/// Television's rates go by rounded names, and in an hour 23.976 would drift from 24000/1001 by 4 ms.
pub(super) fn frame_rate() -> Kind<f64> {
    Kind::scalar((Shape::Number, "FPS", "frames a second from 1 to 1000, such as 25, 23.976 or 24000/1001"), |text| {
        let (frames, seconds) = text.split_once('/').unwrap_or((text, "1"));
        let rate = frames.parse::<f64>().ok()? / seconds.parse::<f64>().ok()?;
        let mut exact = [24, 30, 48, 60, 120].into_iter().map(|whole| f64::from(whole) * 1000.0 / 1001.0);
        Some(exact.find(|exact| (exact - rate).abs() < 0.005).unwrap_or(rate))
            .filter(|rate| (1.0..=1000.0).contains(rate))
    })
}

pub(super) fn seconds() -> Kind<f64> {
    let parse = |text: &str| text.parse().ok().filter(|seconds| (0.0..=60.0).contains(seconds));
    Kind::scalar((Shape::Number, "S", "seconds from 0 to 60"), parse)
}

pub(super) fn time() -> Kind<f64> {
    Kind::scalar((Shape::Time, "TIME", "seconds, MM:SS or HH:MM:SS.mmm"), |text| {
        let fields: Vec<_> = text.split(':').collect();
        let add = |total: f64, (index, field): (usize, &&str)| {
            let is_last = index + 1 == fields.len();
            // Subtitles write a comma.
            let field = if is_last && index > 0 { field.replace(',', ".") } else { field.to_string() };
            let is_plain = field.chars().all(|own| own.is_ascii_digit() || own == '.' && is_last);
            Some(60.0 * total + field.parse().ok().filter(|&value: &f64| is_plain && (index == 0 || value < 60.0))?)
        };
        fields.iter().enumerate().try_fold(0.0, add).filter(|_| fields.len() <= 3)
    })
}

/// Every count from 1 up stands for none given.
pub(super) fn count_range() -> Kind<RangeInclusive<usize>> {
    let parse = |texts: &[OsString]| match items(texts, &['-'])?[..] {
        [min @ max] | [min, max] => Some(min.parse().ok()?..=max.parse().ok()?),
        _ => None,
    };
    Kind::new(
        (Shape::Range, "N|MIN-MAX", "a number of at least 1, or a range such as 2-5"),
        move |texts| parse(texts).filter(|range| !range.is_empty() && !range.contains(&0)),
        |range| Vec::from_iter((*range != (1..=usize::MAX)).then(|| format!("{}-{}", range.start(), range.end()))),
    )
}

pub(super) fn text() -> Kind<String> {
    let show = |text: &String| Vec::from_iter((!text.is_empty()).then(|| text.clone()));
    Kind::new((Shape::Text, "TEXT", "text"), |texts| Some(only(texts)?.to_str()?.into()), show)
}

pub(super) fn name_or_path() -> Kind<Option<PathBuf>> {
    let show = |path: &PathBuf| vec![path.display().to_string()];
    Kind::new((Shape::Path, "NAME|PATH", "a name or a path"), |texts| Some(only(texts)?.into()), show).optional()
}

pub(super) fn choice<T: Clone + PartialEq + Send + Sync + 'static>(
    placeholder: &'static str,
    choices: impl IntoIterator<Item = (impl ToString, T)>,
) -> Kind<T> {
    let choices = Vec::from_iter(choices.into_iter().map(|(name, value)| (name.to_string(), value)));
    let (names, named) = (Vec::from_iter(choices.iter().map(|(name, _)| name.clone())), choices.clone());
    let accepts = match names.split_last() {
        Some((last, others @ [_, ..])) => format!("{} or {last}", others.join(", ")),
        _ => names.concat(),
    };
    Kind::new(
        (Shape::Choice(names), placeholder, &accepts),
        move |texts| {
            Some(
                choices
                    .iter()
                    .find(|(name, _)| only(texts).is_some_and(|text| text.eq_ignore_ascii_case(name)))?
                    .1
                    .clone(),
            )
        },
        move |value| named.iter().filter(|(_, own)| own == value).map(|(name, _)| name.clone()).collect(),
    )
}

/// Each text is one item, or several if it has `separators`.
pub(super) fn texts(accepts: &str, separators: &'static [char]) -> Kind<Vec<String>> {
    let parse = move |texts: &[OsString]| {
        Some(items(texts, separators)?.into_iter().filter(|item| !item.is_empty()).map(str::to_owned).collect())
    };
    Kind::new((Shape::Texts, "TEXT", accepts), parse, Vec::clone)
}

pub(super) fn indices() -> Kind<Vec<usize>> {
    Kind::new(
        (Shape::Integers, "N,…", "one or more whole numbers"),
        |texts| items(texts, &[','])?.into_iter().map(|item| item.parse().ok()).collect(),
        |indices: &Vec<usize>| indices.iter().map(usize::to_string).collect(),
    )
}

fn only(texts: &[OsString]) -> Option<&OsString> {
    texts.first().filter(|_| texts.len() == 1)
}

fn items<'a>(texts: &'a [OsString], separators: &[char]) -> Option<Vec<&'a str>> {
    let texts: Option<Vec<_>> = texts.iter().map(|text| text.to_str()).collect();
    Some(texts?.into_iter().flat_map(|text| text.split(separators)).map(str::trim).collect())
}
