//! Amounts of CPU, memory and the rest, as integers.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Str, keys};

pub const MIB: i64 = 1 << 20;
pub const GIB: i64 = 1 << 30;

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const STORAGE: &str = "ephemeral-storage";
pub const PODS: &str = "pods";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Resources {
    pub milli_cpu: i64,
    /// Bytes.
    pub memory: i64,
    /// Bytes of ephemeral storage.
    pub storage: i64,
    pub pods: i64,
    /// Sorted by name, and never zero, so that equal amounts compare equal.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    extended: Vec<(Str, i64)>,
}

impl Resources {
    pub fn new(milli_cpu: i64, memory: i64, storage: i64, pods: i64) -> Self {
        Resources { milli_cpu, memory, storage, pods, extended: Vec::new() }
    }

    pub fn get(&self, name: &str) -> i64 {
        match name {
            CPU => self.milli_cpu,
            MEMORY => self.memory,
            STORAGE => self.storage,
            PODS => self.pods,
            _ => self.extended.iter().find(|(known, _)| &**known == name).map_or(0, |(_, amount)| *amount),
        }
    }

    pub fn set(&mut self, name: &str, amount: i64) {
        match name {
            CPU => self.milli_cpu = amount,
            MEMORY => self.memory = amount,
            STORAGE => self.storage = amount,
            PODS => self.pods = amount,
            _ => match self.extended.binary_search_by(|(known, _)| (**known).cmp(name)) {
                Ok(at) if amount == 0 => drop(self.extended.remove(at)),
                Ok(at) => self.extended[at].1 = amount,
                Err(_) if amount == 0 => {}
                Err(at) => self.extended.insert(at, (name.into(), amount)),
            },
        }
    }

    /// The four common resources, then the extended ones.
    pub fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        [(PODS, self.pods), (CPU, self.milli_cpu), (MEMORY, self.memory), (STORAGE, self.storage)]
            .into_iter()
            .chain(self.extended())
    }

    pub fn extended(&self) -> impl Iterator<Item = (&str, i64)> {
        self.extended.iter().map(|(name, amount)| (&**name, *amount))
    }

    /// Adds `other` so many times; a negative count subtracts.
    #[inline]
    pub fn add(&mut self, other: &Resources, times: i64) {
        let sum = |mine: i64, theirs: i64| mine.saturating_add(theirs.saturating_mul(times));
        self.milli_cpu = sum(self.milli_cpu, other.milli_cpu);
        self.memory = sum(self.memory, other.memory);
        self.storage = sum(self.storage, other.storage);
        self.pods = sum(self.pods, other.pods);
        if !other.extended.is_empty() {
            self.add_extended(other, times);
        }
    }

    #[cold]
    fn add_extended(&mut self, other: &Resources, times: i64) {
        for (name, amount) in other.extended() {
            self.set(name, self.get(name).saturating_add(amount.saturating_mul(times)));
        }
    }

    #[inline]
    pub fn minus(&self, other: &Resources) -> Resources {
        let mut rest = Resources::new(self.milli_cpu, self.memory, self.storage, self.pods);
        if !self.extended.is_empty() {
            rest.extended = self.extended.clone();
        }
        rest.add(other, -1);
        rest
    }

    /// Raises each amount to at least that of `other`.
    pub fn raise_to(&mut self, other: &Resources) {
        for (name, amount) in other.iter() {
            self.set(name, self.get(name).max(amount));
        }
    }

    /// As in the scheduler, a resource that is not asked for cannot be short, even on an overcommitted node.
    #[inline]
    pub fn covers(&self, asked: &Resources) -> bool {
        asked.milli_cpu <= self.milli_cpu.max(0)
            && asked.memory <= self.memory.max(0)
            && asked.pods <= self.pods.max(0)
            && asked.storage <= self.storage.max(0)
            && asked.extended().all(|(name, amount)| amount <= self.get(name))
    }

    /// How many times `asked` fits.
    pub fn times(&self, asked: &Resources) -> i64 {
        let fits = asked.iter().filter(|(_, amount)| *amount > 0).map(|(name, amount)| self.get(name) / amount);
        fits.min().unwrap_or(i64::MAX).max(0)
    }

    /// The first well-known GPU resource present, and its amount.
    pub fn gpu(&self) -> Option<(&str, i64)> {
        self.extended().find(|(name, amount)| *amount > 0 && keys::GPU_RESOURCES.contains(name))
    }

    pub fn gpus(&self) -> i64 {
        self.gpu().map_or(0, |(_, count)| count)
    }

    /// Whether a GPU driver has reported: whole GPUs, or slices of them.
    pub fn has_accelerator(&self) -> bool {
        self.gpu().is_some() || self.extended().any(|(name, _)| name.starts_with("nvidia.com/"))
    }

    /// Bytes of huge pages of all sizes, which the kubelet takes off the allocatable memory.
    pub fn huge_pages(&self) -> i64 {
        let pages = self.extended().filter(|(name, _)| name.starts_with(keys::HUGE_PAGES_PREFIX));
        pages.fold(0, |sum, (_, bytes)| sum.saturating_add(bytes))
    }

    /// Whole cores, rounded up as the cluster limits count them.
    pub fn cores(&self) -> i64 {
        (self.milli_cpu + 999) / 1000
    }
}

/// Words an amount of the named resource as people write it in manifests.
pub struct Amount<'a>(pub &'a str, pub i64);

impl fmt::Display for Amount<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Amount(name, amount) = *self;
        let in_bytes = name == MEMORY || name == STORAGE || name.starts_with(keys::HUGE_PAGES_PREFIX);
        match amount {
            _ if name == CPU && amount % 1000 == 0 => write!(f, "{}", amount / 1000),
            _ if name == CPU => write!(f, "{amount}m"),
            _ if !in_bytes || amount.abs() < MIB => write!(f, "{amount}"),
            _ if amount % GIB == 0 => write!(f, "{}Gi", amount / GIB),
            _ => write!(f, "{}Mi", amount / MIB),
        }
    }
}
