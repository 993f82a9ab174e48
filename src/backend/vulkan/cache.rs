//! Remembers on disk how each tier's self-test went and how fast it was, for one device, driver and version of ours.
//!
//! A pass is the driver's pipeline cache behind its SHA-256, because drivers trust that data and can crash on damage.
//! The folder only saves time: where it cannot be written, each run tests again.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::kernels::set::Kernels;
use super::{DeviceInfo, Settings, Speeds, Tier};

/// Stands in the trial file while the test runs, and so stays there if the process dies.
const UNFINISHED: &str = "the last attempt to test them never finished, so the driver may have crashed";

pub(crate) struct SelfTestCache {
    path: Option<PathBuf>,
}

/// The right to run a self-test or a measurement, which one process has at a time.
pub(crate) struct Trial(Option<File>);

fn stem(folder: Option<&Path>, info: &DeviceInfo, tier: Tier, name: &str) -> Option<PathBuf> {
    let constants: Vec<_> = Kernels::new(info, tier).specs().into_iter().map(|spec| spec.constants).collect();
    let shaders = include_str!("../../../shaders/manifest.sha256");
    let hash = Sha256::digest(format!("{:?}", (env!("CARGO_PKG_VERSION"), shaders, &info.identity, constants)));
    Some(folder?.join(format!("{name}-{hash:.16x}")))
}

fn save(path: &Path, bytes: &[u8]) -> Option<File> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent()?).ok()?;
    file.write_all(bytes).ok()?;
    file.persist(path).ok()
}

impl SelfTestCache {
    pub fn new(folder: Option<&Path>, info: &DeviceInfo, tier: Tier) -> Self {
        Self { path: stem(folder, info, tier, tier.name()) }
    }

    /// The pipeline cache, if the test has been passed.
    pub fn passed(&self) -> Option<Vec<u8>> {
        let stored = fs::read(self.path.as_ref()?.with_extension("pipelines")).ok()?;
        let (hash, data) = stored.split_at_checked(Sha256::output_size())?;
        (Sha256::digest(data)[..] == *hash).then(|| data.to_vec())
    }

    pub fn pass(&self, data: &[u8]) {
        let stored = [&Sha256::digest(data)[..], data].concat();
        self.path.as_ref().and_then(|path| save(&path.with_extension("pipelines"), &stored));
    }

    pub fn trial(&self) -> Trial {
        Trial::of(self.path.as_deref())
    }
}

impl Speeds {
    fn path(info: &DeviceInfo, settings: &Settings) -> Option<PathBuf> {
        Some(stem(settings.cache.as_deref(), info, Tier::Portable, "speeds")?.with_extension("json"))
    }

    pub(crate) fn cached(info: &DeviceInfo, settings: &Settings) -> Option<Self> {
        serde_json::from_slice(&fs::read(Self::path(info, settings)?).ok()?).ok()
    }

    pub(super) fn save(&self, info: &DeviceInfo, settings: &Settings) {
        Self::path(info, settings).and_then(|path| save(&path, &serde_json::to_vec(self).ok()?));
    }

    pub(super) fn trial(info: &DeviceInfo, settings: &Settings) -> Trial {
        Trial::of(Self::path(info, settings).as_deref())
    }
}

impl Trial {
    /// Waits while another process has it.
    fn of(path: Option<&Path>) -> Self {
        let open = |path: &Path| {
            fs::create_dir_all(path.parent()?).ok()?;
            let mut options = File::options();
            let file = options.read(true).write(true).create(true).open(path.with_extension("trial")).ok()?;
            file.lock().ok().map(|()| file)
        };
        Self(path.and_then(open))
    }

    /// What went wrong the last time, if anything did.
    pub fn earlier_failure(&mut self) -> Option<String> {
        let mut text = String::new();
        self.0.as_mut()?.read_to_string(&mut text).ok().filter(|&length| length > 0).map(|_| text)
    }

    pub fn begin(&mut self) {
        self.end(UNFINISHED);
    }

    /// An empty `failure` is none.
    pub fn end(&mut self, failure: &str) {
        if let Some(file) = &mut self.0 {
            let _ = file.set_len(0).and_then(|()| file.rewind()).and_then(|()| file.write_all(failure.as_bytes()));
        }
    }
}
