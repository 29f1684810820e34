//! The settings that the planner obeys. Every default is the stock autoscaler's.

use std::time::Duration;

use serde::Serialize;

use crate::model::{GIB, Str, keys};
use crate::policy::Policy;

const fn minutes(count: u64) -> Duration {
    Duration::from_secs(count * 60)
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    pub pods: PodRules,
    pub limits: Limits,
    pub scale_up: ScaleUp,
    pub balancing: Balancing,
    pub templates: Templates,
    pub health: Health,
    pub backoff: Backoff,
    pub scale_down: ScaleDown,
    pub blockers: Blockers,
    pub drain: Drain,
    pub provisioning: Provisioning,
    pub policy: Policy,
}

/// Which pods count.
#[derive(Clone, Debug, PartialEq)]
pub struct PodRules {
    pub priority_cutoff: i32,
    pub new_pod_delay: Duration,
    /// When not empty, only pods of these schedulers cause a scale-up.
    pub allowed_schedulers: Vec<Str>,
    /// Their pods count as pending before the scheduler has refused them.
    pub bypassed_schedulers: Vec<Str>,
}

impl Default for PodRules {
    fn default() -> Self {
        PodRules {
            priority_cutoff: -10,
            new_pod_delay: Duration::ZERO,
            allowed_schedulers: Vec::new(),
            bypassed_schedulers: Vec::new(),
        }
    }
}

