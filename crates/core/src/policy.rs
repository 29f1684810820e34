//! What only bellows can be told: prices, consolidation, derived groups, drift, expiry, headroom, windows and pause.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::time::Duration;

use jiff::civil::Weekday;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde::{Deserialize, Serialize};

use crate::derived::{Offers, matches, stable_hash};
use crate::model::{DifferenceKind, GIB, Group, Kind, Machine, Placement, Resources, SpecDifference, Str};
use crate::price::Prices;
use crate::{Snapshot, Time};

/// The ConfigMap in the autoscaler's namespace that holds the policy, and its key.
pub const CONFIG_MAP: &str = "bellows";
pub const KEY: &str = "policy.yaml";
/// Where the status ConfigMap keeps the policy in force.
pub const LAST_GOOD_KEY: &str = "last-good-policy.yaml";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    /// No action is issued.
    pub pause: bool,
    pub prices: Prices,
    pub scheduler_profile: Profile,
    pub consolidation: Consolidation,
    /// Shrinking ReplicaSets and new pods are steered, so that nodes empty by themselves.
    pub steering: bool,
    /// The namespaces whose pods run on any architecture. `*` stands for all.
    pub multi_arch_namespaces: Vec<Str>,
    pub disruption: Disruption,
    pub headroom: Vec<Headroom>,
    pub minimums: Vec<ScheduledMinimum>,
    pub derived_groups: Vec<DerivedGroups>,
    pub drift: Drift,
    pub expiry: Option<Expiry>,
}

impl Policy {
    /// The names and patterns that match no group. A misspelt one would drop a minimum, a price or a replacement.
    pub fn unmatched_groups(&self, snapshot: &Snapshot) -> Vec<&Str> {
        if snapshot.unsynced().any(Kind::is_group) {
            return Vec::new();
        }
        let names = self.minimums.iter().map(|minimum| &minimum.group).chain(self.prices.groups.keys());
        let known = LazyCell::new(|| {
            let offers = Offers::of(snapshot, &self.derived_groups);
            let groups = snapshot.groups().chain(offers.groups.iter().map(|offer| &offer.group));
            groups.map(|group| group.id.key.name.clone()).collect::<BTreeSet<_>>()
        });
        let patterns = self.drift.groups.0.iter().chain(self.expiry.iter().flat_map(|expiry| &expiry.groups.0));
        let unmatched = patterns.filter(|pattern| !known.iter().any(|name| matches(pattern, name)));
        names.filter(|name| !known.contains(*name)).chain(unmatched).collect()
    }

    /// Whether nodes are replaced for drift or for their age.
    pub fn rotates_nodes(&self) -> bool {
        self.drift.enabled || self.expiry.is_some()
    }
}

/// Names of groups, in which `*` stands for any text. An empty list stands for all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupNames(pub Vec<Str>);

impl GroupNames {
    /// A derived group also goes by the name of its source.
    pub fn contains(&self, group: &Group) -> bool {
        let names = || [&group.id.key.name].into_iter().chain(group.derivation.as_ref().map(|found| &found.source));
        self.0.is_empty() || self.0.iter().any(|pattern| names().any(|name| matches(pattern, name)))
    }
}

/// Machines that differ from their MachineSet's template are replaced.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Drift {
    pub enabled: bool,
    pub groups: GroupNames,
    pub boot_images: bool,
    /// The fields in which any difference counts, and those in which none does.
    pub include: Vec<Str>,
    pub ignore: Vec<Str>,
}

impl Drift {
    pub fn counts(&self, difference: &SpecDifference) -> bool {
        let is_in = |paths: &[Str]| paths.iter().any(|path| difference.is_under(path));
        let by_default = match difference.kind {
            DifferenceKind::Changed => true,
            DifferenceKind::BootImage => self.boot_images,
            DifferenceKind::MachineOnly | DifferenceKind::Minor => false,
        };
        (by_default || is_in(&self.include)) && !is_in(&self.ignore)
    }
}

/// Machines are replaced by the time that they reach an age.
#[derive(Clone, Debug, PartialEq)]
pub struct Expiry {
    pub after: Duration,
    /// The share of that age by which a machine may expire early.
    pub stagger: f64,
    pub groups: GroupNames,
}

