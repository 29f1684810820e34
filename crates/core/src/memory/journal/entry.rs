//! What the journal says of one decision or event. This is a stored format: later versions must go on reading it.

use std::fmt::Display;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::action::RemovalReason;
use crate::model::{ObjectId, ObjectKey, Pod, Str};
use crate::report::{Choice, GroupRefusal, NodeType};

/// These bound the size of an entry.
const MOST_WORKLOADS: usize = 30;
const MOST_NAMES: usize = 3;
const MOST_REASONS: usize = 6;
const LONGEST_TEXT: usize = 400;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub at: Time,
    /// `None` for what concerns no one group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<ObjectId>,
    pub decision: Decision,
    /// Of the nodes that are added or removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_type: Option<NodeType>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "code", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Decision {
    /// `sample` names the first few of the pods.
    GrewForPods {
        from: u32,
        to: u32,
        pods: usize,
        sample: Vec<ObjectKey>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        choice: Option<Box<Choice>>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        workloads: Vec<WorkloadPods>,
        /// What the other groups offered the largest of the pods.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        options: Vec<GroupsReason>,
    },
    GrewToMinimum {
        from: u32,
        to: u32,
    },
    GrewForRequest {
        from: u32,
        to: u32,
        request: ObjectKey,
    },
    GrewForHeadroom {
        from: u32,
        to: u32,
    },
    GrewToReplace {
        from: u32,
        to: u32,
        sample: Vec<Str>,
        /// `None` for consolidation.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cause: Option<RemovalReason>,
    },
    /// A node became Ready.
    Joined {
        node: Str,
        machine: Option<Str>,
        /// When its machine was created.
        made: Time,
        /// No pod was on it or waited for a node.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_unneeded: bool,
    },
    /// A scale-up did not deliver, and the group is backed off.
    Failed {
        machines: u32,
        why: Str,
        until: Time,
    },
    Removed {
        machine: Str,
        node: Option<Str>,
        cause: RemovalReason,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        drain: Option<Box<Drain>>,
    },
    /// Somebody else is deleting the node.
    Deleted {
        node: Str,
        machine: Option<Str>,
    },
    /// A node stays that had been unneeded `since`, or whose drain was rolled back.
    Kept {
        node: Str,
        since: Option<Time>,
        why: Str,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        drain: Option<Box<Drain>>,
    },
    /// No node is added for pending pods.
    Stuck {
        workload: WorkloadPods,
        why: Str,
        refusals: Vec<GroupsReason>,
    },
    /// The end of the wait that was journalled at `since`.
    Unstuck {
        workload: ObjectKey,
        since: Time,
        outcome: Str,
    },
    SettingsChanged {
        changes: Vec<SettingChange>,
    },
    /// The autoscaler started with no saved state.
    Began,
}

/// The facts of one node's removal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Drain {
    /// When the removal was proposed, and when it began.
    pub since: Time,
    pub began: Time,
    /// The share of the resource that was requested.
    pub resource: Str,
    pub share: f64,
    pub threshold: f64,
    pub evictions: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evicted: Vec<WorkloadPods>,
    /// The group of each node that replaces this one, and the `beside` others that go with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replacements: Vec<Str>,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub beside: usize,
    /// Per hour: its price, less its share of the replacements'.
    pub saves: f64,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// So many pods of one workload. A pod without a controller is its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkloadPods {
    pub kind: Str,
    #[serde(flatten)]
    pub key: ObjectKey,
    pub pods: usize,
    /// Of the first few.
    pub names: Vec<Str>,
}

/// Groups for which the same holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupsReason {
    /// The first few of them.
    pub groups: Vec<Str>,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub more: usize,
    pub why: Str,
}

/// A value is `None` where the setting is not given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SettingChange {
    pub name: Str,
    pub from: Option<Str>,
    pub to: Option<Str>,
}

impl Entry {
    pub fn new(at: Time, group: Option<ObjectId>, decision: Decision) -> Self {
        Entry { at, group, decision, node_type: None }
    }
}

