//! Each setting, once: its name, type, range, default and help. Every front end derives its own form from [`all`].
//!
//! A front end collects what its user gave as text in [`Overrides`], and applies that to its defaults:
//!
//! ```
//! use sensevox::settings::{Group, Overrides, Setting, Settings};
//!
//! let mut overrides = Overrides::default();
//! overrides.set(Setting::named("beam_size", &[Group::Recognition]).unwrap(), vec!["5".into()])?;
//! assert_eq!(overrides.apply(&Settings::default())?.options.beam_size, 5);
//! # Ok::<(), sensevox::Error>(())
//! ```

mod config;
mod definition;
mod kind;
mod options;
mod overrides;
mod reading;
mod style;

use std::sync::LazyLock;

pub use config::{Backend, Config, Hub, Kernels, Models, Quantization, VadModel};
pub use definition::{Group, Setting};
pub use kind::Shape;
pub(crate) use options::MAX_BEAM_SIZE;
pub use options::Options;
pub use overrides::Overrides;
pub use reading::Reading;
pub use style::{SpeakerLabels, Style};

/// The value of every setting.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// Which models to open.
    pub models: Models,
    /// Where they run.
    pub config: Config,
    /// How speech is recognised.
    pub options: Options,
    /// What is taken from an input.
    pub reading: Reading,
    /// How the result is written.
    pub style: Style,
}

/// The settings of these groups, in the groups' order.
pub fn all(groups: &[Group]) -> impl Iterator<Item = &'static Setting> + '_ {
    groups.iter().flat_map(|&group| table().iter().filter(move |setting| setting.group == group))
}

fn table() -> &'static [Setting] {
    static TABLE: LazyLock<Vec<Setting>> = LazyLock::new(|| {
        let parts = [Models::table(), Config::table(), Options::table(), Reading::table(), Style::table()];
        parts.into_iter().flatten().collect()
    });
    &TABLE
}
