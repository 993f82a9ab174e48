//! The library's settings as flags.

use std::ffi::OsString;

use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, ValueHint};
use sensevox::settings::{self, Group, Overrides, Setting, Shape};

/// The help lists these after a heading's own flags, unless those have a later place.
const FIRST_PLACE: usize = 100;
pub const LAST_PLACE: usize = 200;

pub fn flags(groups: &[Group]) -> Vec<Arg> {
    settings::all(groups).zip(FIRST_PLACE..).map(|(setting, place)| flag(setting).display_order(place)).collect()
}

pub fn flag(setting: &'static Setting) -> Arg {
    let flag = Arg::new(&*setting.flag).long(&*setting.flag).short(setting.short).help_heading(heading(setting.group));
    let (flag, placeholder) = (flag.help(help(setting)), setting.placeholder);
    let check = |text: OsString| match Overrides::default().set(setting, vec![text.clone()]) {
        Ok(()) => Ok(text),
        Err(_) => Err(format!("give {}", setting.accepts)),
    };
    let checked = |flag: Arg| flag.value_name(placeholder).value_parser(OsStringValueParser::new().try_map(check));
    match &setting.shape {
        Shape::Switch => flag.action(ArgAction::SetTrue),
        Shape::Choice(names) => {
            let names = PossibleValuesParser::new(names.iter().map(String::as_str));
            flag.value_name(placeholder).value_parser(names).ignore_case(true).hide_possible_values(true)
        }
        Shape::Path => checked(flag).value_hint(ValueHint::AnyPath),
        Shape::Text => checked(flag).allow_hyphen_values(true),
        shape if shape.is_list() => checked(flag).action(ArgAction::Append),
        _ => checked(flag),
    }
}

fn heading(group: Group) -> &'static str {
    match group {
        Group::Recognition | Group::Segments => "Recognition",
        Group::Tokens => "As in llama-funasr-sensevoice",
        Group::Speakers => "Speakers",
        Group::Input => "Input",
        Group::Subtitles => "Output",
        Group::Model | Group::OtherModels => "Model and hardware",
    }
}

fn help(Setting { help, shape, accepts, default, .. }: &Setting) -> String {
    let notes = match (shape, default) {
        (Shape::Switch, Some(on)) if on == "true" => {
            return format!("Do not {}{}", help[..1].to_lowercase(), &help[1..]);
        }
        (Shape::Switch, _) => [None, None],
        _ => [
            matches!(shape, Shape::Choice(_) | Shape::Time).then(|| accepts.clone()),
            default.as_ref().map(|default| format!("default: {default}")),
        ],
    };
    notes.iter().flatten().fold(help.clone(), |help, note| format!("{help} [{note}]"))
}

/// The settings among the flags of the command that is to run.
pub fn overrides(matches: &ArgMatches) -> Overrides {
    let mut overrides = Overrides::default();
    for setting in settings::all(&Group::ALL) {
        let Ok(Some(given)) = matches.try_get_raw(&setting.flag) else { continue };
        let texts = match setting.shape {
            Shape::Switch if !matches.get_flag(&setting.flag) => continue,
            Shape::Switch => vec![(setting.default.as_deref() != Some("true")).to_string().into()],
            _ => given.map(OsString::from).collect(),
        };
        overrides.set(setting, texts).expect("the flag's parser has checked the value");
    }
    overrides
}
