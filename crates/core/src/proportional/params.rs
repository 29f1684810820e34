//! The two ways from a cluster's size to a number of replicas.

use super::{ClusterSize, Count};

#[derive(Clone, Debug, PartialEq)]
pub struct Params {
    pub mode: Mode,
    pub include_unschedulable_nodes: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Mode {
    Linear(Linear),
    /// Steps of a threshold and its replicas, in order of threshold.
    Ladder {
        cores: Vec<(u64, u32)>,
        nodes: Vec<(u64, u32)>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Linear {
    pub cores_per_replica: Option<f64>,
    pub nodes_per_replica: Option<f64>,
    /// At least 1.
    pub min: u32,
    pub max: Option<u32>,
    pub prevent_single_point_failure: bool,
}

impl Params {
    /// The most that `spec.replicas` can hold.
    pub const MOST_REPLICAS: u32 = i32::MAX as u32;

    /// The nodes and cores that count under these parameters.
    pub fn count(&self, size: &ClusterSize) -> Count {
        if self.include_unschedulable_nodes { size.total } else { size.schedulable }
    }

    pub fn replicas(&self, count: Count) -> u32 {
        let replicas = match &self.mode {
            Mode::Linear(linear) => linear.replicas(count),
            Mode::Ladder { cores, nodes } => step(cores, count.cores()).max(step(nodes, count.nodes)),
        };
        replicas.min(Params::MOST_REPLICAS)
    }
}

impl Linear {
    fn replicas(&self, count: Count) -> u32 {
        let needed = |amount: u64, each: Option<f64>| each.map_or(0, |each| (amount as f64 / each).ceil() as u32);
        let needed = needed(count.cores(), self.cores_per_replica).max(needed(count.nodes, self.nodes_per_replica));
        let bounded = needed.min(self.max.unwrap_or(u32::MAX)).max(self.min);
        // As in the original, this wins over a `max` of 1.
        if self.prevent_single_point_failure && count.nodes > 1 { bounded.max(2) } else { bounded }
    }
}

/// The last step that `amount` has reached. Below all of them the first applies.
fn step(steps: &[(u64, u32)], amount: u64) -> u32 {
    let reached = steps.iter().rfind(|(threshold, _)| *threshold <= amount);
    reached.or(steps.first()).map_or(0, |(_, replicas)| *replicas)
}
