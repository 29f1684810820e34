//! The `lab.bellows.dev/` annotations that make a group's machines differ from the defaults.

use std::time::Duration;

use serde_json::Value;

use crate::manifest::parse_annotation;
use crate::units::{parse_milli, parse_quantity};
use crate::{Error, Failure, keys};
use bellows_core::units::duration as parse_duration;

const DURATION: &str = "a duration such as 90s or 3m30s";
const BYTES: &str = "a quantity such as 2Gi or 16092948Ki";

/// How the machines of a set, or one Machine, behave. `None` means the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Behaviour {
    /// The injected fault.
    pub failure: Option<Failure>,
    /// Time from a created instance to its node.
    pub boot_time: Option<Duration>,
    /// Time from Ready until the node has its GPUs, and its late labels and resources.
    pub gpu_delay: Option<Duration>,
    /// Exact memory capacity, in bytes.
    pub memory_capacity: Option<u64>,
    /// Bytes kept from pods, not counting the eviction threshold.
    pub reserved_memory: Option<u64>,
    /// Millicores kept from pods.
    pub reserved_cpu: Option<u64>,
    /// Pod capacity.
    pub max_pods: Option<u32>,
}

impl Behaviour {
    /// Reads the annotations of a set or a Machine. Call it at each use, so that faults can be injected and lifted.
    pub fn of(object: &Value) -> Result<Self, Error> {
        Ok(Self {
            failure: parse_annotation(object, keys::FAILURE, Failure::CHOICES, Failure::named)?,
            boot_time: parse_annotation(object, keys::BOOT_TIME, DURATION, parse_duration)?,
            gpu_delay: parse_annotation(object, keys::GPU_DELAY, DURATION, parse_duration)?,
            memory_capacity: parse_annotation(object, keys::MEMORY_CAPACITY, BYTES, parse_quantity)?,
            reserved_memory: parse_annotation(object, keys::RESERVED_MEMORY, BYTES, parse_quantity)?,
            reserved_cpu: parse_annotation(object, keys::RESERVED_CPU, "a quantity such as 500m", parse_milli)?,
            max_pods: parse_annotation(object, keys::MAX_PODS, "a whole number such as 110", |n| n.parse().ok())?,
        })
    }

    /// Fills what a Machine leaves unsaid from its set's behaviour.
    #[must_use]
    pub fn or(self, set: Self) -> Self {
        Self {
            failure: self.failure.or(set.failure),
            boot_time: self.boot_time.or(set.boot_time),
            gpu_delay: self.gpu_delay.or(set.gpu_delay),
            memory_capacity: self.memory_capacity.or(set.memory_capacity),
            reserved_memory: self.reserved_memory.or(set.reserved_memory),
            reserved_cpu: self.reserved_cpu.or(set.reserved_cpu),
            max_pods: self.max_pods.or(set.max_pods),
        }
    }
}