impl Expiry {
    pub const STAGGER: f64 = 0.1;

    pub(crate) fn earliest(&self, machine: &Machine) -> Time {
        machine.created + self.after.mul_f64(1.0 - self.stagger)
    }

    /// It follows from the machine's name, so no restart moves it. `None` if the machine's age is not known.
    pub fn time_of(&self, machine: &Machine) -> Option<Time> {
        // Names that differ only in their last letter have nearly the same hash, which the product spreads.
        let spread = stable_hash(&machine.id.key.name).wrapping_mul(0x9e37_79b9_7f4a_7c15) as f64 / u64::MAX as f64;
        (machine.created.0 > 0).then(|| self.earliest(machine) + self.after.mul_f64(self.stagger * spread))
    }
}

/// Instance types that a MachineSet may be copied with.
#[derive(Clone, Debug, PartialEq)]
pub struct DerivedGroups {
    /// The name of the source, in which `*` stands for any text.
    pub like: Str,
    /// Each with whether it was named outright, rather than matched by a pattern.
    pub instance_types: Vec<(Str, bool)>,
    /// Whether spot machines are tried first. `None` follows the source.
    pub spot: Option<bool>,
    /// How long a derived group may stay empty.
    pub delete_after: Duration,
}

impl DerivedGroups {
    pub const DELETE_AFTER: Duration = Duration::from_hours(1);
}

/// What an amount of resources costs an hour where neither a price nor the instance type is known.
pub fn weight(resources: &Resources) -> f64 {
    resources.milli_cpu as f64 / 1000.0 * 0.033174
        + resources.memory as f64 / GIB as f64 * 0.004446
        + resources.gpus() as f64 * 0.7
}

/// How the scheduler ranks the nodes that fit: `spec.profile` of OpenShift's Scheduler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Profile {
    #[default]
    LowNodeUtilization,
    HighNodeUtilization,
    NoScoring,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Consolidation {
    pub enabled: bool,
    /// The least share of the removed nodes' price that a move must save.
    pub min_saving: f64,
    /// Pods may move from on-demand nodes to spot nodes.
    pub allow_spot: bool,
    /// Pods may move to groups that the priority expander ranks lower.
    pub allow_lower_priority: bool,
}

impl Default for Consolidation {
    fn default() -> Self {
        Consolidation { enabled: false, min_saving: 0.1, allow_spot: false, allow_lower_priority: false }
    }
}

/// How nodes that have pods to evict are removed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Disruption {
    pub max_nodes: Option<u32>,
    pub evictions_per_hour: Option<u32>,
    /// When not empty, a drain begins only while one of them is open.
    pub windows: Vec<Window>,
    /// A Deployment's new pod is Ready before the old one is evicted, unless its annotation says otherwise.
    pub start_before_evicting: bool,
}

/// Spare room, kept as so many pods' worth.
#[derive(Clone, Debug, PartialEq)]
pub struct Headroom {
    /// What one spare pod asks for.
    pub requests: Resources,
    pub placement: Placement,
    pub pods: u32,
    /// Raises `pods` until they make up this share of what real pods request on the nodes that they may use.
    pub share: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScheduledMinimum {
    pub group: Str,
    pub min: u32,
    pub window: Window,
}

/// Hours that recur weekly. One that does not end after its start runs into the next day.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// The days on which it opens.
    pub days: Vec<Weekday>,
    pub from: jiff::civil::Time,
    pub to: jiff::civil::Time,
    pub zone: TimeZone,
}

impl Window {
    /// The opening and closing of the first occurrence that has not closed by `now`.
    pub fn next(&self, now: Time) -> Option<(Time, Time)> {
        let today = self.zone.to_datetime(Timestamp::from_millisecond(now.0).ok()?).date();
        let occurrence = |offset: i32| {
            let day = today.checked_add(offset.days()).ok().filter(|day| self.days.contains(&day.weekday()))?;
            let last_day = if self.to > self.from { day } else { day.tomorrow().ok()? };
            let instant = |at| Some(Time(self.zone.to_timestamp(at).ok()?.as_millisecond()));
            Some((instant(day.to_datetime(self.from))?, instant(last_day.to_datetime(self.to))?))
        };
        (-1..=7).filter_map(occurrence).find(|(_, closes)| now < *closes)
    }
}
