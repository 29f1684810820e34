//! Every choice and refusal of a pass, as typed values with their numbers.
//!
//! Each reason serialises with a stable `code` and has one wording, its `Display`, which events, logs and commands
//! share.

mod choice;
mod cluster;
mod group;
mod node;
mod pod;
mod removal;
mod rotation;
mod template;
mod text;

pub use crate::blockers::node::{Blocker, Nearest};
pub use crate::blockers::pod::PodBlocker;
pub use choice::*;
pub use cluster::*;
pub use group::*;
pub use node::*;
pub use pod::*;
pub use removal::*;
pub use rotation::*;
use serde::Serialize;
pub use template::*;
pub use text::*;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Report {
    pub cluster: ClusterReport,
    /// Every group, autoscaled or not, except the sets of a MachineDeployment, and the derived ones that could be
    /// created. In order of id.
    pub groups: Vec<GroupReport>,
    /// Every pod without a node, in batches that share a verdict.
    pub pending: Vec<PendingPods>,
    /// Every node, in order of name.
    pub nodes: Vec<NodeReport>,
    /// The removals that are proposed for several nodes, under way, or lately given up.
    pub disruptions: Vec<DisruptionReport>,
    /// The move that consolidation is waiting to make. A detailed plan finds one even while consolidation is off.
    pub savings: Option<Savings>,
    /// The derived groups that the policy asks for and that cannot be had.
    pub derivation_problems: Vec<crate::derived::Problem>,
    /// The nodes that have drifted, whether or not the policy has them replaced, and those that have expired. In order
    /// of name.
    pub outdated: Vec<OutdatedNode>,
    pub stopped_rotations: Vec<StoppedRotation>,
}

impl Report {
    pub fn group(&self, id: &crate::model::ObjectId) -> Option<&GroupReport> {
        self.groups.binary_search_by(|group| group.id.cmp(id)).ok().map(|at| &self.groups[at])
    }

    pub fn node(&self, name: &str) -> Option<&NodeReport> {
        self.nodes.binary_search_by(|node| (*node.name).cmp(name)).ok().map(|at| &self.nodes[at])
    }
}
