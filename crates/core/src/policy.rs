//! What only bellows can be told: prices, consolidation, headroom, windows and pause.

use std::collections::BTreeMap;

use jiff::civil::Weekday;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde::{Deserialize, Serialize};

use crate::Time;
use crate::model::{GIB, Placement, Resources, Str};

/// The ConfigMap in the autoscaler's namespace that holds the policy, and its key.
pub const CONFIG_MAP: &str = "bellows";
pub const KEY: &str = "policy.yaml";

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
}

/// Per hour, in any one currency.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prices {
    /// By group name. Such a price is final: no discount applies to it.
    pub groups: BTreeMap<Str, f64>,
    pub instance_types: BTreeMap<Str, f64>,
    /// The share taken off the price of a spot machine.
    pub spot_discount: f64,
}

/// What an amount of resources costs an hour where no price is given.
pub fn weight(resources: &Resources) -> f64 {
    resources.milli_cpu as f64 / 1000.0 * 0.033174
        + resources.memory as f64 / GIB as f64 * 0.004446
        + resources.gpus() as f64 * 0.7
}

impl Prices {
    pub fn of(&self, group: Option<&str>, instance_type: Option<&str>, spot: bool, size: &Resources) -> f64 {
        group.and_then(|name| self.groups.get(name).copied()).unwrap_or_else(|| {
            let listed = instance_type.and_then(|name| self.instance_types.get(name).copied());
            listed.unwrap_or_else(|| weight(size)) * if spot { 1.0 - self.spot_discount } else { 1.0 }
        })
    }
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

/// Bounds on the removal of nodes that have pods to evict.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Disruption {
    pub max_nodes: Option<u32>,
    pub evictions_per_hour: Option<u32>,
    /// When not empty, a drain begins only while one of them is open.
    pub windows: Vec<Window>,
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
