//! Why a node must stay, one rule to a file. These two lists serve the planner, events, metrics, `explain` and the
//! report.
//!
//! To add a rule, write a file like `node/suspended.rs` or `pod/not_safe_to_evict.rs`, and add one line to the list in
//! the `mod.rs` beside it. The rule's fields appear in JSON, and its `Display` in text.

/// Declares the rules' modules, and an enum with one variant for each. A line is `"code" file::Type,`.
macro_rules! register {
    ($(#[$doc:meta])* $list:ident: $rule:ident { $($code:literal $file:ident::$name:ident,)* }) => {
        $(mod $file; pub use $file::$name;)*

        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize)]
        #[serde(tag = "code")]
        pub enum $list {
            $(#[serde(rename = $code)] $name($name),)*
        }

        impl $list {
            /// The name that JSON and metrics show, which never changes.
            pub fn code(&self) -> &'static str {
                match self { $($list::$name(_) => $code,)* }
            }

            /// A wording without names or numbers, under which `explain` gathers nodes.
            pub fn summary(&self) -> String {
                match self { $($list::$name(found) => $rule::summary(found),)* }
            }
        }

        impl std::fmt::Display for $list {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self { $($list::$name(found) => found.fmt(f),)* }
            }
        }

        $(impl From<$name> for $list {
            fn from(found: $name) -> Self {
                $list::$name(found)
            }
        })*

        dispatch!($($name)*);
    };
}

pub mod node;
pub mod pod;

use std::ops::ControlFlow;

use self::node::{Blocker, NotAutoscaled};
use super::Planner;
use crate::fit::NodeId;
use crate::model::{Node, Pod};
use crate::plan::cluster_state::{ClusterState, NodeGroup, NodeView};
use crate::{Config, Snapshot, Time};

/// When a rule about a node is checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::plan) enum When {
    /// Before a removal starts and in every pass after that, so it also rolls a removal back.
    Always,
    BeforeStart,
    /// Like `Always`, but after the nodes that go before this one have been counted and their pods placed.
    InTrial,
}

/// What kind of removal the rules are asked about.
#[derive(Clone, Copy)]
pub(in crate::plan) struct Scope {
    /// The stock autoscaler would make it too.
    pub is_stock: bool,
    /// Evictions have begun, so what they use up or upset is waited for.
    pub is_draining: bool,
}

impl Scope {
    pub const fn before_start(is_stock: bool) -> Self {
        Scope { is_stock, is_draining: false }
    }
}

/// The node of an autoscaled group that a rule is asked about.
pub(in crate::plan) struct Candidate<'c, 's, 'a> {
    /// Its labels, taints, conditions and `bellows.dev/` annotations.
    pub node: &'a Node,
    /// Its state, machine and pods.
    pub view: &'a NodeView<'a>,
    pub group: &'a NodeGroup<'a>,
    pub cluster: &'a ClusterState<'a>,
    pub snapshot: &'a Snapshot,
    pub config: &'a Config,
    pub scope: Scope,
    id: NodeId,
    planner: &'c mut Planner<'s, 'a>,
}

impl Candidate<'_, '_, '_> {
    /// Whether it is this time yet. If not, a pass is run when it is.
    pub fn reached(&mut self, at: Time) -> bool {
        self.planner.builder.reached(at)
    }
}

impl<'s, 'a> Planner<'s, 'a> {
    fn candidate(&mut self, id: NodeId, scope: Scope) -> Option<Candidate<'_, 's, 'a>> {
        let (cluster, view) = (self.cluster, &self.cluster.nodes[id]);
        let group = cluster.node_group_of(id).filter(|group| group.bounds().is_some())?;
        let (snapshot, config) = (cluster.snapshot, cluster.config);
        Some(Candidate { node: view.node, view, group, cluster, snapshot, config, scope, id, planner: self })
    }

    pub(super) fn first_blocker(&mut self, id: NodeId, when: When, scope: Scope) -> Option<Blocker> {
        match self.candidate(id, scope) {
            Some(mut candidate) => node::check_each(&mut candidate, when, ControlFlow::Break).break_value(),
            None => {
                let group_paused = self.cluster.node_group_of(id).is_some_and(|group| group.object.paused);
                Some(NotAutoscaled { group_paused }.into())
            }
        }
    }

    pub(super) fn all_blockers(&mut self, id: NodeId, when: When, scope: Scope) -> Vec<Blocker> {
        let mut blockers = Vec::new();
        if let Some(mut candidate) = self.candidate(id, scope) {
            let _ = node::check_each(&mut candidate, when, |blocker| {
                blockers.push(blocker);
                ControlFlow::Continue(())
            });
        }
        blockers
    }

    pub(super) fn blocker_before_start(&mut self, id: NodeId, scope: Scope) -> Option<Blocker> {
        self.first_blocker(id, When::Always, scope).or_else(|| self.first_blocker(id, When::BeforeStart, scope))
    }

    pub(super) fn has_blocking_pod(&mut self, id: NodeId, scope: Scope) -> bool {
        self.has_blocking_pod_among(id, scope, |_| true)
    }

    pub(super) fn has_blocking_pod_among(&mut self, id: NodeId, scope: Scope, counts: impl Fn(&Pod) -> bool) -> bool {
        let mut pods = self.cluster.pods_to_evict(id, self.builder.now).filter(|pod| counts(pod));
        self.candidate(id, scope).is_some_and(|mut node| pods.any(|pod| !pod::blockers_of(&mut node, pod).is_empty()))
    }
}
