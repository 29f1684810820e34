//! The latest decisions that took effect, kept to explain later why a node was added or removed.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::action::{Action, Purpose, RemovalReason};
use crate::model::{ObjectId, ObjectKey, Str};
use crate::report::Choice;

/// With the samples below, this keeps the journal far under the size of a ConfigMap.
const CAPACITY: usize = 200;
const SAMPLE: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Journal(VecDeque<Entry>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Time,
    pub group: ObjectId,
    pub decision: Decision,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum Decision {
    /// `sample` names the first few of the pods.
    GrewForPods {
        from: u32,
        to: u32,
        pods: usize,
        sample: Vec<ObjectKey>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        choice: Option<Box<Choice>>,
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
    Removed {
        machine: Str,
        node: Option<Str>,
        cause: RemovalReason,
    },
}

impl Journal {
    pub fn record(&mut self, action: &Action, at: Time) {
        let (resize, decisions) = match action {
            Action::Grow { resize, purpose, .. } => {
                let (from, to) = (resize.from, resize.to);
                let decision = match purpose {
                    Purpose::Pods { pods, choice } => {
                        let sample = pods.iter().take(SAMPLE).map(|pod| pod.key.clone()).collect();
                        Decision::GrewForPods { from, to, pods: pods.len(), sample, choice: choice.clone() }
                    }
                    Purpose::Minimum => Decision::GrewToMinimum { from, to },
                    Purpose::Headroom => Decision::GrewForHeadroom { from, to },
                    Purpose::Replacement { nodes, cause } => {
                        let sample = nodes.iter().take(SAMPLE).cloned().collect();
                        Decision::GrewToReplace { from, to, sample, cause: cause.is_rotation().then_some(*cause) }
                    }
                    Purpose::Request { request } => Decision::GrewForRequest { from, to, request: request.clone() },
                };
                (resize, vec![decision])
            }
            Action::Shrink { resize, machines } => {
                let removed = machines.iter().take(resize.from.saturating_sub(resize.to) as usize).map(|gone| {
                    Decision::Removed {
                        machine: gone.machine.key.name.clone(),
                        node: gone.node.as_ref().map(|node| node.key.name.clone()),
                        cause: gone.cause,
                    }
                });
                (resize, removed.collect())
            }
            _ => return,
        };
        self.0.extend(decisions.into_iter().map(|decision| Entry { at, group: resize.group.clone(), decision }));
        self.0.drain(..self.0.len().saturating_sub(CAPACITY));
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.0.iter()
    }
}