/// Bounds on sums over all nodes, autoscaled or not.
#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    pub max_nodes: Option<u32>,
    pub cores: Range,
    /// Bytes.
    pub memory: Range,
    /// By value of the accelerator label.
    pub gpus: Vec<(Str, Range)>,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            max_nodes: None,
            cores: Range { min: 0, max: 320_000 },
            memory: Range { min: 0, max: 6_400_000 * GIB },
            gpus: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Range {
    pub min: i64,
    pub max: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScaleUp {
    /// Applied in order. The lowest cost settles whatever they leave open.
    pub expanders: Vec<Expander>,
    pub max_nodes_at_once: u32,
    pub enforce_minimum: bool,
    /// Whether to work in a cluster that has no ready node.
    pub from_empty_cluster: bool,
}

impl Default for ScaleUp {
    fn default() -> Self {
        ScaleUp { expanders: Vec::new(), max_nodes_at_once: 1000, enforce_minimum: false, from_empty_cluster: true }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expander {
    LeastWaste,
    MostPods,
    LeastNodes,
    Random,
    Priority,
    Price,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Balancing {
    pub enabled: bool,
    pub ignored_labels: Vec<Str>,
    /// When not empty, equality of these labels replaces every other test.
    pub only_labels: Vec<Str>,
    pub memory_ratio: f64,
    pub allocatable_ratio: f64,
    pub free_ratio: f64,
}

impl Default for Balancing {
    fn default() -> Self {
        Balancing {
            enabled: false,
            ignored_labels: Vec::new(),
            only_labels: Vec::new(),
            memory_ratio: 0.015,
            allocatable_ratio: 0.05,
            free_ratio: 0.05,
        }
    }
}

/// How each group's node template is built.
#[derive(Clone, Debug, PartialEq)]
pub struct Templates {
    pub default_arch: Str,
    /// How long the shape of a node is remembered once its group has none.
    pub lifetime: Duration,
    /// Whether CSI attach limits apply to nodes that do not exist yet.
    pub attach_limits: bool,
    pub startup_taints: Vec<Str>,
    pub startup_taint_prefixes: Vec<Str>,
    pub status_taints: Vec<Str>,
}

impl Default for Templates {
    fn default() -> Self {
        Templates {
            default_arch: "amd64".into(),
            lifetime: minutes(87_600 * 60),
            attach_limits: false,
            startup_taints: Vec::new(),
            startup_taint_prefixes: Vec::new(),
            status_taints: Vec::new(),
        }
    }
}

impl Templates {
    pub fn is_startup_taint(&self, key: &str) -> bool {
        let mut prefixes =
            self.startup_taint_prefixes.iter().map(|prefix| &**prefix).chain(keys::STARTUP_TAINT_PREFIXES);
        self.startup_taints.iter().any(|known| &**known == key) || prefixes.any(|prefix| key.starts_with(prefix))
    }

    /// Whether a taint describes a temporary state of one node, so that a new node will not keep it.
    pub fn is_passing_taint(&self, key: &str) -> bool {
        keys::OWN_TAINTS.contains(&key)
            || keys::CONDITION_TAINTS.contains(&key)
            || key.starts_with(keys::STATUS_TAINT_PREFIX)
            || self.status_taints.iter().any(|known| &**known == key)
            || self.is_startup_taint(key)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Health {
    pub provision_time: Duration,
    pub startup_time: Duration,
    pub tolerated_unready: u32,
    pub max_unready_percentage: f64,
}

impl Default for Health {
    fn default() -> Self {
        Health {
            provision_time: minutes(15),
            startup_time: minutes(15),
            tolerated_unready: 3,
            max_unready_percentage: 45.0,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Backoff {
    pub initial: Duration,
    pub max: Duration,
    pub reset: Duration,
}

impl Default for Backoff {
    fn default() -> Self {
        Backoff { initial: minutes(5), max: minutes(30), reset: minutes(180) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScaleDown {
    pub enabled: bool,
    pub unready_enabled: bool,
    pub utilization_threshold: f64,
    pub gpu_utilization_threshold: f64,
    pub ignore_daemon_utilization: bool,
    pub ignore_mirror_utilization: bool,
    pub unneeded_time: Duration,
    pub unready_time: Duration,
    pub delay_after_add: Duration,
    pub delay_after_delete: Duration,
    pub delay_after_failure: Duration,
    pub delays_per_group: bool,
    /// How long a node is left alone after its removal was given up.
    pub recheck_time: Duration,
    pub max_parallel_removals: u32,
    pub max_parallel_drains: u32,
    /// Soft-taint changes per pass. Zero turns soft taints off.
    pub max_soft_taints: u32,
    /// A soft taint younger than this restores a lost unneeded timer.
    pub soft_taint_ttl: Duration,
}

impl Default for ScaleDown {
    fn default() -> Self {
        ScaleDown {
            enabled: true,
            unready_enabled: true,
            utilization_threshold: 0.5,
            gpu_utilization_threshold: 0.5,
            ignore_daemon_utilization: false,
            ignore_mirror_utilization: false,
            unneeded_time: minutes(10),
            unready_time: minutes(20),
            delay_after_add: minutes(10),
            delay_after_delete: Duration::ZERO,
            delay_after_failure: minutes(3),
            delays_per_group: false,
            recheck_time: minutes(5),
            max_parallel_removals: 10,
            max_parallel_drains: 1,
            max_soft_taints: 10,
            soft_taint_ttl: Duration::ZERO,
        }
    }
}

/// Which pods block the removal of their node.
#[derive(Clone, Debug, PartialEq)]
pub struct Blockers {
    pub system_pods: bool,
    /// The age at which a kube-system pod without a budget stops blocking its node's removal.
    pub system_pod_age: Duration,
    pub local_storage: bool,
    pub custom_controllers: bool,
    pub min_replicas: u32,
}

impl Default for Blockers {
    fn default() -> Self {
        Blockers {
            system_pods: true,
            system_pod_age: minutes(60),
            local_storage: true,
            custom_controllers: true,
            min_replicas: 0,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Drain {
    pub cordon: bool,
    pub delay_after_taint: Duration,
    /// How long a drain may go without progress.
    pub eviction_time: Duration,
    /// Zero leaves each pod its own grace period.
    pub max_grace_seconds: u32,
    /// Priorities and their caps on the grace period, in ascending order. Replaces `max_grace_seconds`.
    pub priorities: Vec<(i32, u32)>,
    pub evict_daemons_of_empty: bool,
    pub evict_daemons_of_occupied: bool,
    pub deletion_delay_timeout: Duration,
}

impl Default for Drain {
    fn default() -> Self {
        Drain {
            cordon: true,
            delay_after_taint: Duration::from_secs(5),
            eviction_time: minutes(2),
            max_grace_seconds: 600,
            priorities: Vec::new(),
            evict_daemons_of_empty: false,
            evict_daemons_of_occupied: true,
            deletion_delay_timeout: minutes(2),
        }
    }
}

/// ProvisioningRequests.
#[derive(Clone, Debug, PartialEq)]
pub struct Provisioning {
    pub enabled: bool,
    /// When not empty, only check-capacity requests for this instance are served.
    pub processor: Str,
    pub initial_backoff: Duration,
    pub max_backoff: Duration,
}

impl Default for Provisioning {
    fn default() -> Self {
        Provisioning {
            enabled: false,
            processor: Str::default(),
            initial_backoff: minutes(1),
            max_backoff: minutes(10),
        }
    }
}
