//! What is known of a device before it is opened, and which devices and tiers come first.

use std::cmp::Reverse;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Tier {
    Coopmat,
    Dot,
    Portable,
}

impl Tier {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Coopmat => "coopmat",
            Self::Dot => "dot",
            Self::Portable => "portable",
        }
    }
}

/// In order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DeviceKind {
    Discrete,
    Integrated,
    Virtual,
    Software,
}

impl DeviceKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Discrete => "discrete",
            Self::Integrated => "integrated",
            Self::Virtual => "virtual",
            Self::Software => "software",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Limits {
    pub binding_bytes: usize,
    pub allocation_bytes: usize,
    pub shared_bytes: usize,
    pub threads: usize,
    /// Workgroups along any one axis.
    pub grid: usize,
    /// The words of sums and operands that a thread can hold without spilling. Vulkan does not say, so it goes by the
    /// maker, and `tests/compilers.rs` checks it.
    #[serde(skip)]
    pub registers: usize,
}

impl fmt::Display for Limits {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { binding_bytes, allocation_bytes, shared_bytes, threads, grid, .. } = self;
        write!(formatter, "{} MiB a binding, {} MiB an allocation, ", binding_bytes >> 20, allocation_bytes >> 20)?;
        write!(formatter, "{} KiB shared, {threads} threads, {grid} workgroups", shared_bytes >> 10)
    }
}

/// A device's cooperative matrices: `lanes` threads multiply m × k by k × n.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Fragment {
    pub lanes: usize,
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Fragment {
    /// Whether the shaders are written for this shape.
    pub(crate) fn is_usable(&self) -> bool {
        [self.m, self.n, self.k].iter().all(|side| [8, 16].contains(side)) && self.m.max(self.n) <= self.lanes
    }

    #[cfg(test)]
    pub(crate) fn all_usable() -> impl Iterator<Item = Self> {
        let shapes = |lanes| (0..8).map(move |shape| (lanes, [0, 1, 2].map(|bit| 8 << (shape >> bit & 1))));
        [8, 16, 32]
            .into_iter()
            .flat_map(shapes)
            .map(|(lanes, [m, n, k])| Self { lanes, m, n, k })
            .filter(Self::is_usable)
    }
}

impl fmt::Display for Fragment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}×{}×{} on {} lanes", self.m, self.n, self.k, self.lanes)
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct DeviceInfo {
    pub index: usize,
    pub name: String,
    pub kind: DeviceKind,
    pub vendor_id: u32,
    pub driver: String,
    pub api_version: String,
    pub memory_bytes: u64,
    /// Best first. None if the device cannot be used.
    pub tiers: Vec<Tier>,
    pub limits: Limits,
    pub fragment: Option<Fragment>,
    /// Multiprocessors or compute units, estimated where the driver does not say.
    pub cores: usize,
    /// Changes whenever compiled pipelines stop being valid.
    #[serde(skip)]
    pub(crate) identity: String,
    /// The same under each driver of one card, if the drivers say.
    #[serde(skip)]
    pub(crate) card: Card,
    #[serde(skip)]
    pub(crate) queue_family: u32,
    #[serde(skip)]
    pub(crate) queues: u32,
    #[serde(skip)]
    pub(crate) habits: Habits,
    /// `None` if the queue cannot tell the time.
    #[serde(skip)]
    pub(crate) nanoseconds_per_tick: Option<f32>,
    #[serde(skip)]
    pub(crate) is_portability_subset: bool,
}

/// What Vulkan leaves open, and this driver is known to do. The self-test fails where a kernel relies on it wrongly.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Habits {
    /// It rounds to the nearest when it packs halves.
    pub packs_to_nearest: bool,
    /// Each value of a cooperative matrix lies in just one lane. AMD's hold some twice.
    pub shares_fragments_evenly: bool,
    /// A lane holds the same places of a square fragment, be it of sums or a left operand.
    pub holds_sums_as_operands: bool,
    /// It checks each access against its binding, at three instructions each, until `pipelineRobustness` is on.
    pub checks_bounds_unasked: bool,
}

/// What tells one card from another, and how good this driver is for it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Card {
    pub device_id: u32,
    /// Its PCI address, its UUID and Windows' LUID. Drivers differ in which they give, and in how they make a UUID.
    pub addresses: [Option<Vec<u8>>; 3],
    pub driver_id: i32,
    /// Lower is better.
    pub driver_rank: u8,
}

impl DeviceInfo {
    fn is_same_card(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.card, &other.card);
        own.driver_id != theirs.driver_id
            && (self.vendor_id, own.device_id) == (other.vendor_id, theirs.device_id)
            && own.addresses.iter().zip(&theirs.addresses).any(|(own, theirs)| own.is_some() && own == theirs)
    }

    /// The entry for the same card under the driver that is preferred, if that is another.
    pub(crate) fn twin<'a>(&self, devices: &'a [Self]) -> Option<&'a Self> {
        let rank = |info: &Self| (info.card.driver_rank, info.index);
        let better = devices.iter().filter(|other| !other.tiers.is_empty() && rank(other) < rank(self));
        better.filter(|other| self.is_same_card(other)).min_by_key(|other| rank(other))
    }
}

