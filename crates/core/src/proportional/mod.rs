//! Replicas in proportion to the cluster, as cluster-proportional-autoscaler computes them. `bellows proportional` and
//! the simulator both decide with this module. It has nothing to do with the planner.

mod history;
mod params;

use std::fmt;

pub use history::{SizeHistory, WriteHistory};
pub use params::{Linear, Mode, Params};
use serde::Serialize;

/// What the count needs of one node. Taints play no part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CountedNode {
    /// It matches `--nodelabels`.
    pub selected: bool,
    pub ready: bool,
    pub cordoned: bool,
    /// Allocatable.
    pub milli_cpu: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Count {
    pub nodes: u64,
    pub milli_cpu: u64,
}

impl Count {
    /// The sum is rounded up, and not each node.
    pub fn cores(self) -> u64 {
        self.milli_cpu.div_ceil(1000)
    }

    fn add(&mut self, node: CountedNode) {
        self.nodes += 1;
        self.milli_cpu = self.milli_cpu.saturating_add(node.milli_cpu.max(0) as u64);
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = |number| if number == 1 { "" } else { "s" };
        write!(f, "{} node{} and {} core{}", self.nodes, plural(self.nodes), self.cores(), plural(self.cores()))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClusterSize {
    /// The selected nodes.
    pub total: Count,
    /// Those of them that are Ready and not cordoned.
    pub schedulable: Count,
    /// Whether any node is Ready, selected or not. If none is, the view of the cluster is at fault rather than its size.
    pub has_ready_node: bool,
}

impl FromIterator<CountedNode> for ClusterSize {
    fn from_iter<I: IntoIterator<Item = CountedNode>>(nodes: I) -> Self {
        let mut size = ClusterSize::default();
        for node in nodes {
            size.has_ready_node |= node.ready;
            if node.selected {
                size.total.add(node);
            }
            if node.selected && node.ready && !node.cordoned {
                size.schedulable.add(node);
            }
        }
        size
    }
}

/// The replicas that a target should have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Desired {
    /// For the cluster as it is now.
    pub replicas: u32,
    /// The most that a target may keep for the time being. Never under `replicas`.
    pub at_most: u32,
    /// What `replicas` follows from.
    pub count: Count,
    /// What `at_most` follows from.
    pub count_at_most: Count,
}

impl Desired {
    /// `None` if a target with `from` replicas is to be left alone.
    pub fn rescale(&self, from: u32) -> Option<Rescale> {
        let to = from.clamp(self.replicas, self.at_most);
        (to != from).then_some(Rescale {
            from,
            to,
            count: if to == self.replicas { self.count } else { self.count_at_most },
        })
    }
}

/// Displays as `from 2 to 3 replicas for 9 nodes and 36 cores`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rescale {
    pub from: u32,
    pub to: u32,
    pub count: Count,
}

impl fmt::Display for Rescale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Rescale { from, to, count } = self;
        write!(f, "from {from} to {to} replica{} for {count}", if *to == 1 { "" } else { "s" })
    }
}
