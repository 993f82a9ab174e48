//! How a device is opened.

use std::path::PathBuf;

use super::info::Tier;

#[derive(Clone)]
pub(crate) struct Settings {
    /// `None` takes the best that works.
    pub tier: Option<Tier>,
    /// Waits for each submission, and compiles one pipeline at a time.
    pub serial: bool,
    /// Keeps submissions short, after a lost device.
    pub cautious: bool,
    /// Passes over a tier whose last self-test failed or crashed, rather than testing it again.
    pub avoid_crashed: bool,
    /// Where self-tests and compiled pipelines are remembered.
    pub cache: Option<PathBuf>,
    #[cfg(test)]
    pub sabotage: std::sync::Arc<super::sabotage::Sabotage>,
}

impl Default for Settings {
    fn default() -> Self {
        let chosen = std::env::var_os("SENSEVOX_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        Self {
            tier: None,
            serial: false,
            cautious: false,
            avoid_crashed: false,
            cache: chosen.or_else(|| Some(dirs::cache_dir()?.join("sensevox").join("vulkan"))),
            #[cfg(test)]
            sabotage: Default::default(),
        }
    }
}