impl Decision {
    /// The group's size before and after a scale-up.
    pub fn growth(&self) -> Option<(u32, u32)> {
        match *self {
            Decision::GrewForPods { from, to, .. }
            | Decision::GrewToMinimum { from, to }
            | Decision::GrewForRequest { from, to, .. }
            | Decision::GrewForHeadroom { from, to }
            | Decision::GrewToReplace { from, to, .. } => Some((from, to)),
            _ => None,
        }
    }
}

/// A cloud's message may be pages long.
pub fn shortened(text: impl Display) -> Str {
    let text = text.to_string();
    text.char_indices().nth(LONGEST_TEXT).map_or(text.as_str().into(), |(end, _)| format!("{}...", &text[..end]).into())
}

impl WorkloadPods {
    pub fn of(pod: &Pod) -> Self {
        let (kind, name) = pod.top_owner().unwrap_or(("Pod", &pod.key.name));
        WorkloadPods {
            kind: kind.into(),
            key: pod.key.sibling(&name.into()),
            pods: 1,
            names: vec![pod.key.name.clone()],
        }
    }

    pub fn owns(&self, pod: &Pod) -> bool {
        let owner = pod.top_owner().unwrap_or(("Pod", &pod.key.name));
        owner == (&*self.kind, &*self.key.name) && pod.key.namespace == self.key.namespace
    }

    fn add(&mut self, name: &Str) {
        self.pods += 1;
        if self.names.len() < MOST_NAMES {
            self.names.push(name.clone());
        }
    }

    /// Counts a pod, as given by [`WorkloadPods::of`], toward its workload in the list.
    pub(super) fn add_to(self, all: &mut Vec<WorkloadPods>) {
        match all.iter().position(|known| (&known.kind, &known.key) == (&self.kind, &self.key)) {
            Some(at) => all[at].add(&self.names[0]),
            None if all.len() < MOST_WORKLOADS => all.push(self),
            None => {}
        }
    }

    /// The first workloads of these pods, the largest first.
    pub fn gather<'a>(pods: impl IntoIterator<Item = &'a Arc<Pod>>) -> Vec<WorkloadPods> {
        let (mut all, mut last) = (Vec::<WorkloadPods>::new(), None::<(&Pod, Option<usize>)>);
        for pod in pods {
            // A workload's pods come in runs, and share these parts.
            let is_alike = |(other, _): &(&Pod, _)| {
                Arc::ptr_eq(&other.attributes, &pod.attributes)
                    && Arc::ptr_eq(&other.identity, &pod.identity)
                    && pod.attributes.controller.is_some()
            };
            let known =
                last.filter(is_alike).map_or_else(|| all.iter().position(|known| known.owns(pod)), |(_, at)| at);
            last = Some((pod, known.or((all.len() < MOST_WORKLOADS).then_some(all.len()))));
            match known {
                Some(at) => all[at].add(&pod.key.name),
                None if all.len() < MOST_WORKLOADS => all.push(WorkloadPods::of(pod)),
                None => {}
            }
        }
        all.sort_by_key(|workload| std::cmp::Reverse(workload.pods));
        all
    }
}

impl GroupsReason {
    /// From each group's name and reason.
    pub fn gather<'a>(reasons: impl IntoIterator<Item = (&'a Str, Str)>) -> Vec<GroupsReason> {
        let mut all = Vec::<GroupsReason>::new();
        for (group, why) in reasons {
            match all.iter().position(|known| known.why == why) {
                Some(at) if all[at].groups.len() < MOST_NAMES => all[at].groups.push(group.clone()),
                Some(at) => all[at].more += 1,
                None if all.len() < MOST_REASONS => {
                    all.push(GroupsReason { groups: vec![group.clone()], more: 0, why })
                }
                None => {}
            }
        }
        all
    }

    /// Those of groups that suit the pod come first.
    pub fn of_refusals(refusals: &[GroupRefusal]) -> Vec<GroupsReason> {
        let mut refusals = Vec::from_iter(refusals);
        refusals.sort_by_key(|refusal| matches!(refusal.refusal, crate::report::Refusal::Misfit { .. }));
        GroupsReason::gather(refusals.iter().map(|found| (&found.group.key.name, shortened(&found.refusal))))
    }
}