/// The usable devices, each card once and best first: by kind, then by memory, then as the loader lists them.
pub(crate) fn ranked(devices: &[DeviceInfo]) -> Vec<&DeviceInfo> {
    let mut usable: Vec<_> =
        devices.iter().filter(|info| !info.tiers.is_empty() && info.twin(devices).is_none()).collect();
    usable.sort_by_key(|info| (info.kind, Reverse(info.memory_bytes)));
    usable
}

impl Limits {
    /// The least that Vulkan 1.1 allows.
    pub(crate) const GUARANTEED: Self = Self {
        binding_bytes: 1 << 27,
        allocation_bytes: 1 << 30,
        shared_bytes: 16 << 10,
        threads: 128,
        grid: 65_535,
        registers: 48,
    };

    /// Whether a thread can hold whole rows of operands beside its sums.
    pub(crate) fn has_ample_registers(&self) -> bool {
        self.registers >= 128
    }

    /// Whether a workgroup may be this large.
    pub(crate) fn allows(&self, threads: usize, shared_bytes: usize) -> bool {
        threads <= self.threads && shared_bytes <= self.shared_bytes
    }
}

#[cfg(test)]
impl DeviceInfo {
    pub(crate) fn recorded(index: usize, name: &str, kind: DeviceKind, gigabytes: u64) -> Self {
        Self {
            index,
            name: name.into(),
            kind,
            vendor_id: 0,
            driver: String::new(),
            api_version: "1.3.0".into(),
            memory_bytes: gigabytes << 30,
            tiers: vec![Tier::Portable],
            limits: Limits::GUARANTEED,
            fragment: None,
            cores: 8,
            identity: String::new(),
            card: Card::default(),
            queue_family: 0,
            queues: 1,
            habits: Habits::default(),
            nanoseconds_per_tick: None,
            is_portability_subset: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::DeviceKind::{Discrete, Integrated, Software};
    use super::*;

    type Listed = (&'static str, DeviceKind, u64);
    const RADEON: Listed = ("AMD Radeon RX 7600", Discrete, 8);
    const GEFORCE: Listed = ("NVIDIA GeForce RTX 4090", Discrete, 24);
    // An integrated GPU reports the host's memory, often more than a card has.
    const BUILT_IN: Listed = ("AMD Radeon 780M Graphics", Integrated, 32);
    const LAVAPIPE: Listed = ("llvmpipe", Software, 64);

    fn order(list: &[Listed]) -> Vec<usize> {
        let devices = list.iter().enumerate();
        let devices: Vec<_> =
            devices.map(|(index, &(name, kind, size))| DeviceInfo::recorded(index, name, kind, size)).collect();
        ranked(&devices).iter().map(|info| info.index).collect()
    }

    #[test]
    fn devices_rank_by_kind_whatever_the_order_of_the_list() {
        assert_eq!(order(&[RADEON, BUILT_IN]), [0, 1]);
        assert_eq!(order(&[BUILT_IN, RADEON]), [1, 0]);
        assert_eq!(order(&[LAVAPIPE, BUILT_IN]), [1, 0]);
        assert_eq!(order(&[RADEON, LAVAPIPE, GEFORCE, RADEON]), [2, 0, 3, 1]);
        assert_eq!(order(&[BUILT_IN]), [0]);
        assert_eq!(order(&[LAVAPIPE]), [0]);
        assert_eq!(order(&[]), [0; 0]);
    }

    #[test]
    fn a_card_under_two_drivers_counts_once_and_two_equal_cards_twice() {
        let listed = |index, driver_id, driver_rank, bus: u8| DeviceInfo {
            card: Card {
                device_id: 7,
                addresses: [Some(vec![bus]), Some(vec![index as u8]), None],
                driver_id,
                driver_rank,
            },
            ..DeviceInfo::recorded(index, "AMD Radeon RX 7600", Discrete, 8)
        };
        let mut devices = [listed(0, 2, 1, 3), listed(1, 2, 1, 4), listed(2, 3, 0, 3), listed(3, 3, 0, 4)];
        let order = |devices: &[DeviceInfo]| Vec::from_iter(ranked(devices).iter().map(|info| info.index));
        assert_eq!(order(&devices), [2, 3]);
        devices[3].tiers.clear();
        assert_eq!(order(&devices), [1, 2]);
    }

    #[test]
    fn a_device_without_a_tier_is_left_out() {
        assert!(
            ranked(&[DeviceInfo { tiers: vec![], ..DeviceInfo::recorded(0, "Vulkan 1.0", Discrete, 2) }]).is_empty()
        );
    }
}
